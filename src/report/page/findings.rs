//! The parts of an audit as lists of facts.

use super::strip::Nodes;
use super::{Fact, Facts};
use crate::audit::quality::{cosine, share};
use crate::model::Signature;
use crate::record::display::{counted, number, percent};
use crate::record::{Answer, Cause, Generation, OutputQuality, Parity, Quality, Sustained};

pub(super) fn cause_facts(cause: &Cause) -> Vec<Fact> {
    let gain = cause.nodes_won_back.map(|nodes| {
        let moved = format!(
            "moves {} to the accelerator",
            counted(nodes as usize, "more node")
        );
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
    let nodes = Nodes(cause.nodes.iter().map(|&node| node as usize).collect());
    let facts = Facts::default()
        .code("Ops", Some(cause.ops.join(", ")))
        .list("Node numbers", nodes.ranges())
        .code(
            "In graph",
            cause
                .graph
                .as_ref()
                .filter(|name| *name != Signature::UNNAMED),
        )
        .list("Modules", cause.modules.clone())
        .text("Fixing this", gain)
        .text("Remedy", cause.remedy.as_ref())
        .text("In the log", Some(counted(cause.count as usize, "line")));
    facts.0
}

pub(super) fn parity_facts(parity: &Parity) -> Vec<Fact> {
    let divergence = parity.first_divergence.as_ref();
    let cure = parity.fp32_cures.map(|cures| {
        if cures {
            "the outputs agree"
        } else {
            "the outputs still differ"
        }
    });
    let facts = Facts::default()
        .text(
            "First wrong node",
            divergence.map(|at| format!("{}, {}: {}", at.node, at.op, at.detail)),
        )
        .code("Its module", divergence.and_then(|at| at.module.as_ref()))
        .text("Worst output", parity.worst_output.as_ref())
        .text("Abnormal outputs", Some(parity.oddities.join("; ")))
        .text("In fp32", cure)
        .text("Maximum difference", parity.max_abs_diff.map(number))
        .text("Maximum relative", parity.max_rel_diff.map(number))
        .text("Tolerance", Some(&parity.tolerance));
    facts.0
}

pub(super) fn quality_facts(quality: &Quality) -> Vec<Fact> {
    let accuracy = quality
        .accuracy
        .map(|accuracy| match quality.accuracy_interval {
            Some((low, high)) => format!("{} ({} to {})", share(accuracy), share(low), share(high)),
            None => share(accuracy),
        });
    let facts = Facts::default()
        .text("Accuracy", accuracy)
        .text(
            "The reference's accuracy",
            quality.reference_accuracy.map(share),
        )
        .text("Perplexity", quality.perplexity.map(number))
        .text(
            "The reference's perplexity",
            quality.reference_perplexity.map(number),
        )
        .code("Reference", quality.reference.as_ref())
        .text("Samples", quality.samples)
        .code(
            "SHA-256 of the data",
            quality.data.as_ref().map(|data| &data.sha256),
        );
    facts.0
}

/// The columns of the table of outputs: each one's name, and this output's value.
pub(super) fn output_figures(output: &OutputQuality) -> [(&'static str, String); 4] {
    let identical = (output.max_abs_diff == Some(0.0)).then(|| "identical".to_owned());
    let figures = [
        ("cosine", output.cosine.map(cosine)),
        (
            "signal to noise",
            output
                .sqnr_db
                .map(|ratio| format!("{} dB", number(ratio)))
                .or(identical),
        ),
        ("maximum difference", output.max_abs_diff.map(number)),
        ("same top class", output.top1_agreement.map(share)),
    ];
    figures.map(|(name, value)| (name, value.unwrap_or("–".into())))
}

/// The CSS class and the words of a reply's verdict. Older records name only the first problem of all replies.
pub(super) fn reply_verdict(answer: &Answer, all: &Generation) -> (&'static str, &'static str) {
    let are_judged_singly = all.answers.iter().any(|answer| answer.problem.is_some());
    match (&answer.problem, &answer.expected) {
        (Some(_), _) => ("wrong-output", "wrong"),
        _ if all.problem.is_some() && all.answers.len() == 1 => ("wrong-output", "wrong"),
        _ if all.problem.is_some() && !are_judged_singly => ("neutral", "verdict not recorded"),
        (None, Some(_)) => ("better", "has the expected answer"),
        (None, None) => ("ran", "well-formed; its truth was not checked"),
    }
}

pub(super) fn answer_facts(answer: &Answer) -> Vec<Fact> {
    let quoted = |reply: &Option<String>| reply.as_ref().map(|reply| format!("“{reply}”"));
    let facts = Facts::default()
        .text("Asked", Some(&answer.prompt))
        .text("Reply", quoted(&answer.reply))
        .text("Problem", answer.problem.as_ref())
        .text("Expected", quoted(&answer.expected))
        .text("On the CPU", quoted(&answer.cpu_reply));
    facts.0
}

pub(super) fn sustained_facts(sustained: &Sustained) -> Vec<Fact> {
    let slowed = sustained
        .seconds_until_slowed
        .filter(|_| sustained.seconds_until_throttled.is_none());
    let energy = sustained
        .energy_mj
        .map(|energy| format!("{} mJ for each token or inference", number(energy)));
    let reason = sustained
        .energy_unknown_because
        .as_ref()
        .map(|why| format!("unknown: {why}"));
    let facts = Facts::default()
        .text(
            "Throttled after",
            sustained
                .seconds_until_throttled
                .map(|time| format!("{} s", number(time))),
        )
        .text(
            "Slowed after",
            slowed.map(|time| format!("{} s; no sensor showed throttling", number(time))),
        )
        .text("Speed that remains", sustained.remaining_share.map(percent))
        .text("Energy", energy.or(reason));
    facts.0
}
