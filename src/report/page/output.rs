//! Whether a result's output is right, and how good it is, as lists of facts.

use super::facts::FactList;
use super::strip::Nodes;
use crate::audit::quality::{cosine, describe, share};
use crate::record::display::number;
use crate::record::{
    Answer, BaseAgreement, Divergence, Generation, OutputCheck, OutputQuality, Parity,
};
use crate::result::CellResult;

/// The CSS class of an answer.
pub fn class_of(answer: &OutputCheck) -> &'static str {
    match answer {
        OutputCheck::Right => "better",
        OutputCheck::Wrong => "wrong-output",
        OutputCheck::Unsettled => "unsettled",
        OutputCheck::Unchecked => "neutral",
    }
}

pub fn heading(answer: &OutputCheck) -> String {
    match answer {
        OutputCheck::Unchecked => "The output was not checked".to_owned(),
        _ => format!("The output is {}", answer.name()),
    }
}

/// `node 3 (MUL in Head): its result overflows fp16`
pub fn wrong_node(at: &Divergence) -> String {
    format!("{}: {}", at.node_in_words(), at.detail)
}

pub fn parity_facts(parity: &Parity) -> FactList {
    let divergence = parity.first_divergence.as_ref();
    let first_wrong = divergence.map(|at| format!("{}, {}: {}", at.node, at.op, at.detail));
    let mut wrong_nodes = Vec::new();
    if parity.wrong_nodes.len() > 1 {
        wrong_nodes = Nodes::numbered(&parity.wrong_nodes).ranges();
    }
    let cure = parity.fp32_cures.map(|cures| {
        if cures {
            "the outputs agree"
        } else {
            "the outputs still differ"
        }
    });
    let compared_with = parity.reference.as_deref().unwrap_or("the CPU");
    FactList::default()
        .text("Compared with", Some(compared_with))
        .text("First wrong node", first_wrong)
        .code("Its module", divergence.and_then(|at| at.module.as_ref()))
        .list("All wrong nodes", wrong_nodes)
        .text("Worst output", parity.worst_output.as_ref())
        .text("Abnormal outputs", Some(parity.oddities.join("; ")))
        .text("In fp32", cure)
        .text("Maximum difference", parity.max_abs_diff.map(number))
        .text("Maximum relative", parity.max_rel_diff.map(number))
        .text("Tolerance", Some(&parity.tolerance))
}

fn with_interval(
    value: Option<f64>,
    interval: Option<(f64, f64)>,
    show: fn(f64) -> String,
) -> Option<String> {
    let value = show(value?);
    Some(match interval {
        Some((low, high)) => format!("{value} ({} to {})", show(low), show(high)),
        None => value,
    })
}

/// Empty unless the result has a figure that its table of outputs does not hold.
pub fn quality_facts(result: &CellResult) -> FactList {
    let Some(quality) = &result.audit.quality else {
        return FactList::default();
    };
    let accuracy = with_interval(quality.accuracy, quality.accuracy_interval, share);
    let kl = with_interval(quality.kl_divergence, quality.kl_interval, number);
    let top_token = with_interval(
        quality.top_token_agreement,
        quality.top_token_interval,
        share,
    );
    let has_score = accuracy.is_some() || kl.is_some() || quality.perplexity.is_some();
    if !has_score && quality.data.is_none() {
        return FactList::default();
    }
    let reference = quality.reference.is_some().then(|| result.reference_name());
    let reference_perplexity = quality.reference_perplexity.map(number);
    let data_hash = quality.data.as_ref().map(|data| &data.sha256);
    FactList::default()
        .text("Reference", reference)
        .text("KL divergence", kl)
        .text("Same top token", top_token)
        .text("Tokens compared", quality.compared_tokens)
        .text("Accuracy", accuracy)
        .code("Scored output", quality.scored_output.as_ref())
        .text(
            "The reference's accuracy",
            quality.reference_accuracy.map(share),
        )
        .text("Perplexity", quality.perplexity.map(number))
        .text("The reference's perplexity", reference_perplexity)
        .text("Samples", quality.samples)
        .code("SHA-256 of the data", data_hash)
}

/// How the new side of `--against` relates to the base, in a sentence that says what was compared.
/// `base` is that side's result, where the page has it.
pub fn agreement(result: &CellResult, base: Option<&CellResult>) -> Option<String> {
    let agreement = result.audit.quality.as_ref()?.base.as_ref()?;
    let name = &agreement.name;
    if let Some(why) = &agreement.not_compared_because {
        return Some(format!(
            "The outputs were not compared with those of {name}: {why}"
        ));
    }
    // Release 0.2 compared with a base's outputs even if they were wrong. Later ones take the CPU's.
    let is_older_record = result.audit.stated_check.is_none();
    let base_was_wrong = base.is_some_and(|it| it.audit.output_check() == OutputCheck::Wrong);
    if is_older_record && base_was_wrong && !agreement.is_within_rounding {
        let backend = result.backend_label();
        return Some(format!(
            "The outputs are no longer those of {name} on the {backend}, which were wrong."
        ));
    }
    let verb = if agreement.is_within_rounding {
        "agree with"
    } else {
        "differ from"
    };
    let figures = agreement_figures(agreement).join("; ");
    Some(format!("The outputs {verb} those of {name} ({figures})."))
}

fn agreement_figures(agreement: &BaseAgreement) -> Vec<String> {
    let closeness = |output: &OutputQuality| output.cosine.unwrap_or(f64::NEG_INFINITY);
    let outputs = agreement.outputs.iter();
    let worst = outputs.min_by(|a, b| closeness(a).total_cmp(&closeness(b)));
    let mut figures = Vec::new();
    figures.extend(worst.map(|it| format!("output {}: {}", it.name, describe(it))));
    figures.extend((agreement.kl_divergence).map(|it| format!("KL divergence {}", number(it))));
    figures.extend((agreement.accuracy).map(|it| format!("the base's accuracy {}", share(it))));
    figures.extend((agreement.perplexity).map(|it| format!("the base's perplexity {it:.2}")));
    let replies = agreement.same_replies.map(share);
    figures.extend(replies.map(|same| format!("{same} of the replies are the same")));
    figures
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

/// The CSS class and the words of a reply's verdict.
pub fn reply_verdict(answer: &Answer, all: &Generation) -> (&'static str, &'static str) {
    let is_only_answer = all.answers.len() == 1;
    if answer.problem.is_some() || (all.problem.is_some() && is_only_answer) {
        return ("wrong-output", "wrong");
    }
    // Older records name only the first problem of all replies.
    let are_judged_singly = all.answers.iter().any(|answer| answer.problem.is_some());
    if all.problem.is_some() && !are_judged_singly {
        return ("neutral", "verdict not recorded");
    }
    match answer.expected {
        Some(_) => ("better", "has the expected answer"),
        None => ("ran", "well-formed; its truth was not checked"),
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
