//! The verdict on a language model's replies and on its perplexity.

use super::{Check, Produced};
use crate::audit::generation;
use crate::record::display::number;
use crate::record::{Audit, FailureClass};

/// A perplexity that is this many times the CPU's is worth a note, or is wrong.
const NOTABLE_RATIO: f64 = 1.05;
const WRONG_RATIO: f64 = 1.5;

pub fn is_as_fluent(model: &Produced, other: &Produced) -> bool {
    (model.perplexity().zip(other.perplexity()))
        .is_none_or(|(own, other)| own <= other * NOTABLE_RATIO)
}

pub fn judge(check: &Check, audit: &mut Audit) {
    let (own, nothing) = (check.own, Produced::default());
    let cpu = (check.cpu.as_ref().and_then(|cpu| cpu.produced.ok())).unwrap_or(&nothing);
    let mut found = generation::check(check.prompts, &own.replies, &cpu.replies);

    if let (Some(score), Some(on_cpu)) = (own.text_score, cpu.perplexity()) {
        let perplexity = own.perplexity().unwrap_or(f64::INFINITY);
        let words = format!(
            "the perplexity is {}, against {} on the CPU",
            number(perplexity),
            number(on_cpu)
        );
        if score.tokens > 0 && perplexity > on_cpu * WRONG_RATIO {
            found.problem.get_or_insert(words);
        } else if !is_as_fluent(own, cpu) {
            audit.caveats.push(words);
        }
    }
    let tokens = |produced: &Produced| produced.text_score.map(|score| score.tokens);
    let others = check.reference.iter().chain(&check.base);
    for other in others.filter_map(|other| Some((other.name, tokens(other.produced.ok()?)?))) {
        if tokens(own).is_some_and(|own| own != other.1) {
            audit.caveats.push(format!(
                "{} splits the text into other tokens, so its perplexity is on another scale",
                other.0
            ));
        }
    }

    let unanswered = found.answers.iter().find(|answer| answer.reply.is_none());
    if let Some(answer) = unanswered {
        // No output was wrong: there is none. The chat template is the usual cause.
        let step = match own.text_score {
            None if check.data.is_some() => "the text could not be scored".to_owned(),
            _ => format!("the prompt {:?} got no reply", answer.prompt),
        };
        let why = own
            .check_failure
            .as_deref()
            .unwrap_or("the runner gave no reason");
        audit.fail(FailureClass::RunError, format!("{step}: {why}"));
    } else if found.problem.is_some() {
        audit.fail(FailureClass::DegenerateOutput, found.problem.clone());
    } else if own
        .replies
        .iter()
        .zip(&cpu.replies)
        .any(|(reply, cpu_reply)| reply != cpu_reply)
    {
        let caveat = "a reply is worded differently from the CPU's; rounding alone can do that";
        audit.caveats.push(caveat.to_owned());
    }
    audit.generation = Some(found);
}
