//! One measured cell: the source of truth from which everything published is derived.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{
    Audit, Conditions, DeviceInfo, EngineInfo, Estimate, Metric, ModelInfo, Sample, Sustained,
    Verdict,
};

/// The newest measurement format that this release reads, and the one it writes.
pub const FORMAT_VERSION: u32 = 1;

/// A model on one device and accelerator under one set of conditions, with all its samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Measurement {
    pub format_version: u32,
    /// Unique across hosts; also the name of the measurement's folder.
    pub id: String,
    /// Shared by the cells of one `bench run`. Their samples were taken in turn.
    #[serde(rename = "sitting")]
    pub run_id: Option<String>,
    /// `YYYY-MM-DD`, in UTC for a live run.
    pub date: String,
    /// RFC 3339 in UTC. An imported log has a date only.
    pub finished_at: Option<String>,
    /// When an imported log was first stored, which orders the logs of one date. The store sets it.
    pub imported_at: Option<String>,
    /// Replaces `finished_at` in the order of measurements. The store sets it if the clock has
    /// stepped back since an earlier measurement of the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ordered_at: Option<String>,
    pub origin: Origin,
    pub provenance: Provenance,
    pub model: ModelInfo,
    pub device: DeviceInfo,
    pub engine: EngineInfo,
    pub conditions: Conditions,
    /// In launch order, retaken ones included.
    pub samples: Vec<Sample>,
    /// Only with `--sustained`.
    pub sustained: Option<Sustained>,
    pub audit: Audit,
    /// The suite's reason, if it expects this cell to fail.
    pub expected_failure: Option<String>,
    /// One sentence for each of the suite's budgets that the cell broke.
    #[serde(default)]
    pub broken_budgets: Vec<String>,
    /// The command that repeats the measurement.
    pub command: Option<String>,
    /// Set for both sides of `--against`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pairing: Option<Pairing>,
    /// Tells which other models of its run could take this one's place. Older records have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interface: Option<Interface>,
}

/// What a model takes and gives. Models with the same interface are ranked together.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Interface {
    /// The number of values in each input and output, in rising order; null where the file leaves
    /// it open. Empty for a language model.
    pub port_sizes: Vec<Option<u64>>,
    /// The cell's place in its run's sweep over `--shape`, from 0.
    pub shape_number: usize,
}

/// A measurement's place in a comparison that one run made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pairing {
    pub side: Side,
    /// The same for the two measurements that are compared with each other, and for no others.
    pub pair: String,
    /// The device's place among those of the run, from 0. It tells apart phones that share a name.
    #[serde(default)]
    pub device_position: usize,
}

/// A side of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Side {
    Base,
    New,
}

/// How a measurement came to be.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Live,
    ImportedLog,
}

/// Whether the figures are real.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Provenance {
    Measured,
    /// Invented data.
    Example,
}

impl Measurement {
    /// A measurement that somebody else took. It has no id, samples or audit yet.
    pub(crate) fn imported(
        date: &str,
        model: ModelInfo,
        device: DeviceInfo,
        engine: EngineInfo,
        conditions: Conditions,
    ) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            id: String::new(),
            run_id: None,
            date: date.to_owned(),
            finished_at: None,
            imported_at: None,
            ordered_at: None,
            origin: Origin::ImportedLog,
            provenance: Provenance::Measured,
            model,
            device,
            engine,
            conditions,
            samples: Vec::new(),
            sustained: None,
            audit: Audit::default(),
            expected_failure: None,
            broken_budgets: Vec::new(),
            command: None,
            pairing: None,
            interface: None,
        }
    }

    /// Orders measurements from the earliest to the latest.
    pub fn moment(&self) -> (&str, Option<&str>, &str) {
        if let Some(time) = &self.ordered_at {
            return (time.split('T').next().unwrap_or(time), Some(time), &self.id);
        }
        let time = self.finished_at.as_deref().or(self.imported_at.as_deref());
        (&self.date, time, &self.id)
    }

    /// The values behind a published figure, in launch order. Empty when the cell may publish none.
    pub fn values(&self, metric: Metric) -> Vec<f64> {
        if !self.audit.runs {
            return Vec::new();
        }
        let kept = self.samples.iter().filter(|sample| !sample.discarded);
        kept.filter_map(|sample| sample.figures.get(&metric).copied())
            .collect()
    }

    /// The median of [`Self::values`], with its interval.
    pub fn estimate(&self, metric: Metric) -> Option<Estimate> {
        Estimate::of(&self.values(metric))
    }

    /// What `--sustained` showed, unless the cell may publish no speed.
    pub(crate) fn sustained_speed(&self) -> Option<&Sustained> {
        if !self.audit.runs {
            return None;
        }
        self.sustained.as_ref()
    }

    /// The measurement in one word.
    pub fn verdict(&self) -> Verdict {
        self.audit.verdict()
    }

    /// True when the cell should make a command exit with status 1.
    pub fn is_finding(&self) -> bool {
        let failed_unexpectedly = self.audit.is_failure() && self.expected_failure.is_none();
        failed_unexpectedly || !self.broken_budgets.is_empty()
    }
}
