//! What a comparison says: the JSON of `bench compare`, and the words for it.

use std::fmt::{self, Display, Formatter};

use schemars::JsonSchema;
use serde::Serialize;

use crate::catalogue::Date;
use crate::record::display::counted;
use crate::record::{Accelerator, Estimate, Metric, OutputCheck, Verdict};
use crate::result::{CellResult, Difference, grouped};

/// Two sets of results, cell by cell.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Comparison {
    pub cells: Vec<CellComparison>,
}

/// One model on one device and accelerator, before and after.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CellComparison {
    pub model_id: String,
    pub device: String,
    pub accelerator: Accelerator,
    /// The accelerator as the record names it, such as `gpu_mldrift`.
    pub backend: String,
    /// The conditions, in words.
    pub conditions: Vec<String>,
    pub disclaimers: Vec<&'static str>,
    pub base: Option<ComparedResult>,
    pub new: Option<ComparedResult>,
    pub verdict: Change,
    /// Each of these fails the gate.
    pub findings: Vec<Finding>,
    pub improvement: Option<Improvement>,
    /// Why the new side's output is unsettled. It does not fail the gate.
    pub doubt: Option<String>,
    /// Why the cell was refused.
    pub differences: Vec<Difference>,
    pub figures: Vec<FigureComparison>,
    pub notes: Vec<String>,
    /// Both sides are one and the same result, so nothing was compared.
    #[serde(skip)]
    pub is_same_result: bool,
}

/// One side of a cell.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ComparedResult {
    /// Empty for a published run whose measurement we do not have.
    pub measurement: String,
    /// The result's id, which a published run has too.
    pub id: String,
    pub model_id: String,
    pub runtime: String,
    pub runtime_version: String,
    pub date: Date,
    pub verdict: Verdict,
    pub output_check: OutputCheck,
}

/// One speed, before and after. Changes are shares of the base: 0.1 is a figure 10% greater.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FigureComparison {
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
    pub verdict: Change,
}

/// The exact test that was applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    /// The signs of the differences between launches that ran next to each other.
    Sign,
    /// Mann and Whitney's rank sum.
    RankSum,
}

/// What became of a speed or a cell. A cell takes the maximum of its speeds, in this order.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Change {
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
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub kind: FindingKind,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FindingKind {
    Regression,
    #[strum(to_string = "lost delegation")]
    LostDelegation,
    #[strum(to_string = "lost parity")]
    LostParity,
    #[strum(to_string = "new failure")]
    NewFailure,
    Vanished,
    /// The new side of `--against` breaks a budget, or its outputs are too far from the base's.
    #[strum(to_string = "broken limit")]
    BrokenLimit,
    /// The new side is significantly less accurate on the same labelled data.
    #[strum(to_string = "lost accuracy")]
    LostAccuracy,
}

/// A change for the better that needs no statistics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Improvement {
    #[strum(to_string = "runs now")]
    RunsNow,
    #[strum(to_string = "fully delegated now")]
    FullyDelegatedNow,
}

/// A whole comparison in one sentence, which its `Display` gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    /// This many cells have findings.
    GateFails(usize),
    Refused,
    SameResults,
    /// This many cells have a doubt.
    Unsettled(usize),
    /// This many cells improved in other ways, and no speed could be judged.
    OnlyImproved(usize),
    NothingJudged,
    NoRegression {
        is_faster: bool,
        not_judged: usize,
    },
}

impl Comparison {
    pub fn has_findings(&self) -> bool {
        self.cells.iter().any(|cell| !cell.findings.is_empty())
    }

    pub fn has_refusals(&self) -> bool {
        self.cells.iter().any(|it| it.verdict == Change::Refused)
    }

