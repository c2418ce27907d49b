//! How much a cell's figure moves from day to day when nothing is changed.

use std::collections::BTreeMap;
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use super::SIGNIFICANCE;
use super::likeness::differences;
use crate::record::{Measurement, Metric, Origin};

pub const LEAST_DAYS: usize = 3;
pub const MOST_DAYS: usize = 30;

/// The logarithms of a cell's daily medians.
pub struct Spread {
    pub days: usize,
    pub mean: f64,
    pub deviation: f64,
}

impl Spread {
    /// From the days up to `base`'s. Days with the same file and runtime are preferred, since other
    /// builds add their real differences to the spread.
    pub fn of(base: &Measurement, metric: Metric, past: &[&Measurement]) -> Option<Self> {
        let mut earlier: Vec<&Measurement> = past.to_vec();
        earlier.retain(|one| {
            one.model.id == base.model.id
                && one.origin == Origin::Live
                && one.moment() < base.moment()
                && differences(one, base).is_empty()
        });
        earlier.sort_by(|a, b| a.moment().cmp(&b.moment()));
        earlier.push(base);
        let same_build = |one: &&Measurement| {
            one.model.sha256 == base.model.sha256
                && one.engine.runtime_version == base.engine.runtime_version
        };
        Self::over(earlier.iter().copied().filter(same_build), metric)
            .or_else(|| Self::over(earlier.into_iter(), metric))
    }

    fn over<'a>(
        measurements: impl Iterator<Item = &'a Measurement>,
        metric: Metric,
    ) -> Option<Self> {
        let medians =
            measurements.filter_map(|one| Some((&one.date, one.estimate(metric)?.median)));
        let days: BTreeMap<_, _> = medians.filter(|&(_, median)| median > 0.0).collect();
        let logs: Vec<f64> = days
            .values()
            .rev()
            .take(MOST_DAYS)
            .map(|median| median.ln())
            .collect();
        let count = logs.len() as f64;
        let mean = logs.iter().sum::<f64>() / count;
        let squares: f64 = logs.iter().map(|log| (log - mean).powi(2)).sum();
        (logs.len() >= LEAST_DAYS).then(|| Self {
            days: logs.len(),
            mean,
            deviation: (squares / (count - 1.0)).sqrt(),
        })
    }

    /// The two-sided chance that one more day lies as far from the mean as `log` does.
    pub fn p(&self, log: f64) -> f64 {
        let scale = self.deviation * (1.0 + 1.0 / self.days as f64).sqrt();
        let freedom = self.days - 1;
        1.0 - student_within(
            (log - self.mean)
                .abs()
                .atan2(scale * (freedom as f64).sqrt()),
            freedom,
        )
    }

    /// 95% of the differences between two days are smaller than this.
    pub fn margin(&self) -> f64 {
        let freedom = self.days - 1;
        let (mut low, mut high) = (0.0, FRAC_PI_2);
        for _ in 0..40 {
            let middle = f64::midpoint(low, high);
            *if student_within(middle, freedom) < 1.0 - SIGNIFICANCE {
                &mut low
            } else {
                &mut high
            } = middle;
        }
        low.tan() * (2.0 * freedom as f64).sqrt() * self.deviation
    }
}

/// The chance that Student's t lies within ±`√freedom · tan(angle)`, by its finite series.
fn student_within(angle: f64, freedom: usize) -> f64 {
    let (sine, cosine) = angle.sin_cos();
    let odd = freedom % 2;
    let (mut term, mut sum) = (cosine.powi(odd as i32), 0.0);
    for power in (odd..freedom - 1).step_by(2) {
        sum += term;
        term *= cosine * cosine * (power + 1) as f64 / (power + 2) as f64;
    }
    if odd == 1 {
        FRAC_2_PI * (angle + sine * sum)
    } else {
        sine * sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn margins_and_chances_agree_with_students_table() {
        for (days, critical) in [
            (3, 4.3027),
            (4, 3.1824),
            (6, 2.5706),
            (11, 2.2281),
            (30, 2.0452),
        ] {
            let spread = Spread {
                days,
                mean: 0.0,
                deviation: 1.0,
            };
            assert!(
                (spread.margin() / 2_f64.sqrt() - critical).abs() < 1e-4,
                "{days}"
            );
            let p = spread.p(critical * (1.0 + 1.0 / days as f64).sqrt());
            assert!((p - 0.05).abs() < 1e-5, "{days}: {p}");
        }
    }
}
