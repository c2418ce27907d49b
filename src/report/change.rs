//! What `compare` found, in the words and colours of the pages.

use super::wording::shortened;
use crate::compare::{CellComparison, Change, Comparison, Conclusion, FindingKind, LEAST_CHANGE};
use crate::result::CellResult;

/// Whether a change is known to be for the worse or the better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Worse,
    Better,
    Neutral,
}

/// A result in a cell's history, and how it compares with the one before it.
pub struct Transition<'a> {
    pub result: &'a CellResult,
    pub previous: &'a CellResult,
    pub comparison: CellComparison,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Worse => "worse",
            Self::Better => "better",
            Self::Neutral => "neutral",
        }
    }

    pub fn of_change(change: Change) -> Self {
        match change {
            Change::Slower => Self::Worse,
            Change::Faster => Self::Better,
            _ => Self::Neutral,
        }
    }

    pub fn of(cell: &CellComparison) -> Self {
        match (&cell.findings[..], cell.improvement) {
            ([_, ..], _) => Self::Worse,
            ([], Some(_)) => Self::Better,
            ([], None) => Self::of_change(cell.verdict),
        }
    }

    pub fn of_whole(comparison: &Comparison) -> Self {
        match comparison.conclusion() {
            Conclusion::GateFails(_) => Self::Worse,
            Conclusion::NoRegression { is_faster, .. } if is_faster => Self::Better,
            _ => Self::Neutral,
        }
    }
}

/// Each thing that became of a cell, in a word or two: `slower`, `lost delegation`.
pub fn outcomes(cell: &CellComparison) -> Vec<String> {
    let findings = cell.findings.iter().map(|finding| match finding.kind {
        FindingKind::Regression => Change::Slower.to_string(),
        kind => kind.label(),
    });
    let mut words: Vec<_> = findings.collect();
    words.dedup();
    if words.is_empty() {
        let shows_speed = cell.improvement.is_none() || cell.verdict == Change::Faster;
        words.extend(shows_speed.then(|| cell.verdict.to_string()));
        words.extend(cell.improvement.map(|better| better.to_string()));
    }
    words
}

/// The findings that the figures do not already show.
pub fn other_findings(cell: &CellComparison) -> impl Iterator<Item = String> {
    let findings = cell.findings.iter();
    let others = findings.filter(|finding| finding.kind != FindingKind::Regression);
    others.map(|finding| shortened(&finding.to_string(), 300))
}

impl Transition<'_> {
    pub fn tone(&self) -> Tone {
        Tone::of(&self.comparison)
    }

    /// Whether the overview should mention it.
    pub fn is_news(&self) -> bool {
        let mut figures = self.comparison.figures.iter();
        self.tone() != Tone::Neutral || figures.any(|figure| figure.change.abs() >= LEAST_CHANGE)
    }

    pub fn details(&self) -> Vec<String> {
        let mut details = Vec::from_iter(other_findings(&self.comparison));
        for figure in &self.comparison.figures {
            let basis = match (figure.base.samples, figure.new.samples) {
                (1, 1) => ", between single figures",
                _ => "",
            };
            let label = figure.metric.label();
            let change = figure.show_change();
            details.push(format!("{label} {change}{basis}"));
        }
        if self.comparison.verdict == Change::Slower {
            details.extend_from_slice(&self.comparison.notes);
        }
        if let (Some(before), Some(now)) = (&self.previous.model.sha256, &self.result.model.sha256)
            && before != now
        {
            details.push("the model file changed".to_owned());
        }
        details
    }
}