    pub fn conclusion(&self) -> Conclusion {
        let count =
            |test: fn(&CellComparison) -> bool| self.cells.iter().filter(|cell| test(cell)).count();
        let failing = count(|cell| !cell.findings.is_empty());
        if failing > 0 {
            return Conclusion::GateFails(failing);
        }
        if self.has_refusals() {
            return Conclusion::Refused;
        }
        if self.cells.iter().all(|cell| cell.is_same_result) {
            return Conclusion::SameResults;
        }
        let unsettled = count(|cell| cell.doubt.is_some());
        if unsettled > 0 {
            return Conclusion::Unsettled(unsettled);
        }
        let judged = count(|cell| {
            !cell.is_same_result && matches!(cell.verdict, Change::Same | Change::Faster)
        });
        let improved = count(|cell| cell.improvement.is_some());
        if judged == 0 && improved > 0 {
            return Conclusion::OnlyImproved(improved);
        }
        if judged == 0 {
            return Conclusion::NothingJudged;
        }
        Conclusion::NoRegression {
            is_faster: count(|cell| cell.verdict == Change::Faster) > 0,
            not_judged: self.cells.len() - judged,
        }
    }

    /// `5 cells: 1 slower, 4 same; 1 finding`
    pub fn summary(&self) -> String {
        let by_verdict = grouped(&self.cells, |cell| cell.verdict).into_iter().rev();
        let counts = by_verdict.map(|(verdict, cells)| format!("{} {verdict}", cells.len()));
        let counts = Vec::from_iter(counts).join(", ");
        let cells = counted(self.cells.len(), "cell");
        let findings = self.cells.iter().map(|cell| cell.findings.len()).sum();
        format!("{cells}: {counts}; {}", counted(findings, "finding"))
    }
}

impl CellComparison {
    /// `gemma on pixel-8a, gpu`, naming both models if they differ.
    pub fn title(&self) -> String {
        let title = format!("{} on {}, {}", self.model_id, self.device, self.backend);
        match &self.base {
            Some(base) if base.model_id != self.model_id => format!("{} → {title}", base.model_id),
            _ => title,
        }
    }
}

impl From<&CellResult> for ComparedResult {
    fn from(result: &CellResult) -> Self {
        let measurement = result.measurement().map(|it| it.id.clone());
        Self {
            measurement: measurement.unwrap_or_default(),
            id: result.id.clone(),
            model_id: result.model.id.clone(),
            runtime: result.setup.runtime.clone(),
            runtime_version: result.setup.version.clone(),
            date: result.date.clone(),
            verdict: result.verdict(),
            output_check: result.audit.output_check(),
        }
    }
}

impl FigureComparison {
    /// `+12.3% (+9.1% to +15.0%)`
    pub fn show_change(&self) -> String {
        let signed = |share: f64| format!("{:+.1}%", share * 100.0);
        let change = signed(self.change);
        match self.interval {
            Some((low, high)) => format!("{change} ({} to {})", signed(low), signed(high)),
            None => change,
        }
    }
}

impl Display for Finding {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.kind, self.detail)
    }
}

impl Display for Conclusion {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let words = match *self {
            Self::GateFails(cells) => format!("The gate fails on {}", counted(cells, "cell")),
            Self::Refused => "Some cells were measured under different conditions".into(),
            Self::SameResults => "Both sides are the same results, so nothing was compared".into(),
            Self::Unsettled(cells) => format!(
                "The gate passes, but the output of {} is unsettled",
                counted(cells, "cell")
            ),
            Self::OnlyImproved(cells) => format!(
                "{} improved, and no cell's speed could be judged",
                counted(cells, "cell")
            ),
            Self::NothingJudged => "No cell's speed could be judged".into(),
            Self::NoRegression {
                is_faster,
                not_judged,
            } => no_regression(is_faster, not_judged),
        };
        formatter.write_str(&words)
    }
}

fn no_regression(is_faster: bool, not_judged: usize) -> String {
    let words = if is_faster {
        "Faster, and no regression was found"
    } else {
        "No regression was found"
    };
    if not_judged == 0 {
        return words.to_owned();
    }
    let cells = counted(not_judged, "cell");
    format!("{words}, but the speed of {cells} could not be judged")
}
