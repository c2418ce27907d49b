//! Exact permutation tests on ranks, and the estimate and interval that go with each.
//!
//! Both tests can be put in terms of *shifts*: every difference between a new and a base value
//! (rank sum), or the difference within each pair (sign). The statistic is the number of shifts
//! on one side of zero, and their median is the estimate.
//! A shift of exactly zero counts against a change, so ties can only make `p` larger.

use std::collections::BTreeMap;

use super::{SIGNIFICANCE, Test};
use crate::record::median;

/// Longer series are cut into this many blocks or fewer, each of which counts as its median.
const MAX_VALUES: usize = 120;

/// What a test says of two series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shift {
    pub estimate: f64,
    pub interval: Option<(f64, f64)>,
    /// Two-sided.
    pub p: f64,
}

/// Applies the tests, and remembers their distributions, which depend on the sizes alone.
#[derive(Default)]
pub struct Tester {
    distributions: BTreeMap<(Test, usize, usize), Vec<f64>>,
}

impl Tester {
    /// Neither series may be empty.
    pub fn rank_sum(&mut self, base: &[f64], new: &[f64]) -> Shift {
        let base = in_blocks(base);
        let new = in_blocks(new);
        let shifts_from = |base: f64| new.iter().map(move |new| new - base);
        let shifts = base.iter().copied().flat_map(shifts_from).collect();
        let key = (Test::RankSum, base.len(), new.len());
        let chances = self.distributions.entry(key);
        summarize(
            shifts,
            chances.or_insert_with(|| rank_sum_chances(key.1, key.2)),
        )
    }

    /// There must be at least one difference. Only the signs count: a launch that was disturbed, or
    /// ran on another core, differs by far more than the change that we look for.
    pub fn sign(&mut self, differences: &[f64]) -> Shift {
        let shifts = in_blocks(differences);
        let key = (Test::Sign, shifts.len(), 0);
        let chances = self.distributions.entry(key);
        summarize(shifts, chances.or_insert_with(|| sign_chances(key.1)))
    }
}

fn in_blocks(values: &[f64]) -> Vec<f64> {
    let blocks = values.chunks(values.len().div_ceil(MAX_VALUES));
    blocks.map(|block| median(&mut block.to_vec())).collect()
}

/// `chances[k]` is the chance, if nothing changed, that exactly `k` shifts lie above zero.
fn summarize(mut shifts: Vec<f64>, chances: &[f64]) -> Shift {
    let estimate = median(&mut shifts);
    let not_above = shifts.iter().filter(|&&shift| shift <= 0.0).count();
    let not_below = shifts.iter().filter(|&&shift| shift >= 0.0).count();
    let tail: f64 = chances[..=not_above.min(not_below)].iter().sum();
    let mut sum = 0.0;
    let trimmed = chances.iter().take_while(|&chance| {
        sum += chance;
        2.0 * sum <= SIGNIFICANCE
    });
    let index = trimmed.count().checked_sub(1);
    let last = shifts.len() - 1;
    Shift {
        estimate,
        interval: index.map(|index| (shifts[index], shifts[last - index])),
        p: (2.0 * tail).min(1.0),
    }
}

/// Each pair takes either sign with the same chance. Halving is exact, while the binomial
/// distribution of `statrs` goes through logarithms and would change the last digits of `p`.
fn sign_chances(count: usize) -> Vec<f64> {
    (0..count).fold(vec![1.0], |chances, _| mixed(&chances, &chances, 1, 0.5))
}

/// The largest value belongs to either side, with a chance in proportion to its size.
fn rank_sum_chances(base: usize, new: usize) -> Vec<f64> {
    let mut row = vec![vec![1.0]; new + 1];
    for of_base in 1..=base {
        for of_new in 1..=new {
            let is_new = of_new as f64 / (of_base + of_new) as f64;
            row[of_new] = mixed(&row[of_new], &row[of_new - 1], of_base, is_new);
        }
    }
    row.swap_remove(new)
}

/// `raised`, moved up by `step`, with chance `weight`; otherwise `plain`.
fn mixed(plain: &[f64], raised: &[f64], step: usize, weight: f64) -> Vec<f64> {
    let mut chances: Vec<f64> = plain.iter().map(|chance| chance * (1.0 - weight)).collect();
    chances.resize(raised.len() + step, 0.0);
    for (sum, chance) in chances[step..].iter_mut().zip(raised) {
        *sum += chance * weight;
    }
    chances
}

/// The `p` of a sign test when every pair agrees.
pub fn min_paired_p(pairs: usize) -> f64 {
    2.0 * 0.5_f64.powi(pairs.min(MAX_VALUES) as i32)
}

/// The `p` of a rank-sum test when the sides do not overlap.
pub fn min_unpaired_p(base: usize, new: usize) -> f64 {
    (1..=new).fold(2.0, |p, count| p * count as f64 / (base + count) as f64)
}

/// Holm's correction. Each corrected `p` can be compared with the significance level directly.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut corrected = vec![1.0; order.len()];
    let mut floor = 0.0_f64;
    for (rank, &index) in order.iter().enumerate() {
        floor = floor.max(p_values[index] * (order.len() - rank) as f64);
        corrected[index] = floor.min(1.0);
    }
    corrected
}
