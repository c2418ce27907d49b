//! Whether the launch failed, at which stage, and the line that says why.

use super::scope::Scope;
use super::{fallback, title};
use crate::parse::{self, Facts, RunnerStep};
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
    let of_process = of_process(facts);
    if let (Some(_), Some(line)) = (&of_process, &facts.errors.out_of_memory) {
        return Some(Failure::quoting(OutOfMemory, line));
    }
    let names_a_step = (of_process.iter()).any(|it| !matches!(it.class, RunError | ZeroThroughput));
    if !names_a_step && let Some(line) = &facts.errors.skipped_gpu_work {
        return Some(Failure::quoting(SkippedGpuWork, line));
    }
    let mut failure = match of_process {
        Some(failure) => with_npu_error(failure, scope),
        None => of_placement(scope)?,
    };
    if let Some(needed) = &facts.errors.needed_version
        && failure.error.ends_with(" is mismatched.")
    {
        failure.error = format!("{} {}", failure.error, needed.text);
    }
    Some(failure)
}

/// An NPU's own error explains more than the runtime's line that the NPU is not usable.
fn with_npu_error(failure: Failure, scope: &Scope) -> Failure {
    let is_vague = !parse::names_a_cause(&failure.error);
    let is_in_set_up = matches!(failure.class, CompileFailed | EngineCreateFailed);
    match &scope.facts.errors.npu_error {
        Some(line) if scope.accelerator == Accelerator::Npu && is_vague && is_in_set_up => {
            Failure::quoting(failure.class, line)
        }
        _ => failure,
    }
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
    if let Some(Exit::Code(code)) = facts.exit
        && code != 0
    {
        let otherwise = format!("the process exited with status {code}");
        return Some(failed(stage.unwrap_or(RunError), otherwise));
    }
    if facts.gave_output() {
        return None;
    }
    let result_was_due = facts.live || facts.produced_output.is_some();
    let shows_failure = stage.is_some() || facts.errors.out_of_memory.is_some();
    if !result_was_due && !shows_failure {
        // An excerpt need not show an outcome, unless it stops in the middle of the work.
        return (facts.began_running).then(|| Failure::described(ProcessCrashed, CUT_SHORT));
    }
    let otherwise = if facts.errors.crashed {
        format!("the process crashed{}", crash_site(facts))
    } else {
        "the process ended without a result".into()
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
        let why = fallback::error(scope.facts, scope.accelerator).unwrap_or(&proof);
        return Some(Failure {
            class: SilentCpuFallback,
            error: format!("asked for the {name}, ran on the CPU: {}", why.text),
            line: Some(proof),
        });
    }
    // Every runtime carries on without a word when its NPU is missing.
    let needs_proof = scope.facts.live && scope.accelerator == Accelerator::Npu;
    (needs_proof && !fallback::is_shown_at_work(scope))
        .then(|| Failure::described(RunError, NPU_UNPROVEN))
}
