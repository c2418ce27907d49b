//! Advice for a run whose output is wrong.

use super::{known_errors, title};
use crate::record::{Accelerator, Audit, FailureClass, Parity};

/// `None` unless a check of the output has failed.
pub fn advice(audit: &Audit, accelerator: Accelerator) -> Option<String> {
    if let Some(parity) = audit.parity.as_ref().filter(|parity| !parity.output_match) {
        return Some(on_parity(parity, title(accelerator)));
    }
    let next = |on_cpu: &'static str| match accelerator {
        Accelerator::Cpu => on_cpu,
        _ => "If the CPU's is right, try `--precision fp32`.",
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

fn on_parity(parity: &Parity, place: &str) -> String {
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
    let next = match parity.fp32_cures {
        Some(true) => {
            "fp32 cures it, so run in fp32, or keep that node's values within the range and precision of fp16."
        }
        Some(false) => {
            "fp32 does not cure it, so the delegate's kernel is the likely fault: keep that op on the CPU, and report it."
        }
        None => "Find out why before you ship the model there.",
    };
    format!(
        "On the {place} the output differs from the CPU's{figures}{}. {next}",
        from.unwrap_or_default()
    )
}
