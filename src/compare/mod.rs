//! Statistics and gates. Touches nothing.

mod exact;
mod gates;
mod likeness;
mod matching;
mod outcome;
mod speed;
mod spread;

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

pub use likeness::{Difference, differences};
pub use matching::latest;
pub use outcome::*;
pub use spread::MOST_DAYS;

use crate::record::Measurement;

/// The chance that an unchanged suite shows any cell as faster or slower is at most this.
pub const SIGNIFICANCE: f64 = 0.05;
/// A smaller change is no regression, however certain.
pub const LEAST_CHANGE: f64 = 0.05;

/// Compares the latest measurement of each cell on either side.
/// `past` holds earlier measurements, from which a cell's spread between days is learnt.
pub fn compare(base: &[&Measurement], new: &[&Measurement], past: &[&Measurement]) -> Comparison {
    judge(&matching::pairs(base, new), past)
}

/// Compares measurements that are already paired, as (base, new).
pub fn compare_pairs(pairs: &[(&Measurement, &Measurement)], past: &[&Measurement]) -> Comparison {
    let pairs: Vec<_> = pairs
        .iter()
        .map(|&(base, new)| Pair::Both(base, new))
        .collect();
    judge(&pairs, past)
}

/// A cell's measurements.
#[derive(Clone, Copy)]
enum Pair<'a> {
    Both(&'a Measurement, &'a Measurement),
    OnlyBase(&'a Measurement),
    OnlyNew(&'a Measurement),
}

fn judge(pairs: &[Pair], past: &[&Measurement]) -> Comparison {
    let mut cells: Vec<Cell> = pairs.iter().map(|&pair| gates::cell(pair)).collect();
    let comparable = cells
        .iter_mut()
        .zip(pairs)
        .filter_map(|(cell, pair)| match *pair {
            Pair::Both(base, new) if cell.differences.is_empty() => Some((cell, base, new)),
            _ => None,
        });
    speed::judge(comparable.collect(), past);
    Comparison { cells }
}
