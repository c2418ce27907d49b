//! Takes each line through the three steps that `mod.rs` describes.

use super::best::BestLine;
use super::effects::Effects;
use super::exception::{self, Part};
use super::form;
use super::phrase::{Detail, Note};
use super::rank::{self, Trust};
use super::search::{self, accelerator_named, is_about_the_runtime};
use crate::parse::message::{Level, Message, contains_any};
use crate::parse::{Facts, RunnerStep};
use crate::record::Accelerator;

/// An error that is longer than this is not joined with further lines.
const MAX_JOINED_BYTES: usize = 400;

/// The runtime tries many libraries that it does not need, so these lines are no errors. One that
/// names an NPU's library is still the best explanation for an NPU that is not used.
const LIBRARY_NOT_LOADED: [&str; 4] = [
    "Could not load shared library",
    "Could not load symbol",
    "cannot open shared object file",
    "dlopen failed",
];

#[derive(Default)]
pub struct Reader {
    effects: Effects,
    exceptions: exception::Reader,
    best: BestLine,
    best_about_npu: BestLine,
    /// The error on the line above, which the next line may continue.
    latest: Option<LatestError>,
    /// Whether the line above was an error, so that a `└` line gives its cause.
    after_error: bool,
    /// Some line is an error of the runtime's, though it may name no step that failed.
    has_runtime_error: bool,
}

struct LatestError {
    text: String,
    first_line: u64,
    last_line: u64,
    trust: Trust,
}

impl Reader {
    /// Gives `Some` for a line that we know. Other errors are kept in case the run proves to fail.
    pub fn read(&mut self, message: &Message, facts: &mut Facts) -> Option<()> {
        // Python and logcat may carry errors at any level, but the runtime's own levels hold.
        if message.source.is_some() && message.level.is_some_and(|level| level != Level::Error) {
            self.after_error = false;
            if message.level == Some(Level::Warning) {
                self.read_missing_library(message);
            }
            return None;
        }
        // Traces follow harmless statuses too, so they prove no failure.
        if form::is_part_of_a_trace(message.text) {
            if self.effects.gave_up {
                self.effects.add_place(message.text, facts);
            }
            return None;
        }
        let above = self.latest.take();
        let is_known = match self.exceptions.read(message) {
            Part::Frame => return None,
            Part::Heading(heading) => {
                self.read_exception(&heading.as_message(), facts);
                true
            }
            Part::Message => self.read_line(message, self.trust_in(message, true), facts),
            Part::Unrelated => self.read_line(message, self.trust_in(message, false), facts),
        };
        if let Some(above) = above {
            self.join(above, message, facts);
        }
        is_known.then_some(())
    }

    /// For a line that has nothing but its prefixes: `└ ERROR: [folder/file.cc:12]`.
    pub fn read_bare_place(&mut self, message: &Message, facts: &mut Facts) {
        let (Some(Level::Error), Some(source)) = (message.level, message.source) else {
            return;
        };
        self.effects.add_place(source, facts);
        // Under `└`, the same place belongs to a plugin that was only tried.
        if source == "compiler_plugin.cc" && !message.is_cause {
            let text = "the NPU's compiler plugin failed, and gives no reason";
            self.read_compiler_failure(&Message { text, ..*message }, facts);
        }
    }

    /// For a line that is known to say why the program ended, such as a crash report's abort message.
    pub fn read_last_words(&mut self, message: &Message, facts: &mut Facts) {
        self.read_error(message, Trust::Cause, facts);
        facts.attempted = accelerator_named(message.text).or(facts.attempted);
    }

    /// The program printed the line with which it ends after a failure.
    pub fn gave_up(&self) -> bool {
        self.effects.gave_up
    }

    /// The program said that it gave up, or that an inference failed.
    pub fn run_failed(&self) -> bool {
        self.effects.run_failed
    }

    /// `shows_progress`: the log has other lines of the runtime than errors.
    pub fn finish(&self, shows_progress: bool, facts: &mut Facts) {
        // An error that someone has pasted on its own is one that ended a run.
        if self.has_runtime_error && !shows_progress {
            facts.errors.step.get_or_insert(RunnerStep::Unnamed);
        }
        facts.errors.best_line = self.best.line();
        if self.best_about_npu.says_at_least(Detail::SomeReason) {
            facts.errors.npu_error = self.best_about_npu.line();
        }
    }

    fn trust_in(&self, message: &Message, is_in_exception: bool) -> Trust {
        let is_foreign = message.is_foreign();
        if is_in_exception && (!is_foreign || message.tag == Some("AndroidRuntime")) {
            Trust::Error
        } else if is_foreign {
            Trust::Foreign
        } else if message.is_cause && self.after_error {
            Trust::Cause
        } else if message.level == Some(Level::Error) || has_lost_its_level(message) {
            Trust::Error
        } else {
            Trust::Unmarked
        }
    }

