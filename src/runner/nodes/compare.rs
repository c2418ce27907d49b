//! One result of one node, against what the CPU's kernel made of the same inputs.
//!
//! The host says how much error rounding is expected to leave in a value. Where a result exceeds
//! that, the CPU's kernel is run again on inputs that are nudged by one rounding. These *probes*
//! measure cancellation, steep functions and near ties, which no formula knows in advance.

use crate::runner::wire::{ExpectedError, ResultFinding};

/// One value may be this many times its expected error off. Among 10⁸ normally distributed errors
/// the largest is about 6 standard deviations.
const VALUE_MARGIN: f32 = 8.0;
/// Over many values chance averages out, so their root mean square gets less room.
const MEAN_MARGIN: f32 = 2.0;
const MANY_VALUES: usize = 16;

pub const FP16_MAX: f32 = 65504.0;

/// Compares real values. `row` is the size of the last axis. Values that are not finite are counted
/// as `unequal`, and left out of the `excess`.
pub fn reals(
    found: &[f32],
    wanted: &[f32],
    row: usize,
    expected: ExpectedError,
    probes: &[&[f32]],
) -> ResultFinding {
    // Most results pass without the sizes of their rows and channels, which take longer to find.
    if probes.is_empty() && !expected.is_sum {
        let error_at = |at: usize| expected.relative * wanted[at].abs() + expected.absolute;
        let finding = against(found, wanted, error_at);
        if finding.excess <= 1.0 {
            return finding;
        }
    }
    let sizes = Sizes::of(wanted, row, expected.is_sum);
    let by_formula = |at: usize| expected.relative * sizes.at(at);
    if probes.is_empty() {
        return against(found, wanted, |at| by_formula(at) + expected.absolute);
    }
    let moves = Vec::from_iter((0..wanted.len()).map(|at| {
        let moves = probes.iter().map(|probe| (probe[at] - wanted[at]).abs());
        moves.fold(0.0, f32::max)
    }));
    let moves = Sizes::of(&moves, row, expected.is_sum);
    against(found, wanted, |at| {
        by_formula(at).max(expected.gain * moves.at(at)) + expected.absolute
    })
}

fn against(found: &[f32], wanted: &[f32], error_at: impl Fn(usize) -> f32) -> ResultFinding {
    let mut finding = ResultFinding::default();
    let mut worst: f32 = 0.0;
    let mut noise = 0.0;
    let mut signal = 0.0;
    let mut allowed = 0.0;
    for at in 0..wanted.len() {
        // Where the CPU's kernel gives no number, any result will do.
        if !wanted[at].is_finite() {
            continue;
        }
        if !found[at].is_finite() {
            finding.unequal += 1;
            continue;
        }
        let difference = (found[at] - wanted[at]).abs();
        let expected = error_at(at);
        if difference > worst * expected {
            worst = difference / expected;
        }
        if difference > finding.max_difference {
            finding.max_difference = difference;
        }
        noise += f64::from(difference) * f64::from(difference);
        // A mask's huge values would hide every other value's error.
        if wanted[at].abs() <= FP16_MAX || difference > 0.0 {
            signal += f64::from(wanted[at]) * f64::from(wanted[at]);
            allowed += f64::from(expected) * f64::from(expected);
        }
    }
    let mut excess = worst / VALUE_MARGIN;
    if wanted.len() >= MANY_VALUES && noise > 0.0 {
        excess = excess.max((noise / allowed).sqrt() as f32 / MEAN_MARGIN);
    }
    let relative_error = if noise == 0.0 {
        0.0
    } else {
        (noise / signal).sqrt() as f32
    };
    if finding.unequal == 0 && relative_error.is_finite() {
        finding.relative_error = Some(relative_error);
    }
    // JSON has no infinity.
    finding.excess = excess.min(f32::MAX);
    finding.max_difference = finding.max_difference.min(f32::MAX);
    finding
}

/// The size of the numbers that went into each value. A value near zero may be the difference of
/// large ones, and then its neighbours in the same row and channel show their size.
struct Sizes<'a> {
    values: &'a [f32],
    rows: Vec<f32>,
    channels: Vec<f32>,
    whole: f32,
    is_sum: bool,
}

impl<'a> Sizes<'a> {
    fn of(values: &'a [f32], row: usize, is_sum: bool) -> Self {
        let row = row.max(1);
        let mut channels = vec![0.0_f64; row];
        let mut rows = Vec::new();
        for values in values.chunks(row) {
            let mut sum = 0.0;
            for (value, channel) in values.iter().zip(&mut channels) {
                if value.abs() <= FP16_MAX {
                    let square = f64::from(value * value);
                    sum += square;
                    *channel += square;
                }
            }
            rows.push(sum);
        }
        let root_mean = |sum: f64, count: usize| (sum / count.max(1) as f64).sqrt() as f32;
        Self {
            values,
            whole: root_mean(rows.iter().sum(), values.len()),
            channels: channels
                .iter()
                .map(|sum| root_mean(*sum, rows.len()))
                .collect(),
            rows: rows.iter().map(|sum| root_mean(*sum, row)).collect(),
            is_sum,
        }
    }

