//! One answer for a bundle, from its template, its signatures and its replies.

use super::figures::NOTABLE_RATIO;
use super::observed::Sides;
use super::replies::{self, Fork, Prompt};
use super::template;
use crate::audit::fix_suggestion;
use crate::record::display::{capitalized, number};
use crate::record::{Accelerator, Audit, FailureClass, OutputCheck, SectionCheck, TemplateFault};

/// A perplexity that is this many times the CPU's is wrong.
const WRONG_RATIO: f64 = 1.5;
const TEMPLATE_RULE: &str = "chat_template";

/// What the verdict rests on, besides the [`Sides`] and the audit's `sections`.
pub struct Grounds<'a> {
    pub prompts: &'a [Prompt],
    pub judges_replies: bool,
    /// One for each reply that differs from the CPU's.
    pub forks: &'a [Fork],
    pub has_text: bool,
    pub questions: usize,
    /// The signature that gave NaN or infinity, as a position in the audit's `sections`.
    pub not_finite: Option<usize>,
}

pub fn conclude(sides: &Sides, grounds: &Grounds, audit: &mut Audit) {
    let own = sides.own;
    let cpu_replies = sides.on_cpu().map_or(&[][..], |cpu| &cpu.replies);
    let mut generation = replies::check(grounds.prompts, &own.replies, cpu_replies);
    generation.template_fault = template::fault(grounds.prompts, &own.findings);
    if let Some(fault) = generation.template_fault {
        let (answer, sentence) = template::explain(fault);
        if answer != OutputCheck::Unchecked {
            audit.conclude(answer, sentence);
        }
    }
    conclude_sections(sides, audit);
    let text_problem = judge_text(sides, audit);
    if grounds.judges_replies {
        for fork in grounds.forks {
            fork.judge(&mut generation, audit);
        }
    } else {
        generation.problem = None;
        for answer in &mut generation.answers {
            answer.problem = None;
        }
    }
    generation.problem = generation.problem.or(text_problem);
    if let Some(problem) = &generation.problem {
        audit.conclude(OutputCheck::Wrong, sentence(problem));
    }

    if let Some(step) = unfinished_step(sides, grounds) {
        // A missing reply is an error, not a wrong output.
        let why = own
            .failure
            .as_deref()
            .unwrap_or("the runner gave no reason");
        audit.fail(FailureClass::RunError, format!("{step}: {why}"));
        if audit.stated_check == Some(OutputCheck::Right) {
            audit.stated_check = None;
            audit.output_check_reason = None;
        }
    } else if let Some(position) = grounds.not_finite {
        let error = about(&audit.sections[position]);
        audit.fail(FailureClass::DegenerateOutput, error);
    } else if generation.problem.is_some() {
        audit.fail(FailureClass::DegenerateOutput, generation.problem.clone());
    }
    audit.generation = Some(generation);
}

fn about(section: &SectionCheck) -> String {
    format!("{} {}", section.label(), section.reason)
}

fn sentence(words: &str) -> String {
    format!("{}.", capitalized(words))
}

fn conclude_sections(sides: &Sides, audit: &mut Audit) {
    let mut compared = 0;
    for section in audit.sections.clone() {
        let reason = format!("The signature {}.", about(&section));
        match section.output_check {
            OutputCheck::Right => compared += 1,
            // What stays on the CPU is the same on both sides of a comparison with the CPU.
            OutputCheck::Unchecked if section.accelerator == Accelerator::Cpu => {}
            OutputCheck::Unchecked => audit.conclude(OutputCheck::Unsettled, reason),
            answer => audit.conclude(answer, reason),
        }
    }
    let Some(other) = sides.reference.or(sides.cpu) else {
        return;
    };
    let name = if sides.reference.is_some() {
        other.name
    } else {
        "the CPU"
    };
    if compared > 0 {
        audit.conclude(
            OutputCheck::Right,
            format!("Every signature agrees with {name}."),
        );
    } else {
        let reason = format!("Only the replies were compared with {name}.");
        audit.conclude(OutputCheck::Unsettled, reason);
    }
}

/// What is wrong with the scores of the user's text. Doubt goes into the audit.
fn judge_text(sides: &Sides, audit: &mut Audit) -> Option<String> {
    if sides.own.text_score?.log_probability.is_none() {
        return Some("the scores of the text are NaN or infinite".to_owned());
    }
    let ours = sides.own.perplexity()?;
    let on_cpu = sides.on_cpu()?.perplexity()?;
    let words = format!(
        "the perplexity is {}, against {} on the CPU",
        number(ours),
        number(on_cpu)
    );
    if ours > on_cpu * WRONG_RATIO {
        return Some(words);
    }
    if ours > on_cpu * NOTABLE_RATIO {
        audit.conclude(OutputCheck::Unsettled, sentence(&words));
    }
    None
}

fn unfinished_step(sides: &Sides, grounds: &Grounds) -> Option<String> {
    let own = sides.own;
    if grounds.has_text && own.text_score.is_none() {
        return Some("the text could not be scored".to_owned());
    }
    if let Some(prompt) = grounds.prompts.get(own.replies.len()) {
        return Some(format!("the prompt {:?} got no reply", prompt.text));
    }
    let is_incomplete = own.findings.answers.len() < grounds.questions;
    is_incomplete.then(|| "a question of --data got no reply".to_owned())
}

/// Replaces the general advice where the check of a bundle knows more.
pub fn advise(audit: &mut Audit) {
    let mut sentences = Vec::new();
    let mut sections = audit.sections.iter();
    if let Some(wrong) = sections.find(|it| it.output_check == OutputCheck::Wrong) {
        if audit.parity.is_some() {
            sentences.extend(audit.advice.clone());
        } else {
            sentences.push(format!("The signature {}.", about(wrong)));
            let by_hand = "Check how that signature was exported and quantised, and that any reference is the same model.";
            sentences.push(fix_suggestion(&audit.fix_rules).unwrap_or(by_hand.to_owned()));
        }
    }
    let is_doubted = |it: &SectionCheck| {
        it.output_check == OutputCheck::Unsettled && it.first_divergence.is_some()
    };
    if sentences.is_empty() && audit.sections.iter().any(is_doubted) {
        sentences.push(
            "Try `bench fix`, which avoids the kernels that are known to be wrong.".to_owned(),
        );
    }
    if let Some(fault) = audit.generation.as_ref().and_then(|it| it.template_fault) {
        sentences.push(template::explain(fault).1.to_owned());
        if fault == TemplateFault::DropsMessage {
            sentences.push("Correct the template, and build the bundle again.".to_owned());
        } else {
            sentences.push("`bench fix` mends that.".to_owned());
            if !audit.fix_rules.iter().any(|rule| rule == TEMPLATE_RULE) {
                audit.fix_rules.push(TEMPLATE_RULE.to_owned());
            }
        }
    }
    if !sentences.is_empty() {
        audit.advice = Some(sentences.join(" "));
    }
}
