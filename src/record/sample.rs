//! One process launch, and the state of the device around it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::distribution::{Binomial, DiscreteCDF};

use super::Metric;
use super::display::tidy;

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

/// A median, and an interval for it that assumes no distribution.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Estimate {
    pub median: f64,
    pub low: f64,
    pub high: f64,
    pub samples: usize,
    /// The chance that the interval covers the true median: at least 0.95 from six samples up.
    pub coverage: f64,
}

impl Estimate {
    /// The narrowest pair of order statistics that covers the median 95% of the time,
    /// or the whole range where there are too few values for that.
    pub fn of(values: &[f64]) -> Option<Self> {
        let count = values.len();
        let last = count.checked_sub(1)?;
        let mut sorted = values.to_vec();
        let median = median(&mut sorted);
        // The number of values below the true median is binomial.
        let below = Binomial::new(0.5, count as u64).ok()?;
        let tail = |trimmed: usize| below.cdf(trimmed as u64);
        let trimmed = (1..).take_while(|&trimmed| tail(trimmed) <= 0.025).count();
        Some(Self {
            median,
            low: sorted[trimmed],
            high: sorted[last - trimmed],
            samples: count,
            coverage: tidy(1.0 - 2.0 * tidy(tail(trimmed))),
        })
    }
}

/// Sorts its argument, which must not be empty.
pub(crate) fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_agree_with_the_sign_test_tables() {
        let ranks = |count: u32| Estimate::of(&(1..=count).map(f64::from).collect::<Vec<_>>());
        assert_eq!(ranks(0), None);
        for (count, low, high, coverage) in [
            (1, 1.0, 1.0, 0.0),
            (6, 1.0, 6.0, 0.96875),
            (10, 2.0, 9.0, 0.97852),
            (100, 40.0, 61.0, 0.9648),
        ] {
            let estimate = ranks(count).unwrap();
            assert_eq!((estimate.low, estimate.high), (low, high));
            assert_eq!(estimate.median, f64::from(count + 1) / 2.0);
            assert!((estimate.coverage - coverage).abs() < 1e-4, "{estimate:?}");
        }
    }
}
