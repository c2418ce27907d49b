//! Reads a whole log: one live process, or whatever a user has kept.

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;

use super::boundary::Passed;
use super::ending::{Death, Tombstone};
use super::lines::{Lines, MAX_LINE_BYTES};
use super::message::Message;
use super::process::{MAX_DISTINCT_LINES, MAX_LISTS, Process};
use super::{Facts, Step, delegation};
use crate::record::Exit;

/// Logcat's processes interleave. Past this many, the oldest is taken to be over.
const MAX_OPEN: usize = 256;
const MAX_STRANGERS: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("this is a model, not a log; `bench inspect` shows it and `bench run` measures it")]
    IsAModel,
    #[error("line {0} is longer than {limit} MiB, so this is no log", limit = MAX_LINE_BYTES >> 20)]
    LineTooLong(u64),
    #[error(
        "by line {0} one process has over {MAX_DISTINCT_LINES} distinct placement lines or \
         {MAX_LISTS} lists of refusals; split the log into one file a run"
    )]
    TooManyDistinctLines(u64),
    #[error(
        "nothing recognisable. Looked for: `Replacing … node(s) with delegate` and GPU refusal \
         lines; the results and errors of litert_lm_main, litert_lm_advanced_main, litert-lm, \
         litert-benchmark, benchmark_model, run_model and label_image; logcat crashes and \
         low-memory kills; ONNX Runtime's node placements"
    )]
    NothingRecognised,
}

