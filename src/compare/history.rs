//! Each result of a cell's history, judged against the one before it.

use std::collections::{BTreeMap, VecDeque};

use super::spread::MAX_DAYS;
use super::{CellComparison, Pair, judge};
use crate::result::CellResult;

/// One comparison for each result of [`crate::result::series`], and `None` for the first of a series.
/// The results of one `bench run` are judged together, so that a large suite raises no more false
/// alarms than a small one.
pub fn history(all: &[Vec<&CellResult>]) -> Vec<Vec<Option<CellComparison>>> {
    let mut runs = BTreeMap::<&str, (Vec<_>, Vec<_>, Vec<_>)>::new();
    for (row, series) in all.iter().enumerate() {
        // The last result of each day is all that the spread between days needs.
        let mut days = VecDeque::<&CellResult>::new();
        for (column, (&base, &new)) in (1..).zip(series.iter().zip(&series[1..])) {
            days.pop_back_if(|last| last.date == base.date);
            days.push_back(base);
            days.drain(..days.len().saturating_sub(MAX_DAYS));
            let (places, pairs, past) = runs.entry(new.run_id().unwrap_or(&new.id)).or_default();
            places.push((row, column));
            pairs.push(Pair::Both(base, new));
            past.extend(&days);
        }
    }
    let mut judged = Vec::from_iter(all.iter().map(|series| vec![None; series.len()]));
    for (places, pairs, past) in runs.into_values() {
        for ((row, column), cell) in places.into_iter().zip(judge(&pairs, &past).cells) {
            judged[row][column] = Some(cell);
        }
    }
    judged
}
