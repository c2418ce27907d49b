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
    let own = check.own;
    let nothing = Produced::default();
    let cpu = (check.cpu.as_ref().and_then(|cpu| cpu.produced.ok())).unwrap_or(&nothing);
    let mut generation = generation::check(check.prompts, &own.replies, &cpu.replies);

    if let (Some(score), Some(on_cpu)) = (own.text_score, cpu.perplexity()) {
        let perplexity = own.perplexity().unwrap_or(f64::INFINITY);
        let ours = number(perplexity);
        let theirs = number(on_cpu);
        let words = format!("the perplexity is {ours}, against {theirs} on the CPU");
        if score.tokens > 0 && perplexity > on_cpu * WRONG_RATIO {
            generation.problem.get_or_insert(words);
        } else if !is_as_fluent(own, cpu) {
            audit.caveats.push(words);
        }
    }
    let tokens = |produced: &Produced| produced.text_score.map(|score| score.tokens);
    for other in check.reference.iter().chain(&check.base) {
        let counts = tokens(own).zip(other.produced.ok().and_then(tokens));
        if counts.is_some_and(|(ours, theirs)| ours != theirs) {
            audit.caveats.push(format!(
                "{} splits the text into other tokens, so its perplexity is on another scale",
                other.name
            ));
        }
    }

    let unanswered = generation.answers.iter().find(|it| it.reply.is_none());
    let mut replies = own.replies.iter().zip(&cpu.replies);
    if let Some(answer) = unanswered {
        // A missing reply is an error, not a wrong output. The chat template is the usual cause.
        let step = match own.text_score {
            None if check.data.is_some() => "the text could not be scored".to_owned(),
            _ => format!("the prompt {:?} got no reply", answer.prompt),
        };
        let why = (own.check_failure.as_deref()).unwrap_or("the runner gave no reason");
        audit.fail(FailureClass::RunError, format!("{step}: {why}"));
    } else if generation.problem.is_some() {
        audit.fail(FailureClass::DegenerateOutput, generation.problem.clone());
    } else if replies.any(|(ours, on_cpu)| ours != on_cpu) {
        let caveat = "a reply is worded differently from the CPU's; rounding alone can do that";
        audit.caveats.push(caveat.to_owned());
    }
    audit.generation = Some(generation);
}
