//! One process launch, and the state of the device around it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Metric;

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

/// The device's sensors at one moment. A missing sensor is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Health {
    /// Android's scale: 0 is no throttling.
    pub thermal_status: Option<u8>,
    pub skin_c: Option<f64>,
    /// The hottest CPU sensor.
    pub cpu_c: Option<f64>,
    pub battery_c: Option<f64>,
    pub battery_percent: Option<u8>,
    /// On outside power.
    pub plugged: Option<bool>,
    pub voltage_mv: Option<u32>,
    /// The battery's charge counter.
    pub charge_uah: Option<u64>,
    /// Whether some core may not reach its full frequency.
    pub cpu_capped: Option<bool>,
    /// For each cluster of cores, the highest frequency allowed as a share of the hardware's maximum.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub cpu_caps: BTreeMap<String, f64>,
    /// A Raspberry Pi's firmware reports throttling, or too low a voltage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub firmware_throttled: Option<bool>,
}

/// One reading taken while a launch ran.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TracePoint {
    /// Since the launch began.
    pub seconds: f64,
    /// Resident memory, in MiB.
    pub rss_mb: Option<f64>,
    pub health: Health,
}

/// Speed and heat over minutes of unbroken work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sustained {
    /// Decoded tokens or inferences a second, as (seconds since the start, rate).
    pub rates: Vec<(f64, f64)>,
    pub trace: Vec<TracePoint>,
    /// When a sensor first showed throttling.
    pub seconds_until_throttled: Option<f64>,
    /// When the rate first stayed below 90% of its starting value, for whatever reason.
    pub seconds_until_slowed: Option<f64>,
    /// The final rate as a share of the first.
    pub remaining_share: Option<f64>,
    /// Millijoules for each decoded token or inference.
    pub energy_mj: Option<f64>,
    pub energy_unknown_because: Option<String>,
}
