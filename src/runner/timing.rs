//! How often a pass is repeated, and what is kept of its times.

use super::Result;

/// Warm-up ends here even if the latency is still falling.
const WARM_UP_SECONDS: f64 = 2.0;
/// The latency has settled when a window of passes is no more than this much faster than the last.
const SETTLED_WITHIN: f64 = 0.02;
/// A slow model is timed for this long, not for all the passes that a quick one gets.
const SLOW_MODEL_SECONDS: f64 = 2.0;
/// A sustained run is cut into this many intervals, each with its own rate.
const INTERVALS: f64 = 60.0;

/// How many passes make a sample of one kind of model.
pub struct Counts {
    /// Passes whose median is compared during warm-up.
    pub window: usize,
    pub fewest: usize,
    pub wanted: usize,
}

/// Repeats `pass`, which gives its seconds, until it gets no faster.
/// `None`: too few passes fit in the budget to tell.
pub fn warm_up(counts: &Counts, mut pass: impl FnMut() -> Result<f64>) -> Result<Option<bool>> {
    let mut spent = 0.0;
    let mut window = Vec::new();
    let mut previous = None;
    let mut settled = None;
    while spent < WARM_UP_SECONDS && settled != Some(true) {
        let seconds = pass()?;
        spent += seconds;
        window.push(seconds);
        if window.len() == counts.window {
            let median = quantile(&mut window, 0.5);
            settled = previous.map(|previous| median >= previous * (1.0 - SETTLED_WITHIN));
            previous = Some(median);
            window.clear();
        }
    }
    Ok(settled)
}

/// Repeats `pass` for at least `seconds`, and until `counts` are met.
pub fn repeat(counts: &Counts, seconds: f64, mut pass: impl FnMut() -> Result<f64>) -> Result {
    let mut spent = 0.0;
    let mut done = 0;
    while done < counts.fewest
        || spent < seconds
        || (done < counts.wanted && spent < SLOW_MODEL_SECONDS)
    {
        spent += pass()?;
        done += 1;
    }
    Ok(())
}

/// One pass of a sustained run.
pub struct Work {
    pub wall_seconds: f64,
    /// Inferences or decoded tokens, and the seconds that went into them.
    pub units: f64,
    pub unit_seconds: f64,
}

/// Works for `seconds`; gives the end of each interval with its rate, and the units of work done.
pub fn sustain(
    seconds: f64,
    mut pass: impl FnMut() -> Result<Work>,
) -> Result<(Vec<(f64, f64)>, f64)> {
    let mut rates = Vec::new();
    let mut now = 0.0;
    let mut all_units = 0.0;
    while now < seconds {
        let end = now + seconds / INTERVALS;
        let mut units = 0.0;
        let mut unit_seconds = 0.0;
        while now < end {
            let work = pass()?;
            now += work.wall_seconds;
            units += work.units;
            unit_seconds += work.unit_seconds;
        }
        rates.push((now, units / unit_seconds));
        all_units += units;
    }
    Ok((rates, all_units))
}

/// Interpolates between the nearest ranks. `values` must not be empty.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    let rank = share * (values.len() - 1) as f64;
    let below = values[rank.floor() as usize];
    let above = values[rank.ceil() as usize];
    below + (above - below) * rank.fract()
}

#[cfg(test)]
mod tests {
    use super::*;

    const COUNTS: Counts = Counts {
        window: 5,
        fewest: 3,
        wanted: 50,
    };

    fn warmed(latency: impl Fn(i32) -> f64) -> (Option<bool>, i32) {
        let mut passes = 0;
        let settled = warm_up(&COUNTS, || {
            passes += 1;
            Ok(latency(passes))
        });
        (settled.unwrap(), passes)
    }

    #[test]
    fn warm_up_lasts_as_long_as_the_latency_falls() {
        assert_eq!(warmed(|_| 0.001), (Some(true), 10));
        assert_eq!(
            warmed(|pass| 0.001 * f64::from((21 - pass).max(1))),
            (Some(true), 30)
        );
        assert_eq!(warmed(|pass| 0.2 * 0.95_f64.powi(pass)).0, Some(false));
        assert_eq!(warmed(|_| 3.0), (None, 1));
    }

    #[test]
    fn slow_models_get_fewer_passes_and_quick_ones_more() {
        for (latency, seconds, expected) in [
            (5.0, 0.0, 3),
            (0.25, 0.0, 8),
            (0.001, 0.0, 50),
            (0.125, 10.0, 80),
        ] {
            let mut passes = 0;
            let pass = || {
                passes += 1;
                Ok(latency)
            };
            repeat(&COUNTS, seconds, pass).unwrap();
            assert_eq!(passes, expected);
        }
    }

    #[test]
    fn a_sustained_run_shows_the_slowdown() {
        let mut now = 0.0;
        let pass = || {
            let seconds = if now < 30.0 { 0.25 } else { 0.5 };
            now += seconds;
            Ok(Work {
                wall_seconds: seconds,
                units: 1.0,
                unit_seconds: seconds,
            })
        };
        let (rates, units) = sustain(60.0, pass).unwrap();
        assert_eq!(
            (rates[0], rates[59], units),
            ((1.0, 4.0), (60.0, 2.0), 180.0)
        );
    }

    #[test]
    fn quantiles_interpolate() {
        assert_eq!(quantile(&mut [4.0, 1.0, 3.0, 2.0], 0.5), 2.5);
        assert_eq!(quantile(&mut [0.0, 10.0], 0.9), 9.0);
    }
}
