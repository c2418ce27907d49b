//! How a result differs from the one before it.

use std::collections::BTreeMap;

use super::chart::shortened;
use super::entry::Entry;
use super::history::{Series, Step};
use crate::compare::{self, CellComparison as Cell, Change as Outcome, FindingKind, LEAST_CHANGE};
use crate::record::Verdict;
use crate::result::CellResult;

/// A result, and what changed with it.
pub struct Changed<'a> {
    pub entry: &'a Entry<'a>,
    pub previous: Option<&'a Entry<'a>>,
    pub tone: Tone,
    /// Whether the overview should mention it.
    pub is_news: bool,
    pub finding: String,
    pub details: Vec<String>,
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

    /// The tone of a compared cell, and its outcome in a word or two.
    pub fn of(cell: &Cell) -> (Self, String) {
        match (
            cell.findings.first().map(|finding| finding.kind),
            cell.verdict,
        ) {
            (Some(FindingKind::Regression), outcome) => (Self::Worse, outcome.to_string()),
            (Some(kind), _) => (Self::Worse, kind.label()),
            (None, outcome @ Outcome::Faster) => (Self::Better, outcome.to_string()),
            (None, outcome) => (Self::Neutral, outcome.to_string()),
        }
    }
}

/// Each step of each series, judged against the steps before it.
pub fn judged<'a>(all: &[Series<'a>]) -> Vec<Vec<Changed<'a>>> {
    let mut cells = compared(all);
    let mut judge = |&Step { entry, previous }: &Step<'a>| {
        let mut changed = Changed {
            entry,
            previous,
            tone: Tone::Neutral,
            is_news: false,
            finding: "no change".into(),
            details: Vec::new(),
        };
        if let Some(previous) = previous {
            match cells.remove(&*entry.page) {
                Some(cell) => changed.note_comparison(&cell),
                None => changed.note_single_figures(previous),
            }
            changed.note_verdicts(previous);
        }
        changed
    };
    all.iter()
        .map(|series| series.steps.iter().map(&mut judge).collect())
        .collect()
}

/// The steps between two measurements, by the later one's page. The steps of one `bench run`
/// are judged together, so that a large suite raises no more false alarms than a small one.
fn compared<'a>(all: &[Series<'a>]) -> BTreeMap<&'a str, Cell> {
    let steps = || {
        all.iter().map(|series| {
            series
                .steps
                .iter()
                .filter_map(|step| Some((&*step.entry.page, step.entry.measurement?)))
        })
    };
    let results = Vec::from_iter(
        steps().map(|steps| Vec::from_iter(steps.map(|(_, it)| CellResult::from(it.clone())))),
    );
    let series = Vec::from_iter(
        results
            .iter()
            .filter(|it| !it.is_empty())
            .map(Vec::from_iter),
    );
    let cells = compare::history(&series).into_iter().flatten();
    steps()
        .flatten()
        .zip(cells)
        .filter_map(|((page, _), cell)| Some((page, cell?)))
        .collect()
}

impl Changed<'_> {
    fn note_comparison(&mut self, cell: &Cell) {
        if !cell.findings.is_empty() || !cell.figures.is_empty() {
            (self.tone, self.finding) = Tone::of(cell);
        }
        let others = cell
            .findings
            .iter()
            .filter(|finding| finding.kind != FindingKind::Regression);
        self.details
            .extend(others.map(|finding| shortened(&finding.detail, 200)));
        let figures = cell.figures.iter();
        self.details.extend(
            figures.map(|figure| format!("{} {}", figure.metric.label(), figure.show_change())),
        );
        let moved = cell
            .figures
            .iter()
            .any(|figure| figure.change.abs() >= LEAST_CHANGE);
        self.is_news = self.tone != Tone::Neutral || moved;
        if cell.verdict == Outcome::Slower {
            self.details.extend(
                cell.notes
                    .iter()
                    .map(|note| note.split(';').take(1).collect()),
            );
        }
    }

    fn note_single_figures(&mut self, previous: &Entry) {
        let Some(now) = self.entry.headline() else {
            return;
        };
        let Some(before) = previous.sound(now.metric) else {
            return;
        };
        let change = now.estimate.median / before.median - 1.0;
        self.finding = "not tested".into();
        self.details.push(format!(
            "{} {:+.1}%, between single figures",
            now.metric.label(),
            change * 100.0
        ));
        self.is_news = change.abs() >= LEAST_CHANGE;
    }

    /// A changed verdict needs no statistics, and says more than a speed that did not regress.
    fn note_verdicts(&mut self, previous: &Entry) {
        if previous
            .sha256
            .zip(self.entry.sha256)
            .is_some_and(|(before, now)| before != now)
        {
            self.details.push("the model file changed".into());
        }
        let (before, now) = (previous.verdict, self.entry.verdict);
        let (tone, finding) = match (before, now) {
            _ if self.tone == Tone::Worse => return,
            _ if now.is_failure() && !before.is_failure() => (Tone::Worse, "new failure".into()),
            (Verdict::Full, Verdict::Partial) => (Tone::Worse, "lost delegation".into()),
            _ if before.is_failure() && now.works() => (Tone::Better, "runs now".into()),
            (Verdict::Partial, Verdict::Full) => (Tone::Better, "fully delegated now".into()),
            _ if now.is_failure() && now != before => (Tone::Neutral, format!("{now} now")),
            _ => return,
        };
        (self.tone, self.finding, self.is_news) = (tone, finding, true);
    }
}
