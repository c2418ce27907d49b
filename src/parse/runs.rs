//! Sorts the lines of a saved log into runs: by process, and within a process by model.

use std::collections::{BTreeMap, VecDeque};

use super::boundary::Passed;
use super::ending::Death;
use super::message::{Level, Message, find_words};
use super::pasted::{EXCERPT_LINES, Excerpt};
use super::process::Process;
use super::{Facts, LogError, RunnerStep, delegation, errors, next_model, threadtime, tombstone};
use crate::record::{Exit, Metric};

/// Logcat's processes interleave. Past this many, the oldest is taken to be over.
const MAX_OPEN: usize = 256;
const MAX_TRACES: usize = 100;
const MAX_REMEMBERED: usize = 64;

#[derive(Default)]
struct OpenProcess {
    process: Process,
    passed: Passed,
}

/// What two runs share if one only repeats the other.
#[derive(PartialEq)]
enum Likeness {
    AverageLatency(f64),
    FirstClaims {
        pid: Option<u32>,
        lines: Vec<String>,
    },
}

impl Likeness {
    /// Also gives whether the run may be a repeat: a summary repeats the runs above it, and an app
    /// may load the same models many times.
    fn of(facts: &Facts) -> (Self, bool) {
        if let Some(average) = facts.figures.get(&Metric::LatencyAvgMs) {
            let is_summary = facts.stated.summary_row.is_some();
            return (Self::AverageLatency(*average), is_summary);
        }
        let first_claims = facts.claims.iter().take(4);
        let lines = Vec::from_iter(first_claims.map(|claim| claim.line.text.clone()));
        let has_outcome =
            facts.loaded.is_some() || facts.exit.is_some() || facts.errors.best_line.is_some();
        let is_app = facts.program.is_none() && !lines.is_empty();
        let pid = facts.pid;
        (Self::FirstClaims { pid, lines }, is_app && !has_outcome)
    }
}

#[derive(Default)]
pub struct Runs {
    /// By logcat's pid; `None` holds the lines without one.
    open: BTreeMap<Option<u32>, Box<OpenProcess>>,
    /// The process of the latest line, to which the unprefixed rest of a block belongs.
    latest: Option<u32>,
    /// The pid under which Android logs a crash report, and the process that the report is about.
    crash_report: Option<(u32, Option<u32>)>,
    pub done: VecDeque<Facts>,
    /// What the latest runs showed, to leave out those that only repeat it.
    recent: VecDeque<Likeness>,
    /// Deaths and stray lines of the runtime, which are shown only if the log holds no run.
    traces: Vec<Facts>,
}

impl Runs {
    /// Whether [`Self::read`] would ignore the line. Nearly all of a phone's log is such lines.
    #[inline]
    pub fn can_skip(&self, number: u64, line: &str) -> bool {
        threadtime::plain_message(number, line).is_some_and(|message| {
            !self.open.contains_key(&message.pid)
                && !may_open_a_run(&message)
                && Death::of(&message).is_none()
        })
    }

    pub fn read(&mut self, message: &Message) -> Result<(), LogError> {
        if let Some(death) = Death::of(message) {
            self.note_death(death);
            return Ok(());
        }
        if message.tag == Some("DEBUG") {
            self.latest = self.victim_of(message);
        } else if message.tag.is_some() {
            if !self.open.contains_key(&message.pid) && !may_open_a_run(message) {
                return Ok(());
            }
            self.latest = message.pid;
        }
        if self.open.len() >= MAX_OPEN && !self.open.contains_key(&self.latest) {
            self.close_oldest();
        }
        let OpenProcess { process, passed } = &mut **self.open.entry(self.latest).or_default();
        let over = if passed.crosses(message, process) {
            Some(std::mem::take(process))
        } else {
            next_model::begins(message, &process.facts).then(|| process.split_off_model())
        };
        process.facts.pid = self.latest;
        process.read(message)?;
        if let Some(over) = over {
            self.close(over);
        }
        Ok(())
    }

    /// The process that a line of a crash report is about.
    fn victim_of(&mut self, message: &Message) -> Option<u32> {
        let reporter = message.pid?;
        if let Some((pid, name)) = tombstone::victim(message) {
            self.crash_report = Some((reporter, self.open_as(pid, name).unwrap_or(Some(pid))));
        }
        let report = self.crash_report.filter(|(pid, _)| *pid == reporter);
        report.map_or(message.pid, |(_, victim)| victim)
    }

