//! How much an error line says. The line that says most is the one that is quoted.

use super::form;
use super::phrase::Detail;
use super::search::{self, Found};

/// How far a line is believed to be an error of the runtime's.
#[derive(Clone, Copy, PartialEq)]
pub enum Trust {
    /// An app or a driver wrote it, so only the phrases that are not generic count.
    Foreign,
    /// Nothing marks it as an error, so only known phrases count.
    Unmarked,
    /// It is marked as an error, so it counts in any words.
    Error,
    /// It gives the cause of the error above it, or is a program's last word.
    Cause,
}

impl Trust {
    pub fn is_error(self) -> bool {
        matches!(self, Self::Error | Self::Cause)
    }

    /// The phrases in a line that count.
    pub fn phrases(self, text: &str) -> impl Iterator<Item = Found<'_>> {
        search::phrases(text).filter(move |found| self != Self::Foreign || !found.phrase.is_generic)
    }
}

/// `None` for a line that is no error.
pub fn detail_of(text: &str, trust: Trust) -> Option<Detail> {
    let mut of_phrases = None;
    let mut after_last_phrase = "";
    for found in trust.phrases(text) {
        of_phrases = of_phrases.max(Some(found.phrase.detail));
        after_last_phrase = found.after;
    }
    match of_phrases {
        Some(Detail::Harmless) => None,
        Some(detail) => Some(of_known_line(text, detail, after_last_phrase)),
        None if trust.is_error() && form::is_prose(text) => Some(of_unknown_line(text, trust)),
        None => None,
    }
}

/// The phrase's own detail, corrected by what else the line has or lacks.
fn of_known_line(text: &str, detail: Detail, after_phrase: &str) -> Detail {
    if form::carries_status(text) {
        return detail.max(Detail::Status);
    }
    let gives_only_a_place = detail != Detail::TheCause && form::ends_in_a_place(text);
    if gives_only_a_place || leaves_the_reason_out(text) {
        return Detail::OnlyThatItFailed;
    }
    // `Failed to apply delegate: and then some words`
    if after_phrase.strip_prefix(": ").is_some_and(form::is_prose) {
        return detail.max(Detail::SomeReason);
    }
    detail
}

fn of_unknown_line(text: &str, trust: Trust) -> Detail {
    if trust == Trust::Cause || form::carries_status(text) {
        Detail::Status
    } else if form::ends_in_a_place(text) || leaves_the_reason_out(text) {
        Detail::OnlyThatItFailed
    } else {
        Detail::SomeReason
    }
}

fn leaves_the_reason_out(text: &str) -> bool {
    text.ends_with(':') || form::is_delegate_failure(text)
}

/// Whether an error says why the run failed, rather than only that it did, or where.
pub fn names_a_cause(error: &str) -> bool {
    form::carries_status(error)
        || search::phrases(error).any(|found| found.phrase.detail >= Detail::SomeReason)
}

/// Whether an error has nothing after its heading but the places where it was raised.
pub fn gives_only_places(error: &str) -> bool {
    !names_a_cause(error) && (error.ends_with(':') || form::ends_in_a_place(error))
}
