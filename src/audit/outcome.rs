//! Whether the launch failed, at which stage, and the line that says why.

use super::scope::Scope;
use super::share;
use crate::parse::{Facts, Step};
use crate::record::FailureClass::{self, *};
use crate::record::{Accelerator, Evidence, Exit, Metric, Runtime};

pub struct Failure {
    pub class: FailureClass,
    pub error: String,
    pub line: Option<Evidence>,
}

impl Failure {
    fn described(class: FailureClass, error: impl Into<String>) -> Self {
        Self {
            class,
            error: error.into(),
            line: None,
        }
    }

    /// In the log's own words where it has any.
    fn quoting(class: FailureClass, line: Option<&Evidence>, otherwise: impl Into<String>) -> Self {
        let error = line.map_or_else(|| otherwise.into(), |line| line.text.clone());
        Self {
            class,
            error,
            line: line.cloned(),
        }
    }

    pub fn is_before_running(&self) -> bool {
        [LoadFailed, CompileFailed, EngineCreateFailed].contains(&self.class)
    }
}

pub fn gave_output(facts: &Facts) -> bool {
    facts.produced_output.unwrap_or_else(|| facts.has_timings())
}

/// `None` for a run that went well, and for an excerpt that shows no outcome.
pub fn failure(scope: &Scope) -> Option<Failure> {
    let facts = scope.facts;
    if facts.exit == Some(Exit::TimedOut) {
        return Some(Failure::described(
            Timeout,
            "the process was still running at its deadline, and was ended",
        ));
    }
    match (of_process(facts), &facts.errors.out_of_memory) {
        (Some(_), Some(line)) => Some(Failure::quoting(OutOfMemory, Some(line), "")),
        (Some(mut failure), None) => {
            let needed = facts.errors.needed_version.as_ref();
            if let Some(needed) = needed.filter(|_| failure.error.ends_with(" is mismatched.")) {
                failure.error = format!("{} {}", failure.error, needed.text);
            }
            Some(failure)
        }
        (None, _) => of_placement(scope),
    }
}

fn of_process(facts: &Facts) -> Option<Failure> {
    let best_line = facts.errors.best_line.as_ref();
    if let Some((step, message)) = &facts.failed {
        return Some(Failure::quoting(class_of(*step), best_line, message));
    }
    let stage = stage(facts);
    if let Some(signal) = signal_of(facts) {
        // Google's programs abort on purpose, after saying what failed.
        if signal == libc::SIGABRT && best_line.is_some() {
            let class = stage.filter(|class| *class != RunError);
            return Some(Failure::quoting(
                class.unwrap_or(ProcessCrashed),
                best_line,
                "",
            ));
        }
        // A browser's tab has no signal of its own, so the page's line says more.
        let of_page = facts
            .exit_line
            .as_ref()
            .filter(|line| line.text.starts_with("bench-page: "));
        if of_page.is_some() {
            return Some(Failure::quoting(ProcessCrashed, of_page, ""));
        }
        let ended = format!("the process was ended by {}", signal_name(signal));
        return Some(Failure::described(
            ProcessCrashed,
            ended + &crash_site(facts),
        ));
    }
    let rates = [Metric::PrefillTokensPerS, Metric::DecodeTokensPerS];
    let is_no_rate = |rate: &f64| !rate.is_finite() || *rate <= 0.0;
    if let Some(metric) = rates
        .iter()
        .find(|metric| facts.figures.get(metric).is_some_and(is_no_rate))
    {
        let otherwise = format!("the {} speed was zero", metric.label());
        return Some(Failure::quoting(ZeroThroughput, best_line, otherwise));
    }
    let status = match facts.exit {
        Some(Exit::Code(code)) if code != 0 => {
            Some(format!("the process exited with status {code}"))
        }
        _ => None,
    };
    if gave_output(facts) && status.is_none() {
        return None;
    }
    let was_due = facts.live || status.is_some() || facts.produced_output.is_some();
    if stage.is_some() || was_due || facts.errors.out_of_memory.is_some() {
        let otherwise = status.unwrap_or_else(|| match facts.errors.crashed {
            true => format!("the process crashed{}", crash_site(facts)),
            false => "the process ended without a result".into(),
        });
        return Some(Failure::quoting(
            stage.unwrap_or(RunError),
            best_line,
            otherwise,
        ));
    }
    let cut_short =
        "the log ends in the middle of the run: the process was killed, or the log is cut short";
    facts
        .began_running
        .then(|| Failure::described(ProcessCrashed, cut_short))
}

/// The signal that ended the process, which a shell reports as a status above 128.
pub fn signal_of(facts: &Facts) -> Option<i32> {
    match facts.exit? {
        Exit::Signal(signal) => Some(signal),
        Exit::Code(code @ 129..=159) => Some(code - 128),
        _ => None,
    }
}

fn crash_site(facts: &Facts) -> String {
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

fn class_of(step: Step) -> FailureClass {
    match step {
        Step::Load => LoadFailed,
        Step::CreateEngine => EngineCreateFailed,
        Step::Compile => CompileFailed,
        Step::Invoke => InvokeFailed,
        Step::Unnamed => RunError,
    }
}

fn of_placement(scope: &Scope) -> Option<Failure> {
    let accelerator = scope.accelerator;
    if let Some(proof) = share::fallback_proof(scope) {
        let name = super::advice::title(accelerator);
        return Some(Failure {
            class: SilentCpuFallback,
            error: format!("asked for the {name}, ran on the CPU: {}", proof.text),
            line: Some(proof),
        });
    }
    // Every runtime carries on without a word when its NPU is missing.
    let unproven =
        scope.facts.live && accelerator == Accelerator::Npu && !share::is_shown_at_work(scope);
    unproven.then(|| {
        Failure::described(
            RunError,
            "no DispatchDelegate line shows that the NPU ran the model",
        )
    })
}

fn signal_name(signal: i32) -> String {
    let name = match signal {
        libc::SIGILL => " (SIGILL)",
        libc::SIGABRT => " (SIGABRT)",
        libc::SIGFPE => " (SIGFPE)",
        libc::SIGKILL => " (SIGKILL)",
        libc::SIGSEGV => " (SIGSEGV)",
        libc::SIGTERM => " (SIGTERM)",
        _ => "",
    };
    format!("signal {signal}{name}")
}
