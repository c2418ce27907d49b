//! Advice for a failed run. It follows from the error that ended the run.

use std::collections::BTreeSet;

use super::{AuditedRun, fix, known_errors, refusals, some_of};
use crate::audit::outcome::crash_site;
use crate::parse::{self, Facts, contains_any};
use crate::record::FailureClass::*;
use crate::record::{Accelerator, Audit, GpuApi};

/// Errors with which a runtime gives up because a delegate left ops to the CPU.
const NEEDS_EVERY_OP: [&str; 3] = [
    "Hint fully delegated",
    "Some ops are not accelerated",
    "Disallowed CPU fallback",
];

const TAB_CRASH: &str = "The browser's tab most likely ran out of memory, of which WebAssembly has at most 4 GB. Use a smaller model.";

pub fn advice(run: &AuditedRun) -> String {
    let audit = run.audit;
    let place = run.place();
    match audit.failure() {
        Some(OutOfMemory) => "Memory ran out. Use a smaller or more quantised model, a shorter context, or a disk cache.".into(),
        Some(Timeout) => "The run did not finish in time. Raise `--timeout`, or check whether memory ran out.".into(),
        Some(SilentCpuFallback) => format!(
            "The model ran on the CPU instead of the {place}, so no speed is given. {}",
            on_fallback(run)
        ),
        _ => on_error(run),
    }
}

fn on_error(run: &AuditedRun) -> String {
    let audit = run.audit;
    let place = run.place();
    if refusals_caused_it(audit)
        && let Some(refusals) = refusals::advice(run)
    {
        let what = match audit.failure() {
            Some(EngineCreateFailed) => "The engine starts",
            _ => "With these options the model runs",
        };
        return format!("{what} only if the {place} takes every op. {refusals}");
    }
    let mut sentences = vec![known_cause(run).unwrap_or_else(|| unknown_cause(run))];
    sentences.extend(fix::suggestion(&audit.fix_rules));
    if !audit.causes.is_empty() {
        sentences.push("The ops that the delegate refused did not cause this failure.".into());
    }
    sentences.join(" ")
}

/// An engine's error often says only where it was raised, and then the refusals are the reason.
pub fn refusals_caused_it(audit: &Audit) -> bool {
    let error = audit.error.as_deref().unwrap_or_default();
    contains_any(error, &NEEDS_EVERY_OP)
        || (audit.failure() == Some(EngineCreateFailed) && !parse::names_a_cause(error))
}

fn on_fallback(run: &AuditedRun) -> String {
    let delegate_failed = run.facts.plan_restored.is_some();
    (refusals::advice(run).filter(|_| !delegate_failed))
        .or_else(|| known_cause(run))
        .or_else(|| of_unavailable(run))
        .unwrap_or_else(|| match run.accelerator {
            _ if delegate_failed => "The delegate failed after it had claimed its nodes; its error is in the log.".into(),
            Some(Accelerator::Gpu) => "Check that the device has a GPU that the runtime supports, and that the GPU libraries are in place.".into(),
            _ => "Check that the delegate's libraries match the chip, and that it supports the model's ops and types; many take only int8 models.".into(),
        })
}

/// For a log that says that the accelerator could not be loaded.
pub fn of_unavailable(run: &AuditedRun) -> Option<String> {
    let line = run.facts.unavailable.get(&run.accelerator?)?;
    known_errors::remedy(&line.text)
}

fn known_cause(run: &AuditedRun) -> Option<String> {
    let facts = run.facts;
    let best_line = facts.errors.best_line.as_ref().map(|line| &line.text);
    let mut errors = run.audit.error.iter().chain(best_line);
    let in_tab = facts.errors.tab_crash.is_some() && run.audit.failure() == Some(ProcessCrashed);
    let remedy = of_model(run)
        .or_else(|| in_tab.then(|| TAB_CRASH.into()))
        .or_else(|| errors.find_map(|error| known_errors::remedy(error)));
    let may_want_gpu = matches!(run.accelerator, None | Some(Accelerator::Gpu));
    let opencl = missing_opencl(facts).filter(|_| may_want_gpu);
    match (remedy, opencl) {
        // If no GPU was found at all, the missing OpenCL is the cause, and the error only its effect.
        (Some(remedy), Some(opencl)) if !facts.unavailable.contains_key(&Accelerator::Gpu) => {
            Some(format!("{remedy} {opencl}"))
        }
        (remedy, opencl) => opencl.map(String::from).or(remedy),
    }
}

/// What to do if the runtime wanted OpenCL, and could not load it.
pub fn missing_opencl(facts: &Facts) -> Option<&'static str> {
    let line = (facts.no_opencl.as_ref()).filter(|_| facts.gpu_api != Some(GpuApi::OpenCl))?;
    Some(if line.text.contains("cannot open shared object") {
        "OpenCL could not be loaded. Install the GPU vendor's OpenCL driver, so that libOpenCL.so is found."
    } else if facts.live || facts.program.is_some() {
        "OpenCL could not be loaded. On Android it is the vendor's libOpenCL.so, usually in /vendor/lib64; emulators and some phones have none, so use a phone that has it."
    } else {
        "OpenCL could not be loaded. An Android app must declare it inside <application> in its manifest: <uses-native-library android:name=\"libOpenCL.so\" android:required=\"false\"/>. Emulators and some phones have no OpenCL at all."
    })
}

/// Reasons that the graph shows more exactly than the error does.
fn of_model(run: &AuditedRun) -> Option<String> {
    let graphs = run.model?.graphs().iter();
    let mut nodes = graphs.flat_map(|graph| graph.nodes.iter().enumerate());
    let error = run.audit.error.as_deref()?;
    if error.contains("CanReadValue(") {
        let (at, _) = nodes.find(|(_, node)| node.op == "SPLIT" && node.outputs.len() == 1)?;
        return Some(format!(
            "This runtime's GPU delegate aborts on a SPLIT that has only one output, such as node {at}. Remove that op, which changes nothing, and export again."
        ));
    }
    let custom_ops = nodes.filter(|(_, node)| node.is_custom());
    let custom_ops = custom_ops.map(|(_, node)| node.name());
    let flex = BTreeSet::from_iter(custom_ops.filter(|name| name.starts_with("Flex")));
    let flex = Vec::from_iter(flex.into_iter().map(String::from));
    // A program that links the Flex delegate says so, and fails for other reasons.
    let has_flex = (run.facts.claims.iter()).any(|claim| claim.accelerator().is_none());
    (!flex.is_empty() && !has_flex).then(|| format!(
        "The model uses {}. These are TensorFlow (Flex) ops, which this runtime does not include. Export the model with built-in ops only, or link the Flex delegate into your app.",
        some_of(&flex)
    ))
}

fn unknown_cause(run: &AuditedRun) -> String {
    let facts = run.facts;
    if run.audit.failure() != Some(ProcessCrashed) {
        return "bench does not know the cause of this error. Search for it in the runtime's issue tracker, or report it there with the model.".into();
    }
    let shows_crash =
        facts.errors.crashed || facts.signal().is_some_and(|signal| signal != libc::SIGKILL);
    if !shows_crash {
        return "The run was cut short, which most often means that memory ran out. Look for `lowmemorykiller` in logcat, or for the kernel's OOM killer.".into();
    }
    format!(
        "The process crashed{}, and bench does not know why. Report the error and the stack trace, with the model, to the makers of the code that crashed.",
        crash_site(facts)
    )
}