/// The log of one process that we launched. What is past a limit is left out.
pub fn read_launch(input: impl Read) -> Result<Facts, LogError> {
    let mut lines = Lines::new(input);
    let mut process = Process::default();
    loop {
        match lines.next() {
            Ok(Some((number, line))) => {
                if for_messages(number, line, |message| process.read(message)).is_err() {
                    break;
                }
            }
            Ok(None) => break,
            Err(LogError::LineTooLong(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(Facts {
        live: true,
        ..process.finish()
    })
}

/// The `evidence` of a published run, as the log of one process.
pub fn read_evidence(lines: &[String]) -> Facts {
    let mut process = Process::default();
    for (number, line) in (1..).zip(lines.iter().flat_map(|entry| entry.lines())) {
        let folded = line
            .strip_suffix(" such lines]")
            .and_then(|line| line.rsplit_once(" ["));
        let folded = folded
            .and_then(|(line, count)| Some((line, count.parse::<u32>().ok()?.checked_sub(1)?)));
        let (line, repeats) = folded.unwrap_or((line, 0));
        if process
            .read(&Message {
                repeats,
                ..Message::of(number, line)
            })
            .is_err()
        {
            break;
        }
    }
    process.finish()
}

/// Adds what logcat says about the death of process `pid`, and nothing else.
pub fn read_logcat(logcat: &[u8], pid: u32, facts: &mut Facts) {
    let mut lines = Lines::new(logcat);
    while let Ok(Some((number, line))) = lines.next() {
        let message = Message::of(number, line);
        // The process's own lines may quote a model's reply; only its C library tells of a crash.
        let is_believed = message.pid != Some(pid) || message.tag == Some("libc");
        if let Some(death) = Death::of(&message).filter(|death| is_believed && death.pid == pid) {
            death.befall(facts);
        }
    }
}

/// The processes of a log, each as soon as it is over, so that memory does not grow with the file.
pub fn read_log<R: Read>(input: R) -> impl Iterator<Item = Result<Facts, LogError>> {
    let mut lines = Lines::new(input);
    let mut log = Log::default();
    let mut ended = false;
    std::iter::from_fn(move || {
        while log.done.is_empty() && !ended {
            let outcome = lines.next().and_then(|line| match line {
                Some((number, line)) => for_messages(number, line, |message| log.read(message)),
                None => {
                    ended = true;
                    log.end()
                }
            });
            if let Err(error) = outcome {
                ended = true;
                return Some(Err(error));
            }
        }
        log.done.pop_front().map(Ok)
    })
}

fn for_messages(
    number: u64,
    line: &str,
    mut read: impl FnMut(&Message) -> Result<(), LogError>,
) -> Result<(), LogError> {
    let mut message = Message::of(number, line);
    loop {
        let glued = message.split_glued();
        read(&message)?;
        match glued {
            Some(next) => message = next,
            None => return Ok(()),
        }
    }
}

#[derive(Default)]
struct Log {
    /// By logcat's pid; `None` holds the lines without one.
    open: BTreeMap<Option<u32>, Box<(Process, Passed)>>,
    /// The process of the latest line, to which the unprefixed rest of a block belongs.
    latest: Option<u32>,
    done: VecDeque<Facts>,
    found_any: bool,
    /// Deaths of processes that logged no run.
    strangers: Vec<Death>,
    tombstone: Tombstone,
}

impl Log {
    fn read(&mut self, message: &Message) -> Result<(), LogError> {
        if let Some(death) = Death::of(message).or_else(|| self.tombstone.read(message)) {
            self.bury(death);
            return Ok(());
        }
        if message.tag.is_some() {
            if !self.open.contains_key(&message.pid) && !is_runtimes(message) {
                return Ok(());
            }
            self.latest = message.pid;
        }
        if self.open.len() >= MAX_OPEN && !self.open.contains_key(&self.latest) {
            self.close_oldest();
        }
        let (process, passed) = &mut **self.open.entry(self.latest).or_default();
        let over = passed
            .crosses(message, process)
            .then(|| std::mem::take(process));
        process.facts.pid = self.latest;
        process.read(message)?;
        if let Some(over) = over {
            self.close(over);
        }
        Ok(())
    }

    fn bury(&mut self, death: Death) {
        const RUNNERS: [&str; 4] = ["litert", "benchmark_model", "run_model", "bench-runner"];
        let name = death.name.as_deref().unwrap_or_default();
        let is_runner = RUNNERS.iter().any(|runner| name.contains(runner));
        let by_pid = self.open.contains_key(&Some(death.pid));
        match self
            .open
            .get_mut(&by_pid.then_some(death.pid))
            .filter(|_| by_pid || is_runner)
        {
            Some(open) if death.is_kill() && open.0.has_result() => {}
            Some(open) => {
                open.0.known = true;
                open.0.reach(death.line_number());
                death.befall(&mut open.0.facts);
            }
            // A crash is told twice: by the victim, then by its tombstone.
            None if self
                .strangers
                .last()
                .is_some_and(|last| last.pid == death.pid) => {}
            None if death.is_news() && self.strangers.len() < MAX_STRANGERS => {
                self.strangers.push(death)
            }
            None => {}
        }
    }

    fn close_oldest(&mut self) {
        let oldest = self
            .open
            .iter()
            .min_by_key(|(_, open)| open.0.facts.span.as_ref().map(|span| *span.start()));
        if let Some(open) = oldest
            .map(|(pid, _)| *pid)
            .and_then(|pid| self.open.remove(&pid))
        {
            self.close(open.0);
        }
    }

    fn close(&mut self, process: Process) {
        if process.known {
            let facts = process.finish();
            if is_about_a_run(&facts) {
                self.found_any = true;
                self.done.push_back(facts);
            }
        }
    }

    fn end(&mut self) -> Result<(), LogError> {
        while !self.open.is_empty() {
            self.close_oldest();
        }
        if !self.found_any {
            // With no run to match, the deaths themselves are what the user came about.
            self.done.extend(self.strangers.drain(..).map(|death| {
                let line = death.line_number();
                let mut facts = Facts {
                    span: Some(line..=line),
                    pid: Some(death.pid),
                    ..Facts::default()
                };
                death.befall(&mut facts);
                facts
            }));
        }
        if self.found_any || !self.done.is_empty() {
            Ok(())
        } else {
            Err(LogError::NothingRecognised)
        }
    }
}

/// Keeps the rest of a phone's chatter from opening processes.
fn is_runtimes(message: &Message) -> bool {
    let tag = message.tag.unwrap_or_default();
    let ours = ["tflite", "litert", "native", "benchmark", "onnxruntime"];
    ours.iter().any(|name| {
        tag.get(..name.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(name))
    }) || message.source.is_some()
        || message.pid.is_none()
        || message.text.starts_with("BenchmarkInfo:")
        || delegation::sentence(message.text).is_some()
}

/// Any program may print a traceback or run out of memory; that alone is no run of a model.
fn is_about_a_run(facts: &Facts) -> bool {
    let generic = matches!(facts.trouble.step, None | Some(Step::Unnamed));
    let runner_was_there =
        facts.program.is_some() || facts.runtime.is_some() || facts.loaded.is_some();
    !generic
        || runner_was_there
        || facts.attempted.is_some()
        || !facts.claims.is_empty()
        || !facts.coverage.is_empty()
        || (!facts.active.is_empty() && facts.trouble.telling.is_some())
        || matches!(facts.exit, Some(Exit::Signal(_)))
        || facts
            .trouble
            .out_of_memory
            .as_ref()
            .is_some_and(|line| line.text.contains("bad_alloc"))
}
