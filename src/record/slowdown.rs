//! When sustained work became slower for good.

use super::{Sustained, median};

/// A speed is the median of this many intervals, so that one odd interval changes nothing.
const INTERVALS: usize = 5;
/// A speed under this share of the first is slow.
const SLOW_SHARE: f64 = 0.9;

impl Sustained {
    /// The speed in each window of neighbouring intervals. Empty with fewer than two intervals.
    fn smoothed_rates(&self) -> Vec<f64> {
        let width = self.window_width();
        if width == 0 {
            return Vec::new();
        }
        let rates = Vec::from_iter(self.rates.iter().map(|&(_, rate)| rate));
        let windows = rates.windows(width);
        windows.map(|window| median(&mut window.to_vec())).collect()
    }

    fn window_width(&self) -> usize {
        INTERVALS.min(self.rates.len() / 2)
    }

    /// The final speed as a share of the first.
    pub(crate) fn final_share(&self) -> Option<f64> {
        let speeds = self.smoothed_rates();
        Some(speeds.last()? / speeds.first()?)
    }

    /// The time from which the work stayed slow until its end. A dip that recovers is no slowdown.
    pub fn slowed_after(&self) -> Option<f64> {
        let speeds = self.smoothed_rates();
        let limit = speeds.first()? * SLOW_SHARE;
        let last_fast_window = speeds.iter().rposition(|&speed| speed >= limit)?;
        if last_fast_window + 1 == speeds.len() {
            return None;
        }
        let middle = last_fast_window + self.window_width() / 2;
        let (seconds, _) = self.rates[middle..]
            .iter()
            .find(|&&(_, rate)| rate < limit)?;
        Some(*seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slowed_after(is_slow: fn(u32) -> bool) -> Option<f64> {
        let rate = |second| (f64::from(second), if is_slow(second) { 12.0 } else { 20.0 });
        let sustained = Sustained {
            rates: (1..=60).map(rate).collect(),
            ..Sustained::default()
        };
        sustained.slowed_after()
    }

    #[test]
    fn only_a_drop_that_lasts_is_a_slowdown() {
        assert_eq!(slowed_after(|second| second >= 30), Some(30.0));
        assert_eq!(slowed_after(|second| (9..20).contains(&second)), None);
        assert_eq!(slowed_after(|second| second == 60), None);
        let dip_then_drop = |second| (9..20).contains(&second) || second >= 40;
        assert_eq!(slowed_after(dip_then_drop), Some(40.0));
        let one_fast_interval = |second| second >= 30 && second != 50;
        assert_eq!(slowed_after(one_fast_interval), Some(30.0));
    }
}
