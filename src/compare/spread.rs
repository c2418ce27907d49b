//! How much a cell's figure moves from day to day when nothing is changed.

use std::collections::BTreeMap;
use std::f64::consts::SQRT_2;

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::SIGNIFICANCE;
use crate::record::Metric;
use crate::result::{CellResult, are_comparable};

pub const MIN_DAYS: usize = 3;
pub const MAX_DAYS: usize = 30;

/// The distribution of the logarithms of a cell's daily medians.
pub struct Spread {
    pub days: usize,
    pub mean: f64,
    pub deviation: f64,
    student: StudentsT,
}

impl Spread {
    /// From the days up to `base`'s. Days with the same file and runtime are preferred, since other
    /// builds add their real differences to the spread.
    pub fn of<'a>(base: &'a CellResult, metric: Metric, past: &[&'a CellResult]) -> Option<Self> {
        let mut earlier = past.to_vec();
        let moment = base.moment();
        earlier.retain(|it| it.is_live() && it.moment() < moment && are_comparable(it, base));
        earlier.sort_by_cached_key(|&it| it.moment());
        earlier.push(base);
        let over = |results: &[&'a CellResult]| {
            let with_figure =
                |it: &&'a CellResult| Some((&it.date, it.figures.get(&metric)?.median));
            let medians = results.iter().filter_map(with_figure);
            let days = BTreeMap::from_iter(medians.filter(|&(_, median)| median > 0.0));
            let logs = Vec::from_iter(days.values().rev().take(MAX_DAYS).map(|it| it.ln()));
            Self::new(logs.len(), (&logs).mean(), (&logs).std_dev())
        };
        let mut same_build = earlier.clone();
        same_build.retain(|it| {
            it.model.sha256 == base.model.sha256 && it.setup.version == base.setup.version
        });
        over(&same_build).or_else(|| over(&earlier))
    }

    fn new(days: usize, mean: f64, deviation: f64) -> Option<Self> {
        let student = StudentsT::new(0.0, 1.0, days as f64 - 1.0).ok()?;
        (days >= MIN_DAYS).then_some(Self {
            days,
            mean,
            deviation,
            student,
        })
    }

    /// The two-sided chance that one more day lies as far from the mean as `log` does.
    pub fn p(&self, log: f64) -> f64 {
        let scale = self.deviation * (1.0 + 1.0 / self.days as f64).sqrt();
        // Days that are all equal have no scale.
        let distance = (log - self.mean).abs() / scale.max(f64::EPSILON);
        2.0 * self.student.sf(distance)
    }

    /// 95% of the differences between two days are smaller than this.
    pub fn margin(&self) -> f64 {
        self.student.inverse_cdf(1.0 - SIGNIFICANCE / 2.0) * SQRT_2 * self.deviation
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn margins_and_chances_agree_with_students_table() {
        let critical_values = [4.3027, 3.1824, 2.5706, 2.2281, 2.0452];
        for (days, critical) in [3, 4, 6, 11, 30].into_iter().zip(critical_values) {
            let spread = Spread::new(days, 0.0, 1.0).unwrap();
            assert!((spread.margin() / SQRT_2 - critical).abs() < 1e-4, "{days}");
            let p = spread.p(critical * (1.0 + 1.0 / days as f64).sqrt());
            assert!((p - 0.05).abs() < 1e-5, "{days}: {p}");
        }
    }
}
