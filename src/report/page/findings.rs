//! The parts of an audit as lists of facts.

use super::facts::FactList;
use super::strip::Nodes;
use crate::audit::quality::{cosine, share};
use crate::model::Signature;
use crate::record::display::{counted, number, percent};
use crate::record::{Answer, Cause, Generation, OutputQuality, Parity, Quality, Sustained};

pub fn cause_facts(cause: &Cause) -> FactList {
    let gain = cause.nodes_won_back.map(|nodes| {
        let more = counted(nodes as usize, "more node");
        let moved = format!("moves {more} to the accelerator");
        match cause.arithmetic_share_won_back {
            _ if nodes == 0 => "changes nothing until another cause is fixed too".to_owned(),
            // The delegate may then prefer a longer partition that computes less.
            Some(share) if share < 0.0 => {
                format!("{moved}, but {} of the arithmetic off it", percent(-share))
            }
            Some(share) => format!("{moved}, with {} of the arithmetic", percent(share)),
            None => moved,
        }
    });
    let graph = cause.graph.as_ref();
    let nodes = Nodes(cause.nodes.iter().map(|&node| node as usize).collect());
    FactList::default()
        .code("Ops", Some(cause.ops.join(", ")))
        .list("Node numbers", nodes.ranges())
        .code("In graph", graph.filter(|name| *name != Signature::UNNAMED))
        .list("Modules", cause.modules.clone())
        .text("Fixing this", gain)
        .text("Remedy", cause.remedy.as_ref())
        .text("In the log", Some(counted(cause.count as usize, "line")))
}

pub fn parity_facts(parity: &Parity) -> FactList {
    let divergence = parity.first_divergence.as_ref();
    let first_wrong = divergence.map(|at| format!("{}, {}: {}", at.node, at.op, at.detail));
    let cure = parity.fp32_cures.map(|cures| {
        if cures {
            "the outputs agree"
        } else {
            "the outputs still differ"
        }
    });
    FactList::default()
        .text("First wrong node", first_wrong)
        .code("Its module", divergence.and_then(|at| at.module.as_ref()))
        .text("Worst output", parity.worst_output.as_ref())
        .text("Abnormal outputs", Some(parity.oddities.join("; ")))
        .text("In fp32", cure)
        .text("Maximum difference", parity.max_abs_diff.map(number))
        .text("Maximum relative", parity.max_rel_diff.map(number))
        .text("Tolerance", Some(&parity.tolerance))
}

pub fn quality_facts(quality: &Quality) -> FactList {
    let accuracy = quality.accuracy.map(|it| match quality.accuracy_interval {
        Some((low, high)) => format!("{} ({} to {})", share(it), share(low), share(high)),
        None => share(it),
    });
    let reference_accuracy = quality.reference_accuracy.map(share);
    let reference_perplexity = quality.reference_perplexity.map(number);
    let data_hash = quality.data.as_ref().map(|data| &data.sha256);
    FactList::default()
        .text("Accuracy", accuracy)
        .text("The reference's accuracy", reference_accuracy)
        .text("Perplexity", quality.perplexity.map(number))
        .text("The reference's perplexity", reference_perplexity)
        .code("Reference", quality.reference.as_ref())
        .text("Samples", quality.samples)
        .code("SHA-256 of the data", data_hash)
}

/// The columns of the table of outputs: each one's name, and this output's value.
pub fn output_figures(output: &OutputQuality) -> [(&'static str, String); 4] {
    let identical = (output.max_abs_diff == Some(0.0)).then(|| "identical".to_owned());
    let sqnr = output.sqnr_db.map(|ratio| format!("{} dB", number(ratio)));
    let figures = [
        ("cosine", output.cosine.map(cosine)),
        ("signal to noise", sqnr.or(identical)),
        ("maximum difference", output.max_abs_diff.map(number)),
        ("same top class", output.top1_agreement.map(share)),
    ];
    figures.map(|(name, value)| (name, value.unwrap_or("–".into())))
}

/// The CSS class and the words of a reply's verdict. Older records name only the first problem of all replies.
pub fn reply_verdict(answer: &Answer, all: &Generation) -> (&'static str, &'static str) {
    let are_judged_singly = all.answers.iter().any(|answer| answer.problem.is_some());
    match (&answer.problem, &answer.expected) {
        (Some(_), _) => ("wrong-output", "wrong"),
        _ if all.problem.is_some() && all.answers.len() == 1 => ("wrong-output", "wrong"),
        _ if all.problem.is_some() && !are_judged_singly => ("neutral", "verdict not recorded"),
        (None, Some(_)) => ("better", "has the expected answer"),
        (None, None) => ("ran", "well-formed; its truth was not checked"),
    }
}

pub fn answer_facts(answer: &Answer) -> FactList {
    let quoted = |reply: &Option<String>| reply.as_ref().map(|reply| format!("“{reply}”"));
    FactList::default()
        .text("Asked", Some(&answer.prompt))
        .text("Reply", quoted(&answer.reply))
        .text("Problem", answer.problem.as_ref())
        .text("Expected", quoted(&answer.expected))
        .text("On the CPU", quoted(&answer.cpu_reply))
}

pub fn sustained_facts(sustained: &Sustained) -> FactList {
    let seconds = |time| format!("{} s", number(time));
    let throttled = sustained.seconds_until_throttled.map(seconds);
    let slowed = (sustained.seconds_until_slowed).filter(|_| throttled.is_none());
    let slowed = slowed.map(|time| seconds(time) + "; no sensor showed throttling");
    let energy = match (sustained.energy_mj, &sustained.energy_unknown_because) {
        (Some(energy), _) => Some(format!("{} mJ for each token or inference", number(energy))),
        (None, why) => why.as_ref().map(|why| format!("unknown: {why}")),
    };
    FactList::default()
        .text("Throttled after", throttled)
        .text("Slowed after", slowed)
        .text("Speed that remains", sustained.remaining_share.map(percent))
        .text("Energy", energy)
}
