//! When a device is fit to be timed, and waiting until it is.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::fault::Fault;
use crate::plan::profile::Profile;
use crate::record::{Accelerator, Health, Sample};

const POLL_EVERY: Duration = Duration::from_secs(2);
/// Below this, phones begin to save power.
const MIN_BATTERY_PERCENT: u8 = 25;
/// A frequency cap below this share of its baseline is throttling. Phones dip less under any load.
const THROTTLED_SHARE: f64 = 0.85;
/// A cap that heat caused lifts within a minute. One that a cool, idle phone keeps for this long
/// is the phone's own setting, and becomes the baseline.
const CAP_LIFTS_WITHIN: Duration = Duration::from_secs(120);

/// A little less than one of four cores, which is enough to hold up a runtime's four threads.
const BUSY_SHARE: f64 = 0.2;
const IGNORE_LOAD_SETTING: &str = "BENCH_IGNORE_LOAD";

/// Judges one device's readings. Many phones cap their CPUs even when cool, so a cap is compared
/// with the device's own baseline and not with the hardware's maximum.
pub struct HeatMonitor<'a> {
    profile: &'a Profile,
    /// For each cluster, the highest cap seen while the device was cool and idle.
    baseline: RefCell<BTreeMap<String, f64>>,
}

/// The device stayed unfit for the whole limit.
#[derive(Debug, thiserror::Error)]
#[error("still not ready for timing after {} s: {reason}. Let it cool or charge, raise --cool-limit, or measure it as it is with --cool-limit 0", limit.as_secs())]
pub struct StaysHot {
    reason: String,
    limit: Duration,
}

impl<'a> HeatMonitor<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        Self {
            profile,
            baseline: RefCell::default(),
        }
    }

    /// Why work on `accelerator` is being slowed down.
    pub fn throttling(&self, health: &Health, accelerator: Accelerator) -> Option<String> {
        reported_throttling(health, self.profile).or_else(|| self.fallen_cap(health, accelerator))
    }

    fn fallen_cap(&self, health: &Health, accelerator: Accelerator) -> Option<String> {
        let baseline = self.baseline.borrow();
        let mut caps = health.cpu_caps.iter();
        caps.find_map(|(cluster, &cap)| {
            let usual = *baseline.get(cluster)?;
            (accelerator == Accelerator::Cpu && cap < usual * THROTTLED_SHARE).then(|| {
                let usual = percent(usual);
                let cap = percent(cap);
                format!("the CPU's frequency cap fell from {usual} to {cap} ({cluster})")
            })
        })
    }

    /// The first fit reading; with no limit, the first reading and what is wrong with it.
    /// `pause` gets the reason, the time left and the time to sleep.
    pub fn wait(
        &self,
        accelerator: Accelerator,
        limit: Duration,
        mut read: impl FnMut() -> Result<Health, Fault>,
        mut pause: impl FnMut(&str, Duration, Duration) -> Result<(), Fault>,
    ) -> anyhow::Result<(Health, Option<String>)> {
        let mut left = limit;
        let mut cool_for = Duration::ZERO;
        loop {
            let health = read()?;
            let unfit = unfitness(&health, self.profile);
            if unfit.is_some() {
                cool_for = Duration::ZERO;
            } else {
                self.update_baseline(&health, cool_for);
            }
            match unfit.or_else(|| self.fallen_cap(&health, accelerator)) {
                Some(reason) if !left.is_zero() => {
                    let nap = POLL_EVERY.min(left);
                    pause(&reason, left, nap)?;
                    left -= nap;
                    cool_for += nap;
                }
                Some(reason) if !limit.is_zero() => return Err(StaysHot { reason, limit }.into()),
                reason => return Ok((health, reason)),
            }
        }
    }

    fn update_baseline(&self, cool: &Health, cool_for: Duration) {
        let mut baseline = self.baseline.borrow_mut();
        if cool_for >= CAP_LIFTS_WITHIN {
            baseline.clear();
        }
        for (cluster, &cap) in &cool.cpu_caps {
            let usual = baseline.entry(cluster.clone()).or_insert(cap);
            *usual = usual.max(cap);
        }
    }
}

/// Throttling that the device itself reports.
fn reported_throttling(health: &Health, profile: &Profile) -> Option<String> {
    match (health.thermal_status, health.firmware_throttled) {
        (Some(status @ 1..), _) => Some(format!("thermal status {status}")),
        (_, Some(true)) if !profile.is_host() => {
            Some("the firmware reports throttling or too low a voltage".to_owned())
        }
        _ => None,
    }
}

