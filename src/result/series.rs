//! Which results repeat an earlier one, and which are still current.

use super::{CellResult, Field, are_comparable, grouped};
use crate::catalogue::version_numbers;

/// The history of each cell, oldest first. The cells come in the order of their keys.
pub fn series<'a>(results: impl IntoIterator<Item = &'a CellResult>) -> Vec<Vec<&'a CellResult>> {
    let places = grouped(results, |it| {
        (&it.model.id, &it.device.slug, it.conditions.accelerator)
    });
    let mut all: Vec<_> = places.into_values().flat_map(split_by_cell).collect();
    all.sort_by_cached_key(|series| last(series).key());
    all
}

/// The current result of each cell, in the order of their keys.
pub fn latest<'a>(results: impl IntoIterator<Item = &'a CellResult>) -> Vec<&'a CellResult> {
    series(results).iter().map(|series| last(series)).collect()
}

/// A cell that fails on the newest runtime that it has tried, and was measured on an older one
/// afterwards, has two current results. Its history is then split, the newer versions first.
pub fn with_newer_failure_apart(series: Vec<&CellResult>) -> Vec<Vec<&CellResult>> {
    let version = |result: &CellResult| version_numbers(&result.setup.version);
    let current = version(last(&series));
    // A version without numbers, such as a build of one's own, is neither older nor newer.
    if current.is_empty() {
        return vec![series];
    }
    let (newer, others): (Vec<&CellResult>, _) =
        series.iter().partition(|it| version(it) > current);
    match newer.last() {
        Some(result) if result.verdict().is_failure() => vec![newer, others],
        _ => vec![series],
    }
}

fn last<'a>(series: &[&'a CellResult]) -> &'a CellResult {
    series[series.len() - 1]
}

fn split_by_cell(mut results: Vec<&CellResult>) -> Vec<Vec<&CellResult>> {
    results.sort_by_cached_key(|&result| result.moment());
    // The series that was extended most recently comes last.
    let mut all = Vec::<Vec<&CellResult>>::new();
    for result in results {
        let key = result.key();
        let same = all.iter().rposition(|series| last(series).key() == key);
        let found = same.or_else(|| all.iter().rposition(|series| follows(last(series), result)));
        let mut series = found.map_or(Vec::new(), |index| all.remove(index));
        // The base side of `--against` is the older one, even if the new side failed and finished first.
        let is_base_of_last =
            result.is_base() && series.last().is_some_and(|it| it.is_paired_with(result));
        series.insert(series.len() - usize::from(is_base_of_last), result);
        all.push(series);
    }
    all
}

/// Whether two results are of one cell although their keys differ. A failed run states fewer
/// conditions than one that worked, and so does the record of an older release.
fn follows(earlier: &CellResult, later: &CellResult) -> bool {
    let before = earlier.key();
    let now = later.key();
    let agree = |fields| before.only(fields) == now.only(fields);
    if (earlier.shares_run_with(later) && !earlier.is_paired_with(later))
        || !agree(&[Field::Signature, Field::Example])
        || !are_comparable(earlier, later)
    {
        return false;
    }
    if earlier.measurement().is_some() && later.measurement().is_some() {
        let one_failed = !(earlier.audit.runs && later.audit.runs);
        return one_failed || before.as_requested() == now.as_requested();
    }
    // The published runs of one day are different cells, however little they state.
    let states_little = |result: &CellResult| {
        result.run().is_some()
            && result.figures.is_empty()
            && result.conditions.prefill_tokens.is_none()
    };
    let fails_there = later.audit.is_failure() && agree(&[Field::MachineLabel, Field::Engine]);
    earlier.date < later.date
        && !later.is_imported_figure()
        && (states_little(earlier) || (states_little(later) && fails_there))
}
