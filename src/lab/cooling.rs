//! When a device is fit to be timed, and waiting until it is.

use std::time::Duration;

use crate::plan::profile::Profile;
use crate::record::Health;
use crate::transport::Fault;

const POLL_EVERY: Duration = Duration::from_secs(2);
/// Below this, phones begin to save power.
const LEAST_BATTERY_PERCENT: u8 = 25;

/// Why the device is holding back its speed.
pub fn throttling(health: &Health, profile: &Profile) -> Option<String> {
    match (health.thermal_status, health.cpu_capped) {
        (Some(status @ 1..), _) => Some(format!("thermal status {status}")),
        // A desktop's cap is its owner's setting, such as turbo turned off, and never lifts.
        (_, Some(true)) if !profile.is_host() => Some("the CPU's frequency is capped".to_owned()),
        _ => None,
    }
}

/// Why no timed launch should begin. A missing sensor is no reason.
pub fn unfitness(health: &Health, profile: &Profile) -> Option<String> {
    let too_warm = |part: &str, reading: Option<f64>, limit: Option<f64>| {
        let (reading, limit) = reading
            .zip(limit)
            .filter(|(reading, limit)| reading > limit)?;
        Some(format!("{part} at {reading:.1} °C, above {limit} °C"))
    };
    let drained = health
        .battery_percent
        .filter(|&level| level < LEAST_BATTERY_PERCENT && !profile.is_host());
    throttling(health, profile)
        .or_else(|| too_warm("skin", health.skin_c, profile.cool_skin_c))
        .or_else(|| too_warm("CPU", health.cpu_c, profile.cool_cpu_c))
        .or_else(|| {
            drained.map(|level| format!("battery at {level}%, below {LEAST_BATTERY_PERCENT}%"))
        })
}

/// The device stayed unfit for the whole limit.
#[derive(Debug, thiserror::Error)]
#[error("still not fit to be timed after {} s: {reason}. Let it cool or charge, raise --cool-limit, or measure it as it is with --cool-limit 0", limit.as_secs())]
pub struct StaysHot {
    reason: String,
    limit: Duration,
}

/// The first fit reading; with no limit, the first reading and what is wrong with it.
/// `pause` gets the reason, the time left and the time to sleep.
pub fn wait(
    profile: &Profile,
    limit: Duration,
    mut read: impl FnMut() -> Result<Health, Fault>,
    mut pause: impl FnMut(&str, Duration, Duration) -> Result<(), Fault>,
) -> anyhow::Result<(Health, Option<String>)> {
    let mut left = limit;
    loop {
        let health = read()?;
        match unfitness(&health, profile) {
            Some(reason) if !left.is_zero() => {
                let nap = POLL_EVERY.min(left);
                pause(&reason, left, nap)?;
                left -= nap;
            }
            Some(reason) if !limit.is_zero() => return Err(StaysHot { reason, limit }.into()),
            reason => return Ok((health, reason)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Waits for a phone that starts at `skin_c` and cools a degree between readings.
    fn waited(mut skin_c: f64, limit_s: u64) -> (anyhow::Result<Option<String>>, u64) {
        let profile = Profile {
            cool_skin_c: Some(37.0),
            ..Profile::default()
        };
        let mut slept = Duration::ZERO;
        let read = || {
            skin_c -= 1.0;
            Ok(Health {
                skin_c: Some(skin_c + 1.0),
                ..Health::default()
            })
        };
        let pause = |_: &str, _, nap| {
            slept += nap;
            Ok(())
        };
        let outcome = wait(&profile, Duration::from_secs(limit_s), read, pause);
        (outcome.map(|(_, reason)| reason), slept.as_secs())
    }

    #[test]
    fn a_cool_phone_waits_for_nothing_and_a_warm_one_until_it_is_cool() {
        assert!(matches!(waited(30.0, 600), (Ok(None), 0)));
        assert!(matches!(waited(40.0, 600), (Ok(None), 6)));
    }

    #[test]
    fn the_limit_ends_the_wait_and_zero_skips_it() {
        let (outcome, slept) = waited(60.0, 5);
        assert!(
            outcome
                .unwrap_err()
                .to_string()
                .contains("after 5 s: skin at 57.0 °C, above 37 °C")
        );
        assert_eq!(slept, 5);
        assert!(matches!(waited(60.0, 0), (Ok(Some(_)), 0)));
    }

    #[test]
    fn each_sensor_can_hold_a_launch_back_and_a_missing_one_cannot() {
        let fine = Health::default();
        assert_eq!(unfitness(&fine, &Profile::default()), None);
        for health in [
            Health {
                thermal_status: Some(1),
                ..fine.clone()
            },
            Health {
                cpu_capped: Some(true),
                ..fine.clone()
            },
            Health {
                battery_percent: Some(24),
                ..fine.clone()
            },
        ] {
            assert!(
                unfitness(&health, &Profile::default()).is_some(),
                "{health:?}"
            );
        }
    }
}
