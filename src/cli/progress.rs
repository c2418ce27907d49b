//! Progress on standard error: a live line for each device on a terminal, plain lines elsewhere.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::output::write_to_stderr;
use super::text::printable;
use crate::device::StageEvent;
use crate::lab::{Event, Listener};
use crate::record::display::bytes;

const WORKING: &str = "{spinner} {prefix:.bold}  {wide_msg}";
const MOVING: &str = "{spinner} {prefix:.bold}  {msg} {wide_bar} {bytes}/{total_bytes}";
/// Without a terminal, a wait for a cool device is reported this often.
const REMINDER_SECONDS: u64 = 30;
/// CI systems end a job that prints nothing, so a launch is reported after this much silence.
const MAX_SILENCE: Duration = Duration::from_secs(120);

/// Is called with the bytes received and the bytes expected.
pub type Meter<'a> = &'a mut dyn FnMut(u64, u64);

pub struct Progress {
    terminal: Option<MultiProgress>,
    lines: Mutex<HashMap<String, Line>>,
    is_verbose: bool,
    last_printed: Mutex<Instant>,
}

#[derive(Default)]
struct Line {
    bar: Option<ProgressBar>,
    /// What was last said, without the parts that keep changing.
    topic: String,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Progress {
    pub fn new() -> Self {
        let is_live = std::io::stderr().is_terminal() && std::env::var_os("CI").is_none();
        let terminal = is_live.then(MultiProgress::new);
        Self {
            terminal: terminal.filter(|bars| !bars.is_hidden()),
            lines: Mutex::default(),
            is_verbose: false,
            last_printed: Mutex::new(Instant::now()),
        }
    }

    /// Chooses whether each launch gets a line when there is no terminal.
    pub fn verbose(self, is_verbose: bool) -> Self {
        Self { is_verbose, ..self }
    }

    /// Prints a line that stays on the screen.
    pub fn say(&self, text: &str) {
        *lock(&self.last_printed) = Instant::now();
        match &self.terminal {
            // Progress that nobody reads is no reason to stop measuring.
            Some(bars) => {
                drop(bars.println(Vec::from_iter(text.lines().map(printable)).join("\n")))
            }
            None => write_to_stderr(text),
        }
    }

    /// Shows `fetch` at work on a line of its own.
    pub fn download<T>(&self, line: &str, what: &str, fetch: impl FnOnce(Meter) -> T) -> T {
        let fetched = fetch(&mut |received, expected| {
            let event = Event::Downloading {
                what,
                received,
                expected,
            };
            self.on_event(line, event);
        });
        self.on_event(line, Event::Done);
        fetched
    }

    /// The device's present state. Without a terminal, it is said once for each `topic`.
    fn show(&self, device: &str, topic: &str, text: &str, moved: Option<(u64, u64)>) {
        let mut lines = lock(&self.lines);
        let line = lines.entry(device.to_owned()).or_default();
        let is_new = std::mem::replace(&mut line.topic, topic.to_owned()) != topic;
        let Some(bars) = &self.terminal else {
            if is_new {
                self.say(&format!("{device}: {text}"));
            }
            return;
        };
        let bar = line.bar.get_or_insert_with(|| {
            let bar = bars.add(ProgressBar::no_length().with_prefix(device.to_owned()));
            bar.enable_steady_tick(Duration::from_millis(250));
            bar
        });
        let template = if moved.is_some() { MOVING } else { WORKING };
        if let Ok(style) = ProgressStyle::with_template(template) {
            bar.set_style(style);
        }
        let (done, total) = moved.unwrap_or_default();
        bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
        bar.set_message(printable(text));
    }
}

impl Listener for Progress {
    fn on_event(&self, device: &str, event: Event) {
        let state = |text: &str, moved| self.show(device, text, text, moved);
        let note = |text: String| self.say(&format!("{device}: {text}"));
        match event {
            Event::Queued => state("waiting for another bench to release the device", None),
            Event::Downloading {
                what,
                received,
                expected,
            } => state(&format!("downloading {what}"), Some((received, expected))),
            Event::BuildingRunner { step } => {
                let topic = "building the runner, which is needed only once";
                self.show(device, topic, &format!("{topic}: {step}"), None);
            }
            Event::Disturbed { reason } => self.say(&format!("{reason}; its result is dropped")),
            Event::Staging(StageEvent::Pushing { name, sent, total }) => {
                state(&format!("pushing {name}"), Some((sent, total)))
            }
            Event::Staging(StageEvent::Pushed { name, bytes: size }) => {
                note(format!("pushed {name} ({})", bytes(size)))
            }
            Event::Staging(StageEvent::Damaged { name }) => {
                note(format!("its copy of {name} has changed, and is replaced"))
            }
            Event::Cooling { reason, left } => {
                let topic = format!("cooling {}", left.as_secs().div_ceil(REMINDER_SECONDS));
                let waiting = "waiting for the device to cool or charge";
                let text = format!("{waiting}: {reason}; {} s left", left.as_secs());
                self.show(device, &topic, &text, None);
            }
            Event::Launching { cell, step } => {
                let is_overdue = lock(&self.last_printed).elapsed() > MAX_SILENCE;
                if self.terminal.is_some() || self.is_verbose || is_overdue {
                    state(&format!("{}: {step}", cell.label()), None);
                }
            }
            Event::Note { cell, text } => note(format!("{}: {text}", cell.label())),
            Event::Lost { reason, limit } => {
                let wait = format!("waiting up to {} s for it to come back", limit.as_secs());
                self.say(&format!("{reason}; {wait}"));
                if self.terminal.is_some() {
                    state("waiting for it to come back", None);
                }
            }
            Event::Measured { .. } if self.terminal.is_some() => {}
            Event::Measured { cell, measurement } => {
                let mut text = format!("{}: {}", cell.label(), measurement.verdict());
                if let Some((metric, estimate)) = measurement.headline() {
                    text += &format!(", {}", estimate.show(metric));
                }
                text.extend((measurement.disclaimers().iter()).map(|words| format!(" [{words}]")));
                note(text);
            }
            Event::Done => {
                if let Some(bar) = lock(&self.lines).remove(device).and_then(|line| line.bar) {
                    bar.finish_and_clear();
                }
            }
        }
    }
}
