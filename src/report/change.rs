//! What `compare` found, in the words and colours of the pages.

use crate::compare::{CellComparison, Change, Comparison, Conclusion, FindingKind, LEAST_CHANGE};
use crate::record::Verdict;
use crate::result::CellResult;

/// Whether a change is known to be for the worse or the better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Tone {
    Worse,
    /// The output is in doubt.
    Unsettled,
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
        self.into()
    }

    pub fn of_change(change: Change) -> Self {
        match change {
            Change::Slower => Self::Worse,
            Change::Faster => Self::Better,
            _ => Self::Neutral,
        }
    }

    pub fn of(cell: &CellComparison) -> Self {
        if !cell.findings.is_empty() {
            Self::Worse
        } else if cell.doubt.is_some() {
            Self::Unsettled
        } else if cell.improvement.is_some() {
            Self::Better
        } else {
            Self::of_change(cell.verdict)
        }
    }

    pub fn of_whole(comparison: &Comparison) -> Self {
        match comparison.conclusion() {
            Conclusion::GateFails(_) => Self::Worse,
            Conclusion::OnlyImproved(_) => Self::Better,
            Conclusion::Unsettled(_) => Self::Unsettled,
            Conclusion::NoRegression { is_faster, .. } if is_faster => Self::Better,
            _ => Self::Neutral,
        }
    }
}

/// Each thing that became of a cell, in a word or two: `slower`, `lost delegation`.
pub fn outcomes(cell: &CellComparison) -> Vec<String> {
    let findings = cell.findings.iter().map(|finding| match finding.kind {
        FindingKind::Regression => Change::Slower.to_string(),
        kind => kind.to_string(),
    });
    let mut words: Vec<_> = findings.collect();
    words.dedup();
    if words.is_empty() {
        let shows_speed = cell.improvement.is_none() || cell.verdict == Change::Faster;
        words.extend(shows_speed.then(|| cell.verdict.to_string()));
        let was_wrong = cell
            .base
            .iter()
            .any(|it| it.verdict == Verdict::WrongOutput);
        match cell.improvement {
            Some(_) if was_wrong => words.push("no longer wrong".to_owned()),
            Some(better) => words.push(better.to_string()),
            None => {}
        }
    }
    if cell.doubt.is_some() {
        words.push("output unsettled".to_owned());
    }
    words
}

/// The findings that the figures do not already show, and then any doubt.
pub fn other_findings(cell: &CellComparison) -> impl Iterator<Item = String> {
    let findings = cell.findings.iter();
    let others = findings.filter(|finding| finding.kind != FindingKind::Regression);
    others.map(ToString::to_string).chain(cell.doubt.clone())
}

impl Transition<'_> {
    pub fn tone(&self) -> Tone {
        Tone::of(&self.comparison)
    }

    /// Whether the overview should mention it.
    pub fn is_news(&self) -> bool {
        let has_changed = match self.tone() {
            Tone::Worse | Tone::Better => true,
            Tone::Unsettled => !self.previous.is_unsettled(),
            Tone::Neutral => false,
        };
        let mut figures = self.comparison.figures.iter();
        has_changed || figures.any(|figure| figure.change.abs() >= LEAST_CHANGE)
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
