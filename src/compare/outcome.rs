//! What a comparison says: the JSON of `bench compare`, and the words for it.

use serde::Serialize;

use super::Difference;
use crate::record::display::counted;
use crate::record::published::json_name;
use crate::record::{Accelerator, Estimate, Measurement, Metric, Verdict};

/// Two sets of measurements, cell by cell.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub cells: Vec<Cell>,
}

/// One model on one device and accelerator, before and after.
#[derive(Clone, Debug, Serialize)]
pub struct Cell {
    pub model_id: String,
    pub device: String,
    pub accelerator: Accelerator,
    /// The conditions, in words.
    pub conditions: Vec<String>,
    pub disclaimers: Vec<&'static str>,
    pub base: Option<Side>,
    pub new: Option<Side>,
    pub verdict: Outcome,
    /// Each of these fails the gate.
    pub findings: Vec<Finding>,
    /// Why the cell was refused.
    pub differences: Vec<Difference>,
    pub figures: Vec<Figure>,
    pub notes: Vec<String>,
}

/// One side of a cell.
#[derive(Clone, Debug, Serialize)]
pub struct Side {
    /// Empty for a published run whose measurement we do not have.
    pub measurement: String,
    pub model_id: String,
    pub runtime_version: String,
    pub date: String,
    pub verdict: Verdict,
}

/// One speed, before and after. Changes are shares of the base: 0.1 is a figure 10% greater.
#[derive(Clone, Debug, Serialize)]
pub struct Figure {
    pub metric: Metric,
    pub base: Estimate,
    pub new: Estimate,
    pub change: f64,
    /// The change's 95% interval, where there are samples enough for one.
    pub interval: Option<(f64, f64)>,
    pub test: Option<Test>,
    /// Two-sided.
    pub p: Option<f64>,
    /// `p` after Holm's correction for all the figures tested.
    pub p_holm: Option<f64>,
    /// The standard deviation of the cell's figure between earlier days, as a share.
    pub past_spread: Option<f64>,
    pub verdict: Outcome,
}

/// The exact test that was applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    /// The signs of the differences between launches that ran next to each other.
    Sign,
    /// Mann and Whitney's rank sum.
    RankSum,
}

/// What became of a speed or a cell. A cell takes the greatest among its speeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Same,
    Inconclusive,
    Faster,
    Slower,
    /// The conditions differ.
    Refused,
    Added,
    Vanished,
}

/// Something that fails the gate.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Regression,
    LostDelegation,
    LostParity,
    NewFailure,
    Vanished,
}

impl Comparison {
    pub fn has_findings(&self) -> bool {
        self.cells.iter().any(|cell| !cell.findings.is_empty())
    }

    pub fn has_refusals(&self) -> bool {
        self.cells
            .iter()
            .any(|cell| cell.verdict == Outcome::Refused)
    }

    /// `5 cells: 1 slower, 4 same; 1 finding`
    pub fn summary(&self) -> String {
        let mut verdicts: Vec<_> = self.cells.iter().map(|cell| cell.verdict).collect();
        verdicts.sort_by(|a, b| b.cmp(a));
        let counts: Vec<_> = verdicts
            .chunk_by(PartialEq::eq)
            .map(|run| format!("{} {}", run.len(), run[0]))
            .collect();
        let findings = self.cells.iter().map(|cell| cell.findings.len()).sum();
        format!(
            "{}: {}; {}",
            counted(verdicts.len(), "cell"),
            counts.join(", "),
            counted(findings, "finding")
        )
    }
}

impl Cell {
    /// `gemma on pixel-8a, gpu`, naming both models if they differ.
    pub fn title(&self) -> String {
        let base = self
            .base
            .as_ref()
            .filter(|base| base.model_id != self.model_id);
        let base = base.map_or(String::new(), |base| format!("{} → ", base.model_id));
        format!(
            "{base}{} on {}, {}",
            self.model_id, self.device, self.accelerator
        )
    }
}

impl From<&Measurement> for Side {
    fn from(measurement: &Measurement) -> Self {
        Self {
            measurement: measurement.id.clone(),
            model_id: measurement.model.id.clone(),
            runtime_version: measurement.engine.runtime_version.clone(),
            date: measurement.date.clone(),
            verdict: measurement.verdict(),
        }
    }
}

impl Figure {
    /// `+12.3% (+9.1% to +15.0%)`
    pub fn show_change(&self) -> String {
        let signed = |share: f64| format!("{:+.1}%", share * 100.0);
        match self.interval {
            Some((low, high)) => format!(
                "{} ({} to {})",
                signed(self.change),
                signed(low),
                signed(high)
            ),
            None => signed(self.change),
        }
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&json_name(self))
    }
}

impl FindingKind {
    /// `lost delegation`
    pub fn label(self) -> String {
        json_name(self).replace('_', " ")
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}: {}", self.kind.label(), self.detail)
    }
}
