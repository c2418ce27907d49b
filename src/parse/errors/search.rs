//! Finds the known phrases and the runtimes' names in a line.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::names::NAMES;
use super::phrase::Phrase;
use super::phrases::PHRASES;
use crate::record::Accelerator;

static PHRASE_SEARCH: LazyLock<AhoCorasick> =
    LazyLock::new(|| searcher(PHRASES.iter().map(|phrase| phrase.words), false));
static NAME_SEARCH: LazyLock<AhoCorasick> =
    LazyLock::new(|| searcher(NAMES.iter().map(|(name, _)| *name), true));

/// Does now what the reading of the first log would otherwise wait for.
pub fn prepare_searches() {
    LazyLock::force(&PHRASE_SEARCH);
    LazyLock::force(&NAME_SEARCH);
}

/// A known phrase in a line.
pub struct Found<'a> {
    pub phrase: &'static Phrase,
    /// The rest of the line.
    pub after: &'a str,
}

pub fn phrases(text: &str) -> impl Iterator<Item = Found<'_>> {
    PHRASE_SEARCH.find_iter(text).map(|found| Found {
        phrase: &PHRASES[found.pattern().as_usize()],
        after: &text[found.end()..],
    })
}

/// One item for each name of the runtime in a line: the accelerator that it points to, if any.
pub fn runtime_names(text: &str) -> impl Iterator<Item = Option<Accelerator>> {
    NAME_SEARCH.find_iter(text).map(|found| {
        let (_, accelerator) = NAMES[found.pattern().as_usize()];
        accelerator
    })
}

/// The first accelerator that a name in the line points to.
pub fn accelerator_named(text: &str) -> Option<Accelerator> {
    runtime_names(text).flatten().next()
}

/// Whether a line has one of the runtime's names, or a phrase that only the runtime prints.
pub fn is_about_the_runtime(text: &str) -> bool {
    runtime_names(text).next().is_some() || phrases(text).any(|found| !found.phrase.is_generic)
}

fn searcher(patterns: impl Iterator<Item = &'static str>, any_case: bool) -> AhoCorasick {
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        // A DFA would take longer to build than most logs take to read.
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .ascii_case_insensitive(any_case)
        .build(patterns)
        .expect("a few short patterns")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_row_is_hidden_by_an_earlier_one() {
        for phrase in PHRASES {
            let found = phrases(phrase.words).next().unwrap();
            assert_eq!(found.phrase.words, phrase.words);
        }
        for (name, accelerator) in NAMES {
            assert_eq!(runtime_names(name).next(), Some(*accelerator), "{name}");
        }
    }
}
