//! Advice for a run whose output is wrong.

use super::{fix, known_errors, title};
use crate::record::{Accelerator, Audit, FailureClass, Parity};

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
    if let Some(parity) = audit.parity.as_ref().filter(|parity| !parity.output_match) {
        return Some(on_parity(parity, title(accelerator), &audit.fix_rules));
    }
    let next = |on_cpu: &str| match accelerator {
        Accelerator::Cpu => on_cpu.to_owned(),
        _ => fix::or_by_hand(&audit.fix_rules, "try `--precision fp32`"),
    };
    if let Some(problem) = audit
        .generation
        .as_ref()
        .and_then(|check| check.problem.as_ref())
    {
        return Some(known_errors::remedy(problem).unwrap_or_else(|| {
            format!(
                "The answer to a real prompt is wrong ({}). {}",
                problem.trim_end_matches('.'),
                next("Check the bundle's chat template, tokenizer and quantisation.")
            )
        }));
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
    if !parity.quantised_ports.is_empty() {
        return format!(
            "On the {place} the output differs from the CPU's{figures}. The OpenCL delegate neither reads nor writes quantised inputs and outputs ({}). Give the model float ones with `bench fix`.",
            super::some_of(&parity.quantised_ports)
        );
    }
    let from = parity.first_divergence.as_ref().map(|first| {
        let module = first.module.as_ref().map(|module| format!(" in {module}"));
        format!(
            ", starting at node {} ({}{})",
            first.node,
            first.op,
            module.unwrap_or_default()
        )
    });
    let fault = KNOWN_FAULTS
        .iter()
        .find(|(rule, _)| rules.iter().any(|name| name == rule));
    let (cause, remedy) = match (parity.fp32_cures, fault) {
        (Some(true), _) => (
            "fp32 cures it.".to_owned(),
            "run in fp32, or keep that node's values within the range and precision of fp16",
        ),
        (_, Some((_, fault))) => (
            format!("The likely cause is that {fault}."),
            "run the model on the CPU",
        ),
        (Some(false), None) => (
            "fp32 does not cure it, so the delegate's kernel is the likely fault.".to_owned(),
            "keep that op on the CPU, and report it",
        ),
        (None, None) => (
            "The cause is unknown.".to_owned(),
            "run the model on the CPU",
        ),
    };
    let next = format!("{cause} {}", fix::or_by_hand(rules, remedy));
    format!(
        "On the {place} the output differs from the CPU's{figures}{}. {next}",
        from.unwrap_or_default()
    )
}