/// Why no timed launch should begin, on any accelerator. A missing sensor is no reason.
pub fn unfitness(health: &Health, profile: &Profile) -> Option<String> {
    let too_warm = |part: &str, reading: Option<f64>, limit: Option<f64>| {
        let (reading, limit) = reading.zip(limit).filter(|(now, limit)| now > limit)?;
        Some(format!("{part} at {reading:.1} °C, above {limit} °C"))
    };
    let is_drained = |level: &u8| *level < MIN_BATTERY_PERCENT && !profile.is_host();
    let drained = health.battery_percent.filter(is_drained);
    reported_throttling(health, profile)
        .or_else(|| too_warm("skin", health.skin_c, profile.cool_skin_c))
        .or_else(|| too_warm("CPU", health.cpu_c, profile.cool_cpu_c))
        .or_else(|| drained.map(|now| format!("battery at {now}%, below {MIN_BATTERY_PERCENT}%")))
}

/// Caveats for samples that were timed on a busy computer, or on a phone that may have slept.
pub fn disturbance_caveats(samples: &[&Sample]) -> Vec<String> {
    let timed = samples.iter().filter(|sample| !sample.figures.is_empty());
    let readings = Vec::from_iter(timed.filter_map(|sample| sample.health_after.as_ref()));
    let mut caveats = Vec::new();
    if readings.iter().any(|health| health.may_sleep()) {
        caveats.push("the phone was unplugged with its screen off, so it may have slept during a launch; plug it in, or keep the screen on".to_owned());
    }
    if std::env::var_os(IGNORE_LOAD_SETTING).is_none() {
        caveats.extend(load_caveat(&readings));
    }
    caveats
}

/// One busy sample does not move the median, so at least half of them must be busy.
fn load_caveat(readings: &[&Health]) -> Option<String> {
    let mut loads = Vec::from_iter(readings.iter().filter_map(|it| it.other_programs_load));
    loads.sort_by(f64::total_cmp);
    let typical = *loads.get(loads.len() / 2)?;
    (typical >= BUSY_SHARE).then(|| {
        let share = percent(typical);
        format!("the speed is unreliable, because other programs used {share} of this computer's CPUs meanwhile; close them, and measure again")
    })
}

/// A caveat for samples that began under a frequency cap although the device was fit.
pub fn cap_caveat(samples: &[&Sample]) -> Option<String> {
    let fit = samples.iter().filter(|sample| sample.throttled.is_none());
    let caps = describe_caps(fit.filter_map(|sample| sample.health_before.as_ref()))?;
    Some(format!(
        "even when cool, the device capped its CPU at {caps}"
    ))
}