    fn at(&self, at: usize) -> f32 {
        let row = self.rows[at / self.channels.len()];
        let channel = self.channels[at % self.channels.len()];
        let neighbours = if self.is_sum {
            // A fused ReLU can empty a row and a channel, whose sums still had terms of the usual size.
            row.max(channel).max(self.whole)
        } else {
            row.min(channel)
        };
        neighbours.max(self.values[at].abs())
    }
}

/// Compares integers or booleans. They must be equal, unless a probe or `is_tie` shows a tie.
pub fn integers(
    found: &[i64],
    wanted: &[i64],
    probes: &[&[i64]],
    is_tie: impl Fn(usize) -> bool,
) -> ResultFinding {
    let mut finding = ResultFinding::default();
    for at in (0..wanted.len()).filter(|&at| found[at] != wanted[at]) {
        let possible = probes.iter().map(|probe| probe[at]).chain([wanted[at]]);
        let is_in_reach = possible.clone().any(|low| low <= found[at])
            && possible.clone().any(|high| high >= found[at]);
        if !is_in_reach && !is_tie(at) {
            finding.unequal += 1;
            finding.excess = f32::MAX;
            let difference = found[at].abs_diff(wanted[at]) as f32;
            finding.max_difference = finding.max_difference.max(difference);
        }
    }
    if finding.unequal == 0 {
        finding.relative_error = Some(0.0);
    }
    finding
}

/// The scores that an `ARG_MAX`, an `ARG_MIN` or a `TOPK_V2` chose positions in.
pub struct Scores<'a> {
    pub shape: &'a [usize],
    pub value_at: &'a dyn Fn(usize) -> Option<f64>,
    /// Scores that differ by this share are equal.
    pub unit: f32,
}

impl Scores<'_> {
    /// Whether two positions, both candidates for place `at` of a result, hold the same score.
    pub fn are_tied(&self, result_shape: &[usize], at: usize, positions: [i64; 2]) -> bool {
        let is_top_k = result_shape.len() == self.shape.len();
        (0..self.shape.len()).any(|axis| {
            let mut reduced = self.shape.to_vec();
            let length = reduced.remove(axis);
            let stride: usize = self.shape[axis + 1..].iter().product();
            let start = if is_top_k && axis + 1 == self.shape.len() {
                at / result_shape[axis] * length
            } else if reduced == result_shape {
                at / stride * stride * length + at % stride
            } else {
                return false;
            };
            let score = |position: i64| {
                let position = usize::try_from(position).ok().filter(|at| *at < length)?;
                (self.value_at)(start + position * stride)
            };
            match positions.map(score) {
                [Some(one), Some(other)] => {
                    one == other || (one - other).abs() <= f64::from(self.unit) * other.abs()
                }
                _ => false,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE_ROUNDING: ExpectedError = ExpectedError {
        relative: 0.001,
        absolute: 1e-7,
        is_sum: false,
        gain: 1.0,
    };

    /// 500 rows of four boxes' coordinates and one score.
    fn detections() -> Vec<f32> {
        let mut random = fastrand::Rng::with_seed(1);
        let scale = |at: usize| if at % 5 == 4 { 0.1 } else { 640.0 };
        (0..2500)
            .map(|at| (0.5 + random.f32()) * scale(at))
            .collect()
    }

    fn excess(change: impl Fn(usize, f32) -> f32) -> f32 {
        let wanted = detections();
        let found = Vec::from_iter((0..).zip(&wanted).map(|(at, value)| change(at, *value)));
        reals(&found, &wanted, 5, ONE_ROUNDING, &[]).excess
    }

    #[test]
    fn rounding_passes_and_one_small_wrong_value_does_not() {
        assert!(excess(|_, value| half::f16::from_f32(value).to_f32()) < 1.0);
        assert!(excess(|at, value| if at == 1004 { value * 1.1 } else { value }) > 1.0);
        assert!(excess(|_, value| value * 1.005) > 1.0);
        assert_eq!(reals(&[f32::NAN], &[1.0], 1, ONE_ROUNDING, &[]).unequal, 1);
    }

    #[test]
    fn a_probe_explains_cancellation_and_no_more() {
        let judge = |found, probes: &[&[f32]]| reals(&[found], &[0.001], 1, ONE_ROUNDING, probes);
        assert!(judge(0.002, &[]).excess > 1.0);
        assert!(judge(0.002, &[&[0.0015]]).excess < 1.0);
        assert!(judge(0.1, &[&[0.0015]]).excess > 1.0);
    }

    #[test]
    fn integers_must_be_equal_unless_they_are_tied() {
        assert_eq!(integers(&[2048], &[2049], &[&[2049]], |_| false).unequal, 1);
        assert_eq!(integers(&[1], &[0], &[&[0], &[1]], |_| false).unequal, 0);

        let values = [1.0, 7.0, 7.0, 7.0, 2.0, 3.0];
        let scores = Scores {
            shape: &[2, 3],
            value_at: &|at| values.get(at).copied(),
            unit: 0.0005,
        };
        assert!(scores.are_tied(&[2], 0, [1, 2]));
        assert!(!scores.are_tied(&[2], 1, [1, 2]));
        assert!(scores.are_tied(&[2, 2], 1, [2, 1]));
        assert!(!scores.are_tied(&[2], 0, [3, 1]));
    }
}
