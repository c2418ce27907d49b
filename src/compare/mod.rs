//! The only judge of regressions, and of which variant to ship. Touches nothing.

mod comparison;
mod exact;
mod gates;
mod history;
mod matching;
mod quality;
mod ranking;
mod speed;
mod spread;

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use comparison::*;
pub use history::history;
pub use ranking::{Entry, Ranking, rankings};

use crate::result::CellResult;

/// The chance that an unchanged suite shows any cell as faster or slower is at most this.
pub const SIGNIFICANCE: f64 = 0.05;
/// A smaller change is no regression, however certain.
pub const LEAST_CHANGE: f64 = 0.05;

/// Compares the latest result of each cell on either side.
/// `past` holds earlier results, which show how much a cell varies from day to day.
pub fn compare(base: &[&CellResult], new: &[&CellResult], past: &[&CellResult]) -> Comparison {
    judge(&matching::by_key(base, new), past)
}

/// Compares the two sides of a `bench run --against`. `None` for the results of anything else.
pub fn sides_of_run<'a>(results: impl IntoIterator<Item = &'a CellResult>) -> Option<Comparison> {
    let pairs = matching::by_pairing(results)?;
    let device_of = |pair: &Pair<'a>| {
        let shown = pair.shown();
        Some((&shown.device.slug, shown.pairing()?.device_position))
    };
    let devices = BTreeSet::from_iter(pairs.iter().filter_map(device_of));
    let mut comparison = judge(&pairs, &[]);
    // Phones of one model share a name, so the second of them is shown as `NAME-2`.
    for (cell, pair) in comparison.cells.iter_mut().zip(&pairs) {
        let device = device_of(pair)?;
        if let earlier @ 1.. = devices.range((device.0, 0)..device).count() {
            cell.device += &format!("-{}", earlier + 1);
        }
    }
    Some(comparison)
}

/// A cell's results on the two sides.
#[derive(Clone, Copy)]
enum Pair<'a> {
    Both(&'a CellResult, &'a CellResult),
    OnlyBase(&'a CellResult),
    OnlyNew(&'a CellResult),
}

impl<'a> Pair<'a> {
    /// The result that gives the cell its name.
    fn shown(self) -> &'a CellResult {
        let (Self::Both(_, result) | Self::OnlyBase(result) | Self::OnlyNew(result)) = self;
        result
    }
}

fn judge(pairs: &[Pair], past: &[&CellResult]) -> Comparison {
    let mut cells = Vec::from_iter(pairs.iter().map(|&pair| gates::cell(pair)));
    speed::judge(&mut cells, pairs, past);
    Comparison { cells }
}
