//! The state of a device, as its sensors show it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    /// Android is awake, with its screen on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub awake: Option<bool>,
    /// On this computer: the share of its CPUs, from 0 to 1, that other programs used during the
    /// launch before this reading.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_programs_load: Option<f64>,
}

impl Health {
    /// A cable keeps a phone's processor running. Without one only the screen does, since adb holds
    /// no wake lock.
    pub(crate) fn may_sleep(&self) -> bool {
        self.awake == Some(false) && self.plugged == Some(false)
    }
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
