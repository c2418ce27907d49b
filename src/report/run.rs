//! The results gathered by the `bench run` that measured them.

use std::cmp::Reverse;

use super::badge::{Badge, tally};
use super::page::variants::{Variants, variants};
use crate::compare::{self, Comparison};
use crate::result::{CellResult, grouped};

/// One `bench run`.
pub struct Run<'a> {
    pub id: &'a str,
    /// In the order of a table's rows.
    pub results: Vec<&'a CellResult>,
    /// What `--against` found.
    pub comparison: Option<Comparison>,
    pub variants: Vec<Variants<'a>>,
}

/// The runs behind the results, the latest first.
pub fn runs(results: &[CellResult]) -> Vec<Run<'_>> {
    let by_id = grouped(results, |result| result.run_id());
    let runs = by_id.into_iter().filter_map(|(id, mut results)| {
        let id = id?;
        results.sort_by_cached_key(|&result| (result.key(), result.moment()));
        Some(Run {
            id,
            comparison: compare::sides_of_run(results.iter().copied()),
            variants: variants(&results),
            results,
        })
    });
    let mut runs: Vec<_> = runs.collect();
    runs.sort_by_cached_key(|run| Reverse((run.time(), run.id)));
    runs
}

impl Run<'_> {
    /// When its last cell finished: `2026-03-01 10:00:00 UTC`.
    pub fn time(&self) -> String {
        let times = self.results.iter().map(|result| {
            let finished = result
                .measurement()
                .and_then(|it| it.finished_at.as_deref()?.parse().ok());
            finished.map_or(result.date.to_string(), |time: jiff::Timestamp| {
                time.strftime("%F %T UTC").to_string()
            })
        });
        times.max().unwrap_or_default()
    }

    pub fn tally(&self) -> Vec<(Badge, usize)> {
        tally(&self.results)
    }
}
