//! How a result differs from the one before it.

use super::entry::Entry;
use super::history::{Series, Step};

/// A result, and what changed with it.
pub struct Changed<'a> {
    pub entry: &'a Entry<'a>,
    pub previous: Option<&'a Entry<'a>>,
    pub tone: Tone,
    /// Whether the overview should mention it.
    pub is_news: bool,
    pub finding: String,
    pub detail: String,
}

/// Whether a change is known to be for the worse or the better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Worse,
    Better,
    Neutral,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Worse => "worse",
            Self::Better => "better",
            Self::Neutral => "neutral",
        }
    }
}

/// Each step of a series, judged against the steps before it.
pub fn judged<'a>(series: &Series<'a>) -> Vec<Changed<'a>> {
    let judge = |&Step { entry, previous }| Changed {
        entry,
        previous,
        tone: Tone::Neutral,
        is_news: previous.is_some_and(|previous: &Entry| previous.verdict != entry.verdict),
        finding: entry.verdict.to_string(),
        detail: String::new(),
    };
    series.steps.iter().map(judge).collect()
}
