//! The median of a figure's samples, with its interval.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::distribution::{Binomial, DiscreteCDF};

use super::display::tidy;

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
        // Every imported figure is one value, so that case is kept fast.
        let (trimmed, coverage) = if count == 1 { (0, 0.0) } else { trim(count)? };
        Some(Self {
            median,
            low: sorted[trimmed],
            high: sorted[last - trimmed],
            samples: count,
            coverage,
        })
    }
}

/// How many of `count` values the interval leaves out at each end, and its coverage.
fn trim(count: usize) -> Option<(usize, f64)> {
    // The number of values below the true median is binomial.
    let below = Binomial::new(0.5, count as u64).ok()?;
    let tail = |trimmed: usize| below.cdf(trimmed as u64);
    let trimmed = (1..).take_while(|&trimmed| tail(trimmed) <= 0.025).count();
    Some((trimmed, tidy(1.0 - 2.0 * tidy(tail(trimmed)))))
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
