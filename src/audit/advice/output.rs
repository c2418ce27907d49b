//! Advice for a run whose output is wrong.

use super::{fix, some_of};
use crate::model::Model;
use crate::record::{Accelerator, Audit, Conditions, FailureClass, Parity};
use crate::target;

const USE_THE_CPU: &str = "run the model on the CPU";

/// `None` unless a check of the output has failed.
pub fn advice(audit: &Audit, conditions: &Conditions, model: Option<&Model>) -> Option<String> {
    if let Some(parity) = &audit.parity
        && parity.output_match == Some(false)
        && audit.stated_check.is_some()
    {
        let finding = audit.output_check_reason.as_deref().unwrap_or_default();
        let known_cause = model.and_then(|model| known_cause(parity, audit, conditions, model));
        return Some(format!(
            "{finding} {}",
            next_step(parity, known_cause, &audit.fix_rules)
        ));
    }
    let next = |on_cpu: &str| match conditions.accelerator {
        Accelerator::Cpu => on_cpu.to_owned(),
        Accelerator::Gpu => fix::or_by_hand(&audit.fix_rules, "try `--precision fp32`"),
        _ => fix::or_by_hand(&audit.fix_rules, USE_THE_CPU),
    };
    let generation = audit.generation.as_ref();
    if let Some(problem) = generation.and_then(|check| check.problem.as_ref()) {
        return Some(format!(
            "The answer to a real prompt is wrong ({}). {}",
            problem.trim_end_matches('.'),
            next("Check the bundle's chat template, tokenizer and quantisation.")
        ));
    }
    if audit.failure() == Some(FailureClass::DegenerateOutput) {
        let next =
            next("Try a real input with `--input`; if that gives the same, check the export.");
        return Some(format!(
            "The model runs, but its output is unusable. {next}"
        ));
    }
    // A published run says only that its output is wrong.
    (audit.parity.as_ref()?.output_match == Some(false)).then(|| {
        "The output differs from the CPU's. Measure the model with `bench run`, which names the wrong node.".to_owned()
    })
}

/// The accelerator's known fault that fits the first wrong node.
fn known_cause(
    parity: &Parity,
    audit: &Audit,
    conditions: &Conditions,
    model: &Model,
) -> Option<&'static str> {
    let graph = model.graph_of(model.signature(conditions.signature.as_deref())?);
    let node = graph
        .nodes
        .get(parity.first_divergence.as_ref()?.node as usize)?;
    let kernel = target::of(conditions.accelerator)?.wrong_kernel(graph, node)?;
    // Where a fault has a rule, the model has that fault only if the rule changes it.
    let is_confirmed = kernel
        .rule
        .is_none_or(|rule| audit.fix_rules.iter().any(|name| name == rule.name));
    is_confirmed.then_some(kernel.cause)
}

fn next_step(parity: &Parity, known_cause: Option<&str>, rules: &[String]) -> String {
    if parity.reference.is_some() {
        return "Check that both had the same inputs, and then the conversion.".to_owned();
    }
    if !parity.quantized_ports.is_empty() {
        return format!(
            "The OpenCL delegate neither reads nor writes quantised inputs and outputs ({}). Give the model float ones with `bench fix`.",
            some_of(&parity.quantized_ports)
        );
    }
    let has_node = parity.first_divergence.is_some();
    let (cause, remedy) = match (parity.fp32_cures, known_cause) {
        (Some(true), _) if has_node => (
            "fp32 cures it.",
            "run in fp32, or keep that node's values within the range and precision of fp16",
        ),
        (Some(true), _) => ("fp32 cures it.", "run in fp32"),
        (_, Some(cause)) => (cause, USE_THE_CPU),
        (Some(false), None) if has_node => (
            "fp32 does not cure the model.",
            "keep that op on the CPU, and report it",
        ),
        (Some(false), None) => (
            "fp32 does not cure it, and the cause is unknown.",
            USE_THE_CPU,
        ),
        (None, None) => ("The cause is unknown.", USE_THE_CPU),
    };
    format!("{cause} {}", fix::or_by_hand(rules, remedy))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::generation::{self, Prompt};

    #[test]
    fn the_words_of_a_prompt_are_not_taken_for_an_error() {
        let text = "What does UnsatisfiedLinkError mean?".into();
        let generation = generation::check(&[Prompt { text, expect: None }], &["".into()], &[]);
        let audit = Audit {
            generation: Some(generation),
            ..Audit::default()
        };
        let advice = advice(&audit, &Conditions::on(Accelerator::Cpu), None).unwrap();
        assert!(advice.contains("chat template"), "{advice}");
    }
}
