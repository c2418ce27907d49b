//! Whether the launch failed, at which stage, and the line that says why.

use super::scope::Scope;
use super::{fallback, title};
use crate::parse::{Facts, RunnerStep};
use crate::record::FailureClass::{self, *};
use crate::record::{Accelerator, Evidence, Exit, Metric, Runtime};

const STILL_RUNNING: &str = "the process was still running at its deadline, and was ended";
const CUT_SHORT: &str =
    "the log ends in the middle of the run: the process was killed, or the log is cut short";
const NPU_UNPROVEN: &str = "no DispatchDelegate line shows that the NPU ran the model";

pub struct Failure {
    pub class: FailureClass,
    pub error: String,
    pub line: Option<Evidence>,
}

impl Failure {
    fn described(class: FailureClass, error: impl Into<String>) -> Self {
        let error = error.into();
        let line = None;
        Self { class, error, line }
    }

    fn quoting(class: FailureClass, line: &Evidence) -> Self {
        let error = line.text.clone();
        let line = Some(line.clone());
        Self { class, error, line }
    }
}

/// `None` for a run that went well, and for an excerpt that shows no outcome.
pub fn failure(scope: &Scope) -> Option<Failure> {
    let facts = scope.facts;
    if facts.exit == Some(Exit::TimedOut) {
        return Some(Failure::described(Timeout, STILL_RUNNING));
    }
    let Some(mut failure) = of_process(facts) else {
        return of_placement(scope);
    };
    if let Some(line) = &facts.errors.out_of_memory {
        return Some(Failure::quoting(OutOfMemory, line));
    }
    if let Some(needed) = &facts.errors.needed_version
        && failure.error.ends_with(" is mismatched.")
    {
        failure.error = format!("{} {}", failure.error, needed.text);
    }
    Some(failure)
}

fn of_process(facts: &Facts) -> Option<Failure> {
    // In the log's own words where it has any.
    let failed = |class, otherwise: String| match &facts.errors.best_line {
        Some(line) => Failure::quoting(class, line),
        None => Failure::described(class, otherwise),
    };
    if let Some((step, message)) = &facts.failed {
        return Some(failed(class_of(*step), message.clone()));
    }
    if let Some(signal) = facts.signal() {
        return Some(of_signal(signal, facts));
    }
    for metric in [Metric::PrefillTokensPerS, Metric::DecodeTokensPerS] {
        let rate = facts.figures.get(&metric);
        if rate.is_some_and(|rate| !rate.is_finite() || *rate <= 0.0) {
            let otherwise = format!("the {} speed was zero", metric.label());
            return Some(failed(ZeroThroughput, otherwise));
        }
    }
    let stage = stage(facts);
    let was_due = facts.live || facts.produced_output.is_some();
    let otherwise = match facts.exit {
        Some(Exit::Code(code)) if code != 0 => format!("the process exited with status {code}"),
        _ if facts.gave_output() => return None,
        _ if stage.is_none() && !was_due && facts.errors.out_of_memory.is_none() => {
            return (facts.began_running).then(|| Failure::described(ProcessCrashed, CUT_SHORT));
        }
        _ if facts.errors.crashed => format!("the process crashed{}", crash_site(facts)),
        _ => "the process ended without a result".into(),
    };
    Some(failed(stage.unwrap_or(RunError), otherwise))
}

fn of_signal(signal: i32, facts: &Facts) -> Failure {
    // Google's programs abort on purpose, after saying what failed.
    if let (libc::SIGABRT, Some(line)) = (signal, &facts.errors.best_line) {
        let class = stage(facts).filter(|class| *class != RunError);
        return Failure::quoting(class.unwrap_or(ProcessCrashed), line);
    }
    // A browser's tab has no signal of its own, so the page's line says more.
    if let Some(line) = &facts.errors.tab_crash {
        return Failure::quoting(ProcessCrashed, line);
    }
    let name = match signal {
        libc::SIGILL => " (SIGILL)",
        libc::SIGABRT => " (SIGABRT)",
        libc::SIGFPE => " (SIGFPE)",
        libc::SIGKILL => " (SIGKILL)",
        libc::SIGSEGV => " (SIGSEGV)",
        libc::SIGTERM => " (SIGTERM)",
        _ => "",
    };
    let ended = format!("the process was ended by signal {signal}{name}");
    Failure::described(ProcessCrashed, ended + &crash_site(facts))
}

/// ` in libname.so`, or nothing.
pub fn crash_site(facts: &Facts) -> String {
    let library = facts.errors.crashed_in.as_ref();
    library.map_or_else(String::new, |library| format!(" in {library}"))
}

/// The same words mean another stage once the model has loaded, or inside a language model's engine.
fn stage(facts: &Facts) -> Option<FailureClass> {
    let loaded = facts.loaded == Some(true);
    let is_bundle = facts.runtime == Some(Runtime::LitertLm);
    // A bundle's GPU engine does not start once the delegate has refused an op.
    let in_creation = facts.began_engine || (is_bundle && !facts.refusals.is_empty());
    Some(match class_of(facts.errors.step?) {
        LoadFailed | EngineCreateFailed | CompileFailed if loaded => InvokeFailed,
        CompileFailed if is_bundle => EngineCreateFailed,
        RunError if in_creation && !loaded => EngineCreateFailed,
        RunError if facts.errors.crashed => ProcessCrashed,
        class => class,
    })
}

fn class_of(step: RunnerStep) -> FailureClass {
    match step {
        RunnerStep::Load => LoadFailed,
        RunnerStep::CreateEngine => EngineCreateFailed,
        RunnerStep::Compile => CompileFailed,
        RunnerStep::Invoke => InvokeFailed,
        RunnerStep::Unnamed => RunError,
    }
}

fn of_placement(scope: &Scope) -> Option<Failure> {
    if let Some(proof) = fallback::proof(scope) {
        let name = title(scope.accelerator);
        return Some(Failure {
            class: SilentCpuFallback,
            error: format!("asked for the {name}, ran on the CPU: {}", proof.text),
            line: Some(proof),
        });
    }
    // Every runtime carries on without a word when its NPU is missing.
    let needs_proof = scope.facts.live && scope.accelerator == Accelerator::Npu;
    (needs_proof && !fallback::is_shown_at_work(scope))
        .then(|| Failure::described(RunError, NPU_UNPROVEN))
}
