//! Each result of a cell's history, judged against the one before it.

use std::collections::{BTreeMap, VecDeque};

use super::spread::MAX_DAYS;
use super::{CellComparison, Pair, judge};
use crate::result::CellResult;

/// The comparisons of one `bench run`.
#[derive(Default)]
struct RunPairs<'a> {
    /// For each pair, the index of its series and of its new result in that series.
    positions: Vec<(usize, usize)>,
    pairs: Vec<Pair<'a>>,
    past: Vec<&'a CellResult>,
}

/// One comparison for each result of [`crate::result::series`], and `None` for the first of a series.
/// The results of one `bench run` are judged together, so that a large suite raises no more false
/// alarms than a small one.
pub fn history(all: &[Vec<&CellResult>]) -> Vec<Vec<Option<CellComparison>>> {
    let mut runs = BTreeMap::<&str, RunPairs>::new();
    for (row, series) in all.iter().enumerate() {
        // The last result of each day is all that the spread between days needs.
        let mut days = VecDeque::<&CellResult>::new();
        for (column, (&base, &new)) in (1..).zip(series.iter().zip(&series[1..])) {
            days.pop_back_if(|last| last.date == base.date);
            days.push_back(base);
            days.drain(..days.len().saturating_sub(MAX_DAYS));
            let run = runs.entry(new.run_id().unwrap_or(&new.id)).or_default();
            run.positions.push((row, column));
            run.pairs.push(Pair::Both(base, new));
            run.past.extend(&days);
        }
    }
    let mut judged = Vec::from_iter(all.iter().map(|series| vec![None; series.len()]));
    for run in runs.into_values() {
        let cells = judge(&run.pairs, &run.past).cells;
        for ((row, column), cell) in run.positions.into_iter().zip(cells) {
            judged[row][column] = Some(cell);
        }
    }
    judged
}
