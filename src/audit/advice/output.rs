//! Advice for a run whose output is wrong.

use super::{fix, some_of, title};
use crate::record::{Accelerator, Audit, FailureClass, Parity};

const USE_THE_CPU: &str = "run the model on the CPU";

/// Rules of `bench fix`, and the fault of the GPU delegate that each works around.
const KNOWN_FAULTS: [(&str, &str); 3] = [
    ("sparse_weights", "the delegate misreads sparse weights"),
    (
        "equal_ranks",
        "the delegate misaligns an elementwise op whose operands differ in rank",
    ),
    (
        "low_rank",
        "the delegate mistakes the axes of some ops below rank 4",
    ),
];

/// `None` unless a check of the output has failed.
pub fn advice(audit: &Audit, accelerator: Accelerator) -> Option<String> {
    if let Some(parity) = audit
        .parity
        .as_ref()
        .filter(|parity| parity.output_match == Some(false))
    {
        return Some(on_parity(parity, title(accelerator), &audit.fix_rules));
    }
    let next = |on_cpu: &str| match accelerator {
        Accelerator::Cpu => on_cpu.to_owned(),
        _ => fix::or_by_hand(&audit.fix_rules, "try `--precision fp32`"),
    };
    let generation = audit.generation.as_ref();
    if let Some(problem) = generation.and_then(|check| check.problem.as_ref()) {
        return Some(format!(
            "The answer to a real prompt is wrong ({}). {}",
            problem.trim_end_matches('.'),
            next("Check the bundle's chat template, tokenizer and quantisation.")
        ));
    }
    (audit.failure() == Some(FailureClass::DegenerateOutput)).then(|| {
        let next =
            next("Try a real input with `--input`; if that gives the same, check the export.");
        format!("The model runs, but its output is unusable. {next}")
    })
}

fn on_parity(parity: &Parity, place: &str, rules: &[String]) -> String {
    let figures = parity.worst_output.as_ref();
    let figures = figures.map_or(String::new(), |output| format!(" ({output})"));
    if let Some(reference) = &parity.reference {
        return format!(
            "The output is unrelated to that of {reference}{figures}. Check that both had the same inputs, and then the conversion."
        );
    }
    if !parity.quantized_ports.is_empty() {
        return format!(
            "On the {place} the output differs from the CPU's{figures}. The OpenCL delegate neither reads nor writes quantised inputs and outputs ({}). Give the model float ones with `bench fix`.",
            some_of(&parity.quantized_ports)
        );
    }
    let from = parity.first_divergence.as_ref().map(|first| {
        let module = first.module.as_ref().map(|module| format!(" in {module}"));
        let op = &first.op;
        let module = module.unwrap_or_default();
        format!(", starting at node {} ({op}{module})", first.node)
    });
    let fault = (KNOWN_FAULTS.iter()).find(|(rule, _)| rules.iter().any(|name| name == rule));
    let (cause, remedy) = match (parity.fp32_cures, fault) {
        (Some(true), _) => (
            "fp32 cures it.",
            "run in fp32, or keep that node's values within the range and precision of fp16",
        ),
        (_, Some((_, fault))) => (&*format!("The likely cause is that {fault}."), USE_THE_CPU),
        (Some(false), None) => (
            "fp32 does not cure it, so the delegate's kernel is the likely fault.",
            "keep that op on the CPU, and report it",
        ),
        (None, None) => ("The cause is unknown.", USE_THE_CPU),
    };
    let from = from.unwrap_or_default();
    let next = fix::or_by_hand(rules, remedy);
    format!("On the {place} the output differs from the CPU's{figures}{from}. {cause} {next}")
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
        let advice = advice(&audit, Accelerator::Cpu).unwrap();
        assert!(advice.contains("chat template"), "{advice}");
    }
}
