//! What minutes of unbroken work show.

use crate::record::{Sustained, TracePoint};
use crate::runner::wire::Report;

/// One µAh at one mV.
const MILLIJOULES_PER_UAH_MV: f64 = 3.6e-3;

/// `is_throttled` reads the sensors. Times are seconds since the launch.
pub fn summarise(
    report: &Report,
    trace: Vec<TracePoint>,
    is_throttled: impl Fn(&TracePoint) -> bool,
) -> Sustained {
    let start = report.init_ms.unwrap_or_default() / 1e3;
    let since_launch = |&(seconds, rate): &(f64, f64)| (start + seconds, rate);
    let rates = Vec::from_iter(report.rates.iter().map(since_launch));
    let throttled = trace.iter().find(|point| is_throttled(point));
    let duration = report.rates.last().map_or(0.0, |&(seconds, _)| seconds);
    let energy = milliwatts(&trace, start).map(|power| power * duration / report.sustained_units);
    let mut sustained = Sustained {
        seconds_until_throttled: throttled.map(|point| point.seconds),
        energy_mj: energy.ok().filter(|energy| energy.is_finite()),
        energy_unknown_because: energy.err().map(String::from),
        rates,
        trace,
        ..Sustained::default()
    };
    sustained.seconds_until_slowed = sustained.slowed_after();
    sustained.remaining_share = sustained.final_share();
    sustained
}

struct Charge {
    seconds: f64,
    uah: f64,
    millivolts: f64,
}

/// The whole device's draw. A charge counter moves in coarse steps, so only whole steps are used.
fn milliwatts(trace: &[TracePoint], start: f64) -> Result<f64, &'static str> {
    if trace.iter().any(|point| point.health.plugged == Some(true)) {
        return Err("the device was plugged in");
    }
    if trace.iter().any(|point| point.health.may_sleep()) {
        return Err("the phone's screen was off, so it may have slept; keep the screen on");
    }
    let charge = |point: &TracePoint| {
        (point.seconds >= start && point.health.plugged == Some(false)).then_some(Charge {
            seconds: point.seconds,
            uah: point.health.charge_uah? as f64,
            millivolts: point.health.voltage_mv?.into(),
        })
    };
    let charges = Vec::from_iter(trace.iter().filter_map(charge));
    if charges.is_empty() {
        return Err("the device has no charge counter");
    }
    let drops = charges.windows(2).filter(|pair| pair[1].uah < pair[0].uah);
    let steps = Vec::from_iter(drops.map(|pair| &pair[1]));
    let [first, _, .., last] = steps[..] else {
        return Err("the charge counter moved too little; run for longer");
    };
    let millivolts = steps.iter().map(|step| step.millivolts).sum::<f64>() / steps.len() as f64;
    let millijoules = (first.uah - last.uah) * millivolts * MILLIJOULES_PER_UAH_MV;
    Ok(millijoules / (last.seconds - first.seconds))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Health;

    /// 100 seconds at 20 a second, then at 12 from the 61st; the battery gives 1 mAh every 4 s at 4 V.
    fn run(plugged: bool, is_hot: bool) -> Sustained {
        let rates = (1..=100)
            .map(|second| (f64::from(second), if second > 60 { 12.0 } else { 20.0 }))
            .collect();
        let report = Report {
            rates,
            sustained_units: 1680.0,
            ..Report::default()
        };
        let point = |second: u32| TracePoint {
            seconds: second.into(),
            health: Health {
                plugged: Some(plugged),
                voltage_mv: Some(4000),
                charge_uah: Some(3_000_000 - u64::from(second / 4) * 1000),
                ..Health::default()
            },
            rss_mb: None,
        };
        summarise(&report, (0..100).map(point).collect(), |point| {
            is_hot && point.seconds >= 64.0
        })
    }

    #[test]
    fn throttling_and_energy_are_read_from_the_curves() {
        let sustained = run(false, true);
        assert_eq!(sustained.seconds_until_throttled, Some(64.0));
        assert_eq!(sustained.remaining_share, Some(0.6));
        // 0.9 A at 4 V is 3.6 W, so 360 J for 1,680 units.
        assert!((sustained.energy_mj.unwrap() - 360_000.0 / 1680.0).abs() < 1e-6);
    }

    #[test]
    fn a_slowdown_that_no_sensor_confirms_is_not_throttling() {
        let sustained = run(false, false);
        assert_eq!(sustained.seconds_until_slowed, Some(61.0));
        assert_eq!(sustained.seconds_until_throttled, None);
    }

    #[test]
    fn a_phone_that_may_have_slept_gives_no_energy() {
        let mut trace = run(false, false).trace;
        assert!(milliwatts(&trace, 0.0).is_ok());
        trace[50].health.awake = Some(false);
        assert!(milliwatts(&trace, 0.0).unwrap_err().contains("screen"));
    }

    #[test]
    fn a_plugged_device_gives_the_reason_and_no_energy() {
        let sustained = run(true, false);
        assert_eq!(sustained.energy_mj, None);
        let why = sustained.energy_unknown_because;
        assert_eq!(why.as_deref(), Some("the device was plugged in"));
    }
}
