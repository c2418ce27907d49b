//! Error lines: which step failed, and which line says most about why.

mod exception;
mod phrases;

use super::message::{Level, Message, contains_any};
use super::{Facts, RunnerStep};
use crate::record::{Evidence, Runtime};
use exception::Part;
pub use phrases::runtime_names;
use phrases::{Detail, Note, Phrase};

const STATUSES: [&str; 10] = [
    "INTERNAL: ",
    "UNKNOWN: ",
    "INVALID_ARGUMENT: ",
    "NOT_FOUND: ",
    "UNIMPLEMENTED: ",
    "UNAVAILABLE: ",
    "FAILED_PRECONDITION: ",
    "RESOURCE_EXHAUSTED: ",
    "OUT_OF_RANGE: ",
    "DEADLINE_EXCEEDED: ",
];

/// How far a line is believed.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Trust {
    /// The app or a driver wrote it, so only the runtime's own phrases count.
    Foreign,
    /// Nothing marks it as an error, so only known phrases count.
    Unmarked,
    Error,
    /// It gives the cause of the error above it, or is a program's last word.
    Cause,
}

#[derive(Default)]
pub struct Reader {
    /// The detail of the best line so far. Of equals the first wins, since effects follow causes.
    best: Option<Detail>,
    /// Whether the line above was an error, so that a `└` line gives its cause.
    after_error: bool,
    exceptions: exception::Reader,
    /// The program said that it gave up, or that an inference failed.
    pub run_failed: bool,
    /// The program printed the line with which it ends after a failure.
    pub gave_up: bool,
    /// Some line is an error of the runtime's, though it names no step that failed.
    pub has_runtime_error: bool,
}

impl Reader {
    /// Gives `Some` for a line that we know. Other errors are kept in case the run proves to fail.
    pub fn read(&mut self, message: &Message, facts: &mut Facts) -> Option<()> {
        let text = message.text;
        // Python and logcat may carry errors at any level, but the runtime's own levels hold.
        if message.source.is_some() && message.level.is_some_and(|level| level < Level::Error) {
            self.after_error = false;
            return None;
        }
        facts.began_engine |= self.gave_up && is_in_engine_creation(text);
        // A trace's heading and the bare places under it follow harmless statuses too.
        if is_place(text) || text.starts_with("=== Source Location Trace") {
            return None;
        }
        let is_foreign = message.is_foreign();
        let mut trust = match self.exceptions.read(message) {
            Part::Frame => return None,
            Part::Heading(heading) => {
                self.read_exception(&heading, facts);
                return Some(());
            }
            Part::Message if !is_foreign || message.tag == Some("AndroidRuntime") => Trust::Error,
            _ if is_foreign => Trust::Foreign,
            _ if message.is_cause && self.after_error => Trust::Cause,
            _ if message.level == Some(Level::Error) => Trust::Error,
            _ => Trust::Unmarked,
        };
        if text.starts_with("The minimum supported version is ") && self.after_error {
            (facts.errors.needed_version).get_or_insert_with(|| message.evidence());
            return Some(());
        }
        let failed_step =
            failed_step(message, facts).filter(|_| !is_foreign || is_about_the_runtime(text));
        if let Some(step) = failed_step {
            self.note_step(step, facts);
            self.gave_up |= message.source == Some("run_model.cc");
            facts.runtime_seen |= text.contains("Message: ");
            trust = Trust::Error;
        }
        let known = self.weigh(text, || message.evidence(), trust, facts) || failed_step.is_some();
        self.after_error = known || trust >= Trust::Error;
        let is_status = trust != Trust::Foreign && message.starts_with_any(&STATUSES);
        if known || trust >= Trust::Error || is_status {
            let is_ours = is_about_the_runtime(text) && !is_foreign;
            facts.runtime_seen |= is_ours;
            if is_ours && (known || is_status) && message.level != Some(Level::Warning) {
                self.has_runtime_error = true;
                (facts.errors.best_line).get_or_insert_with(|| message.evidence());
            }
        }
        if known {
            note_runtime_names(text, facts);
        }
        known.then_some(())
    }

    fn read_exception(&mut self, heading: &Evidence, facts: &mut Facts) {
        self.weigh(&heading.text, || heading.clone(), Trust::Error, facts);
        note_runtime_names(&heading.text, facts);
        facts.errors.step.get_or_insert(RunnerStep::Unnamed);
        facts.errors.crashed |= self.exceptions.is_fatal;
        facts.runtime_seen = true;
    }

    /// The reason that a crash report gives for an abort.
    pub fn read_abort_message(&mut self, message: &Message, facts: &mut Facts) {
        self.weigh(message.text, || message.evidence(), Trust::Cause, facts);
        note_runtime_names(message.text, facts);
    }

