//! Advice for a failed run. It follows from the error that ended the run.

use super::{Findings, fix, known_errors, refusals, some_of};
use crate::audit::outcome::signal_of;
use crate::model::Node;
use crate::parse::{self, Facts};
use crate::record::{Accelerator, Audit, FailureClass, GpuApi};

/// Errors with which a runtime gives up because a delegate left ops to the CPU.
const NEEDS_EVERY_OP: [&str; 3] = [
    "Hint fully delegated",
    "Some ops are not accelerated",
    "Disallowed CPU fallback",
];

pub fn advice(findings: &Findings) -> String {
    let (audit, place) = (findings.audit, findings.place());
    match audit.failure() {
        Some(FailureClass::OutOfMemory) => {
            return "Memory ran out. Use a smaller or more quantised model, a shorter context, or a disk cache.".into();
        }
        Some(FailureClass::Timeout) => {
            return "The run did not finish in time. Raise `--timeout`, or check whether memory ran out.".into();
        }
        Some(FailureClass::SilentCpuFallback) => {
            let why = on_fallback(findings);
            return format!(
                "The model ran on the CPU instead of the {place}, so no speed is given. {why}"
            );
        }
        _ => {}
    }
    if refusals_caused_it(audit)
        && let Some(refusals) = refusals::advice(findings)
    {
        let what = match audit.failure() {
            Some(FailureClass::EngineCreateFailed) => "The engine starts",
            _ => "With these options the model runs",
        };
        return format!("{what} only if the {place} takes every op. {refusals}");
    }
    let mut sentences = vec![known_cause(findings).unwrap_or_else(|| unknown_cause(findings))];
    sentences.extend(fix::suggestion(&audit.fix_rules));
    if !audit.causes.is_empty() {
        sentences.push("The ops that the delegate refused did not cause this failure.".into());
    }
    sentences.join(" ")
}

/// An engine's error often says only where it was raised, and then the refusals are the reason.
pub fn refusals_caused_it(audit: &Audit) -> bool {
    let error = audit.error.as_deref().unwrap_or_default();
    NEEDS_EVERY_OP.iter().any(|words| error.contains(words))
        || (audit.failure() == Some(FailureClass::EngineCreateFailed)
            && !parse::names_a_cause(error))
}

fn on_fallback(findings: &Findings) -> String {
    let delegate_failed = findings.facts.plan_restored.is_some();
    (refusals::advice(findings).filter(|_| !delegate_failed))
        .or_else(|| known_cause(findings))
        .or_else(|| of_unavailable(findings))
        .unwrap_or_else(|| match findings.accelerator {
            _ if delegate_failed => "The delegate failed after it had claimed its nodes; its error is in the log.".into(),
            Some(Accelerator::Gpu) => "Check that the device has a GPU that the runtime supports, and that the GPU libraries are in place.".into(),
            _ => "Check that the delegate's libraries match the chip, and that it supports the model's ops and types; many take only int8 models.".into(),
        })
}

/// For a log that says that the accelerator could not be loaded.
pub fn of_unavailable(findings: &Findings) -> Option<String> {
    let line = findings.facts.unavailable.get(&findings.accelerator?)?;
    known_errors::remedy(&line.text)
}

fn known_cause(findings: &Findings) -> Option<String> {
    let facts = findings.facts;
    let best_line = facts.errors.best_line.as_ref().map(|line| &line.text);
    let mut errors = findings.audit.error.iter().chain(best_line);
    let remedy =
        of_model(findings).or_else(|| errors.find_map(|error| known_errors::remedy(error)));
    let opencl = missing_opencl(facts)
        .filter(|_| matches!(findings.accelerator, None | Some(Accelerator::Gpu)));
    match (remedy, opencl) {
        // Without OpenCL there is no GPU at all, or the error is that of the interface used in its place.
        (_, Some(opencl)) if facts.unavailable.contains_key(&Accelerator::Gpu) => {
            Some(opencl.into())
        }
        (Some(remedy), Some(opencl)) => Some(format!("{remedy} {opencl}")),
        (remedy, opencl) => remedy.or(opencl.map(String::from)),
    }
}

/// What to do if the runtime wanted OpenCL, and could not load it.
pub fn missing_opencl(facts: &Facts) -> Option<&'static str> {
    let line = facts
        .no_opencl
        .as_ref()
        .filter(|_| facts.gpu_api != Some(GpuApi::OpenCl))?;
    Some(if line.text.contains("cannot open shared object") {
        "OpenCL could not be loaded. Install the GPU vendor's OpenCL driver, so that libOpenCL.so is found."
    } else if facts.live || facts.program.is_some() {
        "OpenCL could not be loaded. On Android it is the vendor's libOpenCL.so, usually in /vendor/lib64; emulators and some phones have none, so use a phone that has it."
    } else {
        "OpenCL could not be loaded. An Android app must declare it inside <application> in its manifest: <uses-native-library android:name=\"libOpenCL.so\" android:required=\"false\"/>. Emulators and some phones have no OpenCL at all."
    })
}

/// Reasons that the graph shows more exactly than the error does.
fn of_model(findings: &Findings) -> Option<String> {
    let graphs = findings.model?.graphs().iter();
    let mut nodes = graphs.flat_map(|graph| graph.nodes.iter().enumerate());
    let error = findings.audit.error.as_deref()?;
    if error.contains("CanReadValue(") {
        let (at, _) = nodes.find(|(_, node)| node.op == "SPLIT" && node.outputs.len() == 1)?;
        return Some(format!(
            "This runtime's GPU delegate aborts on a SPLIT that has only one output, such as node {at}. Remove that op, which changes nothing, and export again."
        ));
    }
    let is_flex = |node: &&Node| node.is_custom() && node.name().starts_with("Flex");
    let mut flex = Vec::from_iter(
        nodes
            .map(|(_, node)| node)
            .filter(is_flex)
            .map(|node| node.name().to_owned()),
    );
    flex.sort();
    flex.dedup();
    // A program that links the Flex delegate says so, and fails for other reasons.
    let has_flex = findings
        .facts
        .claims
        .iter()
        .any(|claim| claim.accelerator().is_none());
    (!flex.is_empty() && !has_flex)
        .then(|| format!("The model uses {}. {}", some_of(&flex), known_errors::FLEX))
}

fn unknown_cause(findings: &Findings) -> String {
    let facts = findings.facts;
    if findings.audit.failure() != Some(FailureClass::ProcessCrashed) {
        return "bench does not know the cause of this error. Search for it in the runtime's issue tracker, or report it there with the model.".into();
    }
    let shows_crash =
        facts.errors.crashed || signal_of(facts).is_some_and(|signal| signal != libc::SIGKILL);
    if !shows_crash {
        return "The run was cut short, which most often means that memory ran out. Look for `lowmemorykiller` in logcat, or for the kernel's OOM killer.".into();
    }
    let library = facts
        .errors
        .crashed_in
        .as_ref()
        .map(|library| format!(" in {library}"));
    format!(
        "The process crashed{}, and bench does not know why. Report the error and the stack trace, with the model, to the makers of the code that crashed.",
        library.unwrap_or_default()
    )
}
