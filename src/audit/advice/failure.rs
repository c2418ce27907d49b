//! Advice for a failed run. It follows from the error that ended the run.

use std::collections::BTreeSet;

use super::audited_run::{AuditedRun, some_of};
use super::suspects::{self, Suspicion};
use super::{fix, known_errors, refusals};
use crate::audit::fallback;
use crate::audit::outcome::crash_site;
use crate::parse::{self, Facts};
use crate::record::FailureClass::*;
use crate::record::{Accelerator, GpuApi, Runtime};

const UNKNOWN_ERROR: &str = "bench does not know the cause of this error.";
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
        Some(SkippedGpuWork) => on_skipped_work(run),
        _ => on_error(run),
    }
}

fn on_error(run: &AuditedRun) -> String {
    let audit = run.audit;
    let place = run.place();
    let mut sentences = Vec::from_iter(of_encoder(run));
    let cause = known_cause(run);
    match (suspects::of_refusals(audit), refusals::advice(run)) {
        (Suspicion::Certain, Some(refusals)) => {
            let what = match audit.failure() {
                Some(EngineCreateFailed) => "The engine starts",
                _ => "With these options the model runs",
            };
            sentences.push(format!("{what} only if the {place} takes every op."));
            sentences.push(refusals);
        }
        (Suspicion::Possible, Some(refusals)) if cause.is_none() => {
            sentences.push(format!(
                "The error does not say why, and the refused ops are the likely cause: a model that is limited to the {place} fails if any op is left. To find out, allow the CPU as well."
            ));
            sentences.push(refusals);
        }
        (_, refusals) => {
            sentences.push(cause.unwrap_or_else(|| unknown_cause(run)));
            sentences.extend(fix::suggestion(&audit.fix_rules));
            if refusals.is_some() {
                sentences.push("The delegate also refused some ops.".into());
            }
        }
    }
    sentences.join(" ")
}

fn of_encoder(run: &AuditedRun) -> Option<String> {
    let encoder = run.facts.errors.failed_encoder?;
    Some(format!(
        "The error was raised in the bundle's {encoder} encoder, not in the language model. Choose another {encoder} backend, or none if you need only text."
    ))
}

fn on_skipped_work(run: &AuditedRun) -> String {
    let finding = "WebGPU rejected some commands and skipped their work, so neither the speed nor the output counts.";
    let otherwise = "The error is WebGPU's first complaint. Report it to the runtime's makers with the model, or try a newer runtime.";
    let mut sentences = vec![finding.to_owned()];
    sentences.push(known_cause(run).unwrap_or_else(|| otherwise.into()));
    sentences.extend(fix::suggestion(&run.audit.fix_rules));
    sentences.join(" ")
}

fn on_fallback(run: &AuditedRun) -> String {
    let place = run.place();
    let facts = run.facts;
    let has_error = (run.accelerator).is_some_and(|on| fallback::error(facts, on).is_some());
    let gave_nodes_back =
        facts.plan_restored.is_some() || facts.errors.npu_compile_failed.is_some();
    if !gave_nodes_back && let Some(refusals) = refusals::advice(run) {
        return refusals;
    }
    if let Some(remedy) = known_cause(run).or_else(|| of_unavailable(run)) {
        return remedy;
    }
    if has_error {
        format!("{UNKNOWN_ERROR} {}", what_to_capture(run))
    } else if gave_nodes_back {
        "The delegate failed after it had claimed its nodes, and the log does not say why.".into()
    } else {
        format!(
            "The log does not say why the {place} took no op. {}",
            what_to_capture(run)
        )
    }
}

/// For a log that says that the accelerator could not be loaded.
pub fn of_unavailable(run: &AuditedRun) -> Option<String> {
    let accelerator = run.accelerator?;
    let line = run.facts.unavailable.get(&accelerator)?;
    let lines = [fallback::error(run.facts, accelerator), Some(line)];
    let mut lines = lines.into_iter().flatten();
    lines.find_map(|line| known_errors::remedy(&line.text, run.accelerator))
}

fn known_cause(run: &AuditedRun) -> Option<String> {
    let facts = run.facts;
    let in_tab = facts.errors.tab_crash.is_some() && run.audit.failure() == Some(ProcessCrashed);
    let remedy = of_model(run)
        .or_else(|| in_tab.then(|| TAB_CRASH.into()))
        .or_else(|| of_errors(run));
    let opencl = match run.accelerator {
        None | Some(Accelerator::Gpu) => missing_opencl(facts),
        Some(_) => None,
    };
    // If no GPU was found at all, the missing OpenCL is the cause, and the error only its effect.
    let has_gpu = !facts.unavailable.contains_key(&Accelerator::Gpu);
    let is_about_opencl = (run.audit.error.iter()).any(|error| error.contains("OpenCL library"));
    match (remedy, opencl) {
        (Some(remedy), Some(opencl)) if has_gpu && !is_about_opencl => {
            Some(format!("{remedy} {opencl}"))
        }
        (remedy, opencl) => opencl.map(String::from).or(remedy),
    }
}

/// The remedy of the run's error, or else of the log's other lines that may explain it.
fn of_errors(run: &AuditedRun) -> Option<String> {
    let errors = &run.facts.errors;
    let mut lines = Vec::from_iter(&run.audit.error);
    lines.extend(errors.best_line.iter().map(|line| &line.text));
    if run.accelerator == Some(Accelerator::Npu) {
        lines.extend(errors.npu_error.iter().map(|line| &line.text));
    }
    let remedy_of = |line: &&String| known_errors::remedy(line, run.accelerator);
    lines.iter().find_map(remedy_of)
}

/// What to do if the runtime wanted OpenCL, and could not load it.
pub fn missing_opencl(facts: &Facts) -> Option<&'static str> {
    if facts.gpu_api == Some(GpuApi::OpenCl) {
        return None;
    }
    let line = facts.no_opencl.as_ref()?;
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
        let error = run.audit.error.as_deref().unwrap_or_default();
        let finding = if parse::gives_only_places(error) {
            "The error says only where it was raised, so bench does not know the cause."
        } else {
            UNKNOWN_ERROR
        };
        return format!("{finding} {}", what_to_capture(run));
    }
    let shows_crash =
        facts.errors.crashed || facts.signal().is_some_and(|signal| signal != libc::SIGKILL);
    if !shows_crash {
        return "The run was cut short, which most often means that memory ran out. Look for `lowmemorykiller` in logcat, or for the kernel's OOM killer.".into();
    }
    format!(
        "The process crashed{}, and bench does not know why. {}",
        crash_site(facts),
        what_to_capture(run)
    )
}

/// The next step when the cause is unknown.
fn what_to_capture(run: &AuditedRun) -> &'static str {
    let facts = run.facts;
    if facts.live {
        "Read the launch's log in the records, and report it with the model to the runtime's makers."
    } else if facts.runtime == Some(Runtime::Onnxruntime) {
        "Set ONNX Runtime's log severity to 0, capture the whole log from the start of the session, and audit that. If it says no more, report it with the model to the runtime's makers."
    } else {
        "The reason is often logged earlier, so capture the whole log from the model's loading on, and audit that: on Android, `adb logcat -d | bench audit -`, and elsewhere the program's standard error. If it says no more, report it with the model to the runtime's makers."
    }
}