    /// Notes what the line shows, and keeps it if it is the best so far. True if we know it.
    fn weigh(
        &mut self,
        text: &str,
        line: impl Fn() -> Evidence,
        trust: Trust,
        facts: &mut Facts,
    ) -> bool {
        let mut detail = None;
        let mut rest = "";
        for (Phrase(_, step, says, notes), after) in phrases::find(text) {
            if trust == Trust::Foreign && notes.contains(&Note::Generic) {
                continue;
            }
            detail = detail.max(Some(*says));
            rest = after;
            step.iter().for_each(|step| self.note_step(*step, facts));
            for note in *notes {
                self.note(*note, &line, facts);
            }
        }
        if detail == Some(Detail::Harmless) {
            return false;
        }
        let known = detail.is_some();
        if !known && (trust < Trust::Error || !is_prose(text)) {
            return false;
        }
        let ends_in_a_place = text.ends_with(']') && detail != Some(Detail::TheCause);
        let is_heading = text.ends_with(':');
        let detail = if carries_status(text) || (trust == Trust::Cause && !known) {
            detail.max(Some(Detail::Status))
        } else if ends_in_a_place || is_heading || is_delegate_failure(text) {
            Some(Detail::OnlyThatItFailed)
        } else if !known || gives_reason(rest) {
            detail.max(Some(Detail::SomeReason))
        } else {
            detail
        };
        // The runtime's own words beat those of a script that looked at the file first.
        if detail > self.best && !text.starts_with("Failed to inspect model metadata") {
            self.best = detail;
            facts.errors.best_line = Some(line());
        }
        known
    }

    fn note_step(&mut self, step: RunnerStep, facts: &mut Facts) {
        self.run_failed |= step >= RunnerStep::Invoke;
        facts.errors.step = Some(facts.errors.step.map_or(step, |other| other.min(step)));
    }

    fn note(&mut self, note: Note, line: impl Fn() -> Evidence, facts: &mut Facts) {
        match note {
            Note::Generic => {}
            Note::OutOfMemory => drop(facts.errors.out_of_memory.get_or_insert_with(line)),
            Note::Aborts => facts.errors.crashed = true,
            Note::GivesUp => {
                self.gave_up = true;
                facts.began_engine |= is_in_engine_creation(&line().text);
            }
            Note::ModelLoaded => facts.loaded = Some(true),
            Note::LanguageModel => facts.runtime = Some(Runtime::LitertLm),
            Note::OnnxModel => facts.runtime = Some(Runtime::Onnxruntime),
            Note::PlanRestored => facts.plan_restored = Some(line()),
            Note::NoOpenCl => facts.no_opencl = Some(line()),
            Note::SkippedGpuWork => drop(facts.errors.skipped_gpu_work.get_or_insert_with(line)),
            Note::Unavailable(accelerator) => {
                facts.attempted = Some(accelerator);
                facts.active.remove(&accelerator);
                facts.unavailable.insert(accelerator, line());
            }
        }
    }
}

/// Whether an error says why the run failed, rather than only that it did, or where.
pub fn names_a_cause(error: &str) -> bool {
    carries_status(error)
        || phrases::find(error).any(|(Phrase(_, _, detail, _), _)| *detail >= Detail::SomeReason)
}

/// Whether a line has one of the runtime's names, or a phrase that only the runtime prints.
pub fn is_about_the_runtime(text: &str) -> bool {
    runtime_names(text).next().is_some()
        || phrases::find(text).any(|(Phrase(.., notes), _)| !notes.contains(&Note::Generic))
}

fn note_runtime_names(text: &str, facts: &mut Facts) {
    facts.attempted = runtime_names(text).flatten().next().or(facts.attempted);
}

/// For the failures that are known by the form of their line, rather than by a phrase.
fn failed_step(message: &Message, facts: &Facts) -> Option<RunnerStep> {
    let text = message.text;
    if is_delegate_failure(text) {
        Some(RunnerStep::Compile)
    } else if message.source == Some("run_model.cc") && message.level == Some(Level::Error) {
        // This program's one error line is the status with which it exits, in any words.
        if facts.has_timings() {
            Some(RunnerStep::Invoke)
        } else {
            Some(RunnerStep::Unnamed)
        }
    } else {
        let is_labelled = message.starts_with_any(&["Error: ", "Message: ", "Status Code: "]);
        let has_status = || contains_any(text, &STATUSES) || text.contains(" Message: ERROR: [");
        (is_labelled && has_status()).then_some(RunnerStep::Unnamed)
    }
}

/// A place, in the trace of the error that ended the program, where an engine is put together.
fn is_in_engine_creation(text: &str) -> bool {
    let files = [
        "engine_impl.cc:",
        "engine_advanced_impl.cc:",
        "_executor_factory.cc:",
    ];
    contains_any(text, &files)
}

/// `folder/file.cc:12`
fn is_place(text: &str) -> bool {
    text.ends_with(|last: char| last.is_ascii_digit()) && !text.contains(' ')
}

/// `INTERNAL`, and the like.
pub fn is_status_code(word: &str) -> bool {
    (STATUSES.iter()).any(|status| status.strip_suffix(": ") == Some(word))
}

/// A status with a message, not just the place where it was raised or a heading for what follows.
fn carries_status(text: &str) -> bool {
    let message = STATUSES.iter().find_map(|status| text.split_once(status));
    message.is_some_and(|(_, message)| !message.starts_with("ERROR: [") && !message.ends_with(':'))
}

/// `Failed to apply GPU delegate.`
fn is_delegate_failure(text: &str) -> bool {
    text.starts_with("Failed to apply ") && text.ends_with(" delegate.")
}

/// Whether the text after a phrase such as `Failed to apply delegate` goes on to say why.
fn gives_reason(rest: &str) -> bool {
    rest.strip_prefix(": ").is_some_and(is_prose)
}

/// Not a frame of a trace, a rule or a stray bracket.
fn is_prose(text: &str) -> bool {
    text.contains(' ')
        && !text.starts_with(['=', '@', '*', '#'])
        && !text.starts_with("Stack trace")
}
