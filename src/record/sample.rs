//! One process launch, and the state of the device around it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Health, Metric, TracePoint};

/// One process launch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sample {
    /// Launches of one run with the same round ran next to each other.
    pub round: u32,
    pub figures: BTreeMap<Metric, f64>,
    /// Why the sample counts as throttled.
    pub throttled: Option<String>,
    /// True for a sample that was retaken; it is kept but counts for nothing.
    pub discarded: bool,
    /// Whether the latency stopped falling within the warm-up's budget.
    pub settled: Option<bool>,
    pub health_before: Option<Health>,
    pub health_after: Option<Health>,
    /// Readings taken while it ran.
    pub trace: Vec<TracePoint>,
    /// The raw log's file name, in the measurement's folder.
    pub log: Option<String>,
    pub exit: Option<Exit>,
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// We ended it at its deadline.
    TimedOut,
}