/// The clusters that are clearly capped, as in `72% of its maximum frequency (policy6)`.
pub fn describe_caps<'a>(readings: impl Iterator<Item = &'a Health>) -> Option<String> {
    const WORTH_NOTING: f64 = 0.95;
    let mut ranges = BTreeMap::<&str, (f64, f64)>::new();
    for (cluster, &cap) in readings.flat_map(|health| &health.cpu_caps) {
        let (low, high) = ranges.entry(cluster).or_insert((cap, cap));
        *low = low.min(cap);
        *high = high.max(cap);
    }
    ranges.retain(|_, (low, _)| *low < WORTH_NOTING);
    let describe =
        |(cluster, &(low, high)): (&&str, &(f64, f64))| match (percent(low), percent(high)) {
            (low, high) if low == high => format!("{low} ({cluster})"),
            (low, high) => format!("{low} to {high} ({cluster})"),
        };
    let caps: Vec<_> = ranges.iter().map(describe).collect();
    (!caps.is_empty()).then(|| format!("{} of its maximum frequency", caps.join(" and ")))
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is wrong with the last reading, and the seconds waited. `read` gets the seconds so far.
    fn waited(
        monitor: &HeatMonitor,
        accelerator: Accelerator,
        limit_s: u64,
        read: impl Fn(u64) -> Health,
    ) -> (anyhow::Result<Option<String>>, u64) {
        let slept = std::cell::Cell::new(0);
        let pause = |_: &str, _, nap: Duration| {
            slept.set(slept.get() + nap.as_secs());
            Ok(())
        };
        let limit = Duration::from_secs(limit_s);
        let outcome = monitor.wait(accelerator, limit, || Ok(read(slept.get())), pause);
        (outcome.map(|(_, reason)| reason), slept.get())
    }

    /// Waits for a phone that starts at `skin_c` and cools a degree in two seconds.
    fn cooled(skin_c: f64, limit_s: u64) -> (anyhow::Result<Option<String>>, u64) {
        let profile = Profile {
            cool_skin_c: Some(37.0),
            ..Profile::default()
        };
        let read = |seconds: u64| Health {
            skin_c: Some(skin_c - seconds.div_ceil(2) as f64),
            ..Health::default()
        };
        waited(&HeatMonitor::new(&profile), Accelerator::Cpu, limit_s, read)
    }

    fn capped(cap: f64) -> Health {
        Health {
            cpu_caps: [("policy0".into(), 1.0), ("policy6".into(), cap)].into(),
            ..Health::default()
        }
    }

    #[test]
    fn a_cool_phone_waits_for_nothing_and_a_warm_one_until_it_is_cool() {
        assert!(matches!(cooled(30.0, 600), (Ok(None), 0)));
        assert!(matches!(cooled(40.0, 600), (Ok(None), 6)));
    }

    #[test]
    fn the_limit_ends_the_wait_and_zero_skips_it() {
        let (outcome, slept) = cooled(60.0, 5);
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains("after 5 s: skin at 57.0 °C, above 37 °C"));
        assert_eq!(slept, 5);
        assert!(matches!(cooled(60.0, 0), (Ok(Some(_)), 0)));
    }

    #[test]
    fn only_a_clear_fall_below_the_baseline_counts_and_only_on_the_cpu() {
        let profile = Profile::default();
        let monitor = HeatMonitor::new(&profile);
        let wait = |on, read: fn(u64) -> Health| waited(&monitor, on, 600, read).1;
        assert_eq!(wait(Accelerator::Cpu, |_| capped(0.72)), 0);
        assert_eq!(monitor.throttling(&capped(0.65), Accelerator::Cpu), None);
        assert_eq!(monitor.throttling(&capped(0.3), Accelerator::Gpu), None);
        assert_eq!(
            monitor
                .throttling(&capped(0.576), Accelerator::Cpu)
                .unwrap(),
            "the CPU's frequency cap fell from 72% to 58% (policy6)"
        );
        assert_eq!(wait(Accelerator::Gpu, |_| capped(0.5)), 0);
        let recovers = |seconds| capped(if seconds < 30 { 0.5 } else { 0.72 });
        assert_eq!(wait(Accelerator::Cpu, recovers), 30);
    }

    #[test]
    fn the_baseline_follows_a_cap_that_lifts_or_that_stays_while_the_phone_is_cool() {
        let profile = Profile::default();
        let monitor = HeatMonitor::new(&profile);
        let wait = |cap| waited(&monitor, Accelerator::Cpu, 600, |_| capped(cap)).1;
        assert_eq!([0.6, 1.0, 0.72, 0.72].map(wait), [0, 0, 120, 0]);
        assert_eq!(
            describe_caps([capped(1.0), capped(0.72)].iter()).unwrap(),
            "72% to 100% (policy6) of its maximum frequency"
        );
        assert_eq!(describe_caps([capped(0.98)].iter()), None);
    }

    #[test]
    fn a_computer_is_called_busy_only_if_half_of_the_samples_were() {
        let caveat = |loads: &[Option<f64>]| {
            let readings = Vec::from_iter(loads.iter().map(|&other_programs_load| Health {
                other_programs_load,
                ..Health::default()
            }));
            load_caveat(&Vec::from_iter(&readings))
        };
        assert_eq!(caveat(&[None]), None);
        assert_eq!(caveat(&[Some(0.9), Some(0.02), Some(0.1)]), None);
        assert!(
            caveat(&[Some(0.9), Some(0.02), Some(0.5)])
                .unwrap()
                .contains("used 50%")
        );
    }

    #[test]
    fn each_sensor_can_hold_a_launch_back_and_a_missing_one_cannot() {
        let fine = Health::default();
        assert_eq!(unfitness(&fine, &Profile::default()), None);
        let mut unfit = [fine.clone(), fine.clone(), fine];
        unfit[0].thermal_status = Some(1);
        unfit[1].firmware_throttled = Some(true);
        unfit[2].battery_percent = Some(24);
        for health in unfit {
            let reason = unfitness(&health, &Profile::default());
            assert!(reason.is_some(), "{health:?}");
        }
    }
}
