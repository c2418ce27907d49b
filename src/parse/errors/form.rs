//! What the form of a line shows, whatever its words.

use crate::parse::message::{Level, Message, contains_any};
use crate::parse::prefix::{past_unknown_prefix, source_of};
use crate::parse::{Facts, RunnerStep};

use super::search;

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

/// Where wrappers put a whole trace on the line of the error.
const TRACE_STARTS: [&str; 3] = [
    "=== Source Location Trace",
    "[type.googleapis.com/",
    ", Stacktrace: [",
];

/// `INTERNAL`, and the like.
pub fn is_status_code(word: &str) -> bool {
    (STATUSES.iter()).any(|status| status.strip_suffix(": ") == Some(word))
}

pub fn starts_with_status(message: &Message) -> bool {
    message.starts_with_any(&STATUSES)
}

/// A status with a message, not just the place where it was raised or a heading for what follows.
pub fn carries_status(text: &str) -> bool {
    let message = STATUSES.iter().find_map(|status| text.split_once(status));
    message.is_some_and(|(_, message)| !message.starts_with("ERROR: [") && !message.ends_with(':'))
}

/// `folder/file.cc:12`, or the heading above such lines.
pub fn is_part_of_a_trace(text: &str) -> bool {
    let is_place = text.ends_with(|last: char| last.is_ascii_digit()) && !text.contains(' ');
    is_place || text.starts_with("=== Source Location Trace")
}

/// `… ERROR: [folder/file.cc:12]`
pub fn ends_in_a_place(text: &str) -> bool {
    text.strip_suffix(']').and_then(source_of).is_some()
}

/// `Failed to apply GPU delegate.`
pub fn is_delegate_failure(text: &str) -> bool {
    text.starts_with("Failed to apply ") && text.ends_with(" delegate.")
}

/// Not a frame of a trace, a rule or a stray bracket.
pub fn is_prose(text: &str) -> bool {
    text.contains(' ')
        && !text.starts_with(['=', '@', '*', '#'])
        && !text.starts_with("Stack trace")
}

/// The step that has failed, for the failures that no phrase can describe.
pub fn failed_step(message: &Message, facts: &Facts) -> Option<RunnerStep> {
    let text = message.text;
    if is_delegate_failure(text) {
        return Some(RunnerStep::Compile);
    }
    // This program's one error line is the status with which it exits, in any words.
    if message.source == Some("run_model.cc") && message.level == Some(Level::Error) {
        return Some(if facts.has_timings() {
            RunnerStep::Invoke
        } else {
            RunnerStep::Unnamed
        });
    }
    let is_labelled = message.starts_with_any(&["Error: ", "Message: ", "Status Code: "]);
    if is_labelled && (contains_any(text, &STATUSES) || text.contains(" Message: ERROR: [")) {
        return Some(RunnerStep::Unnamed);
    }
    None
}

/// Whether `next` is the rest of the error `start`, which was wrapped or has several lines.
pub fn continues(start: &str, next: &Message) -> bool {
    let text = next.text;
    if next.starts_record || next.source.is_some() || next.is_cause {
        return false;
    }
    if start.ends_with([':', ',']) {
        return is_prose(text);
    }
    let first_word = text.split(' ').next().unwrap_or_default();
    let first_word = first_word.trim_end_matches([',', '.']);
    let is_mid_sentence = !start.ends_with(['.', '!', ']', ')'])
        && first_word.bytes().all(|byte| byte.is_ascii_lowercase());
    is_mid_sentence && search::phrases(text).next().is_none()
}

/// An error line without a prefix of an unknown form, and without the trace at its end.
pub fn without_wrapping(text: &str) -> &str {
    let starts = TRACE_STARTS.iter().filter_map(|start| text.find(start));
    let text = match starts.min() {
        Some(end @ 1..) => text[..end].trim_end().trim_end_matches("\\n").trim_end(),
        _ => text,
    };
    match past_unknown_prefix(text) {
        Some((prefix, rest)) if search::phrases(prefix).next().is_none() => rest.text,
        _ => text,
    }
}
