//! The last resort for a text in which no run was found: an error or a stack trace that someone
//! has pasted, with any prefix, wrapped or cut.

use super::errors::{self, is_about_the_runtime};
use super::message::{Level, Message, contains_any};
use super::prefix::past_unknown_prefix;
use super::{Facts, RunnerStep, ending, tombstone};

/// Only the start of a text is kept for this.
pub const EXCERPT_LINES: u64 = 2000;
const EXCERPT_BYTES: usize = 512 << 10;
/// An error belongs to a frame, or to a line that names the runtime, if it is at most this far away.
const NEARBY_LINES: usize = 40;

const ERROR_WORDS: [&str; 13] = [
    "Failed to ",
    "failed",
    "Error:",
    "error:",
    "Exception:",
    "Exception(",
    "Unable to ",
    "Could not ",
    "Cannot ",
    "Can't ",
    "kLiteRtStatusError",
    "_ERROR_",
    "<E> ",
];

#[derive(Default)]
pub struct Excerpt {
    lines: Vec<(u64, String)>,
    bytes: usize,
}

struct Line<'a> {
    message: Message<'a>,
    /// Its prefixes count too.
    names_runtime: bool,
}

impl Excerpt {
    #[inline]
    pub fn add(&mut self, number: u64, line: &str) {
        if number <= EXCERPT_LINES && self.bytes < EXCERPT_BYTES {
            self.bytes += line.len();
            self.lines.push((number, line.to_owned()));
        }
    }

    /// The failed run that the text tells of, if it has an error or a frame of a runtime.
    pub fn failed_run(&self) -> Option<Facts> {
        let lines = Vec::from_iter(
            self.lines
                .iter()
                .map(|(number, raw)| Line::of(*number, raw)),
        );
        let mut facts = Facts::default();
        let mut reader = errors::Reader::default();
        let frame = lines.iter().position(Line::is_runtime_frame);
        let is_short = lines.len() <= NEARBY_LINES;
        let names_runtime = lines.iter().any(|line| line.names_runtime);
        if frame.is_some() || (is_short && names_runtime) {
            for line in &lines[near(frame.unwrap_or(0), lines.len())] {
                tombstone::read(&line.message, &mut reader, &mut facts);
                ending::read(&line.message, &mut facts);
            }
        }

        let error = match find_error(&lines, frame) {
            Some(position) => Some((position, whole_error(&lines[position..]))),
            None if is_short => unwrapped(&lines).map(|text| (0, text)),
            None => None,
        };
        if error.is_none() && frame.is_none() && facts.signal().is_none() {
            return None;
        }
        if let Some((position, text)) = &error {
            let mut message = lines[*position].message;
            message.text = text;
            reader.read_last_words(&message, &mut facts);
        }
        reader.finish(false, &mut facts);
        if facts.errors.best_line.is_none() && !facts.errors.crashed {
            let shown = error.map(|(position, _)| position).or(frame);
            facts.errors.best_line = shown.map(|position| lines[position].message.evidence());
        }
        facts.errors.step.get_or_insert(RunnerStep::Unnamed);
        facts.runtime_seen = true;
        facts.span = Some(lines.first()?.message.number..=lines.last()?.message.number);
        Some(facts)
    }
}

impl<'a> Line<'a> {
    fn of(number: u64, raw: &'a str) -> Self {
        let mut message = Message::of(number, raw);
        if let Some((_, rest)) = past_unknown_prefix(message.text) {
            message = Message { number, ..rest };
        }
        Self {
            message,
            names_runtime: is_about_the_runtime(raw),
        }
    }

    fn is_runtime_frame(&self) -> bool {
        let text = self.message.text;
        let is_native = text.contains(" pc 0") || contains_any(text, &[" @ 0x", ".wasm:"]);
        let is_frame = is_native || errors::is_frame(text) || text.contains("(Native Method)");
        // `ERROR: [folder/file.cc:12]`, or the same place alone on its line.
        let is_place = (text.is_empty() && self.message.level == Some(Level::Error))
            || (!text.contains(' ') && text.contains(".cc:"));
        self.names_runtime && (is_frame || is_place)
    }

    fn is_error(&self) -> bool {
        let message = &self.message;
        let text = message.text;
        let is_source_code = text.ends_with([';', '{']);
        if text.is_empty() || is_source_code || errors::is_frame(text) || errors::is_harmless(text)
        {
            return false;
        }
        match message.level {
            Some(Level::Error) => true,
            // The runtime's own levels hold.
            Some(_) if message.starts_record => false,
            // Some frameworks log everything at this level, so the words must be clear.
            Some(Level::Info) if message.is_foreign() => {
                text.contains("Exception") || errors::carries_status(text)
            }
            _ => contains_any(text, &ERROR_WORDS) || errors::carries_status(text),
        }
    }
}

/// The position of the line to show.
fn find_error(lines: &[Line], frame: Option<usize>) -> Option<usize> {
    let is_own_error =
        |line: &Line| line.names_runtime && !line.is_runtime_frame() && line.is_error();
    if let Some(position) = lines.iter().position(is_own_error) {
        return Some(position);
    }
    if let Some(frame) = frame {
        // Java and JavaScript print the error before its frames, and Python after them.
        let is_exception = |position: &usize| {
            let text = lines[*position].message.text;
            contains_any(text, &ERROR_WORDS) && lines[*position].is_error()
        };
        let near = near(frame, lines.len());
        let before = (near.start..frame).rev();
        return before.chain(frame + 1..near.end).find(is_exception);
    }
    if lines.len() > NEARBY_LINES {
        return None;
    }
    // Whoever pastes a few lines with a status such as `INTERNAL: …` has them from a runtime.
    let names_runtime = lines.iter().any(|line| line.names_runtime);
    lines.iter().position(|line| {
        let is_ours = names_runtime || errors::carries_status(line.message.text);
        is_ours && line.is_error() && !line.message.is_foreign()
    })
}

/// The first line's error, with the lines that continue it.
fn whole_error(lines: &[Line]) -> String {
    let mut text = lines[0].message.text.to_owned();
    for line in lines[1..].iter().take(3) {
        if errors::is_frame(line.message.text) || !errors::continues(&text, &line.message) {
            break;
        }
        text = format!("{text} {}", line.message.text);
    }
    text
}

/// The whole text as one line, if a line break has cut a known error in two.
fn unwrapped(lines: &[Line]) -> Option<String> {
    let texts = Vec::from_iter(lines.iter().map(|line| line.message.text));
    if texts.iter().any(|text| errors::names_a_cause(text)) {
        return None;
    }
    // A terminal wraps in the middle of a word, and an editor between words.
    let mut joined = [texts.join(" "), texts.concat()].into_iter();
    joined.find(|text| errors::names_a_cause(text) && is_about_the_runtime(text))
}

fn near(position: usize, length: usize) -> std::ops::Range<usize> {
    position.saturating_sub(NEARBY_LINES)..length.min(position + NEARBY_LINES)
}