    /// True if we know the line, by a phrase or by its form.
    fn read_line(&mut self, message: &Message, mut trust: Trust, facts: &mut Facts) -> bool {
        let text = message.text;
        if self.after_error && text.starts_with("The minimum supported version is ") {
            (facts.errors.needed_version).get_or_insert_with(|| message.evidence());
            return true;
        }
        if message.is_cause && !self.after_error && contains_any(text, &LIBRARY_NOT_LOADED) {
            self.read_missing_library(message);
            return false;
        }
        let has_known_form = self.read_form(message, facts);
        if has_known_form {
            trust = Trust::Error;
        }
        let is_known = self.read_error(message, trust, facts) || has_known_form;
        self.after_error = is_known || trust.is_error();
        if trust.is_error() {
            self.read_missing_library(message);
        }
        if is_known {
            facts.attempted = accelerator_named(text).or(facts.attempted);
        }
        let is_error = self.after_error || form::starts_with_status(message);
        if is_error && is_from_the_runtime(message) {
            facts.runtime_seen = true;
            if message.level != Some(Level::Warning) && !is_harmless(text) {
                self.has_runtime_error = true;
                self.best.offer_as_last_resort(message);
            }
        }
        is_known
    }

    /// True if the line's form, or the file that wrote it, shows a failure.
    fn read_form(&mut self, message: &Message, facts: &mut Facts) -> bool {
        if message.source == Some("apply_plugin.cc") {
            self.read_compiler_failure(message, facts);
            return true;
        }
        let Some(step) = form::failed_step(message, facts) else {
            return false;
        };
        if message.is_foreign() && !is_about_the_runtime(message.text) {
            return false;
        }
        self.effects.add_failed_step(step, facts);
        self.effects.gave_up |= message.source == Some("run_model.cc");
        facts.runtime_seen |= message.text.contains("Message: ");
        true
    }

    fn read_compiler_failure(&mut self, message: &Message, facts: &mut Facts) {
        let effects = &mut self.effects;
        effects.add_failed_step(RunnerStep::Compile, facts);
        effects.add_note(Note::NpuCompileFailed, message, facts);
        self.best.offer(Detail::WhichStep, message);
    }

    fn read_exception(&mut self, heading: &Message, facts: &mut Facts) {
        self.read_error(heading, Trust::Error, facts);
        self.best.offer_as_last_resort(heading);
        facts.attempted = accelerator_named(heading.text).or(facts.attempted);
        facts.errors.step.get_or_insert(RunnerStep::Unnamed);
        facts.errors.crashed |= self.exceptions.is_fatal;
        facts.runtime_seen = true;
    }

    /// Adds the line's effects, and ranks it. True if it has a known phrase.
    fn read_error(&mut self, message: &Message, trust: Trust, facts: &mut Facts) -> bool {
        if rank::detail_of(message.text, trust).is_none() {
            return false;
        }
        let text = form::without_wrapping(message.text);
        let line = Message { text, ..*message };
        let mut has_phrase = false;
        for found in trust.phrases(text) {
            has_phrase = true;
            self.effects.add_phrase(found.phrase, &line, facts);
        }
        self.effects.add_place(message.text, facts);
        let source = message.source.unwrap_or_default();
        self.effects.add_place(source, facts);

        // The runtime's own words beat those of a script that looked at the file first.
        let is_from_a_script = text.starts_with("Failed to inspect model metadata");
        if let (Some(detail), false) = (rank::detail_of(text, trust), is_from_a_script) {
            self.best.offer(detail, &line);
            if is_about_the_npu(&line) {
                self.best_about_npu.offer(detail, &line);
            }
        }
        self.latest = Some(LatestError {
            text: text.to_owned(),
            first_line: message.number,
            last_line: message.number,
            trust,
        });
        has_phrase
    }

    /// If the line is the rest of the error above it, the two are read again as one.
    fn join(&mut self, above: LatestError, message: &Message, facts: &mut Facts) {
        let is_next = message.number == above.last_line + 1;
        if !is_next || above.text.len() > MAX_JOINED_BYTES {
            return;
        }
        if message.is_foreign() && above.trust != Trust::Foreign {
            return;
        }
        if form::continues(&above.text, message) {
            let joined = Message {
                text: &format!("{} {}", above.text, message.text),
                number: above.first_line,
                ..Message::default()
            };
            self.read_error(&joined, above.trust, facts);
            if let Some(latest) = &mut self.latest {
                latest.last_line = message.number;
            }
        }
    }

    fn read_missing_library(&mut self, message: &Message) {
        if contains_any(message.text, &LIBRARY_NOT_LOADED) && is_about_the_npu(message) {
            self.best_about_npu.offer(Detail::Status, message);
        }
    }
}

/// Healthy runs print it too.
pub fn is_harmless(text: &str) -> bool {
    let details = search::phrases(text).map(|found| found.phrase.detail);
    details.max() == Some(Detail::Harmless)
}

/// `[compiled_model.cc:12] Failed to …`, copied without the columns before it.
fn has_lost_its_level(message: &Message) -> bool {
    message.level.is_none() && message.source.is_some() && message.text.starts_with("Failed to ")
}

fn is_from_the_runtime(message: &Message) -> bool {
    !message.is_foreign()
        && (is_about_the_runtime(message.text) || message.source.is_some_and(is_about_the_runtime))
}

fn is_about_the_npu(line: &Message) -> bool {
    let names_npu = |text| search::runtime_names(text).any(|it| it == Some(Accelerator::Npu));
    let says_npu_failed = |found: search::Found| {
        let notes = found.phrase.notes;
        notes.contains(&Note::NpuCompileFailed)
            || notes.contains(&Note::Unavailable(Accelerator::Npu))
    };
    names_npu(line.text)
        || line.source.is_some_and(names_npu)
        || search::phrases(line.text).any(says_npu_failed)
}