    /// The key of an open process. A runner's standard error has no pids, so its name must do.
    fn open_as(&self, pid: u32, name: &str) -> Option<Option<u32>> {
        const RUNNERS: [&str; 4] = ["litert", "benchmark_model", "run_model", "bench-runner"];
        let is_runner = RUNNERS.iter().any(|runner| name.contains(runner));
        let mut keys = [Some(pid)].into_iter().chain(is_runner.then_some(None));
        keys.find(|key| self.open.contains_key(key))
    }

    fn note_death(&mut self, death: Death) {
        let key = self.open_as(death.pid, death.name.as_deref().unwrap_or_default());
        match key.and_then(|key| self.open.get_mut(&key)) {
            Some(open) if death.is_kill() && open.process.has_result() => {}
            Some(open) => {
                open.process.known = true;
                open.process.reach(death.line_number());
                death.add_to(&mut open.process.facts);
            }
            // Android also ends idle apps, and names only those that crash or lack memory.
            None if death.name.is_none() => {}
            None => {
                let line = death.line_number();
                let mut facts = Facts {
                    span: Some(line..=line),
                    pid: Some(death.pid),
                    ..Facts::default()
                };
                death.add_to(&mut facts);
                self.keep_trace(facts);
            }
        }
    }

    /// A crash is told twice: by the victim, and then more fully by its report.
    fn keep_trace(&mut self, facts: Facts) {
        (self.traces).retain(|earlier| earlier.pid.is_none() || earlier.pid != facts.pid);
        if self.traces.len() < MAX_TRACES {
            self.traces.push(facts);
        }
    }

    fn close_oldest(&mut self) {
        let oldest = (self.open.iter()).min_by_key(|(_, open)| open.process.facts.first_line());
        let oldest = oldest.map(|(pid, _)| *pid);
        if let Some(open) = oldest.and_then(|pid| self.open.remove(&pid)) {
            self.close(open.process);
        }
    }

    fn close(&mut self, process: Process) {
        if !process.known && !process.facts.runtime_seen {
            return;
        }
        let facts = process.finish();
        if !is_a_run(&facts) {
            let died =
                facts.errors.crashed_in.is_some() || matches!(facts.exit, Some(Exit::Signal(_)));
            if died || facts.runtime_seen {
                self.keep_trace(facts);
            }
            return;
        }
        let (shown, may_repeat) = Likeness::of(&facts);
        if may_repeat && self.recent.contains(&shown) {
            return;
        }
        self.recent.truncate(MAX_REMEMBERED);
        self.recent.push_front(shown);
        self.done.push_back(facts);
    }

    pub fn end(&mut self, excerpt: &Excerpt) -> Result<(), LogError> {
        while !self.open.is_empty() {
            self.close_oldest();
        }
        let has_runs = !self.recent.is_empty();
        if has_runs {
            return Ok(());
        }
        let shows_runtime = self.traces.iter().any(|trace| trace.runtime_seen);
        if !shows_runtime && let Some(run) = excerpt.failed_run() {
            self.done.push_back(run);
            return Ok(());
        }
        if self.traces.is_empty() {
            return Err(LogError::NothingRecognised);
        }
        self.traces.sort_by_key(Facts::first_line);
        self.done.extend(self.traces.drain(..));
        Ok(())
    }
}

/// Keeps the rest of a phone's lines from opening processes.
#[inline]
fn may_open_a_run(message: &Message) -> bool {
    !message.is_foreign()
        || message.pid.is_none()
        || matches!(message.tag, Some("AndroidRuntime" | "System.err" | "DEBUG"))
        || message.after("BenchmarkInfo:").is_some()
        || delegation::sentence(message.text).is_some()
        || (message.level == Some(Level::Error) && is_an_apps_report(message))
}

/// Whether an app reports an error of the runtime under its own tag. Searching every error of a
/// long log for the runtime's names would be slow, so there only exceptions are searched.
fn is_an_apps_report(message: &Message) -> bool {
    let is_worth_a_search =
        message.number <= EXCERPT_LINES || find_words!(message.text, "Exception").is_some();
    is_worth_a_search && errors::is_about_the_runtime(message.text)
}

/// Any program may print a traceback or run out of memory; that alone is no run of a model.
fn is_a_run(facts: &Facts) -> bool {
    let errors = &facts.errors;
    let failed = errors.step.is_some() || matches!(facts.exit, Some(Exit::Signal(_)));
    errors.step.is_some_and(|step| step != RunnerStep::Unnamed)
        || (failed && facts.runtime_seen)
        || facts.program.is_some()
        || facts.runtime.is_some()
        || facts.loaded.is_some()
        || facts.attempted.is_some()
        || !facts.claims.is_empty()
        || !facts.coverage.is_empty()
        || (errors.out_of_memory.as_ref()).is_some_and(|line| line.text.contains("bad_alloc"))
}
