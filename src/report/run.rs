//! The results gathered by the `bench run` that measured them.

use super::variants::{Variants, variants};
use crate::compare::{self, Comparison};
use crate::result::{CellResult, grouped};

/// One `bench run`.
pub struct RunResults<'a> {
    pub id: &'a str,
    /// When its last cell finished: `2026-03-01 10:00:00 UTC`.
    pub time: String,
    /// In the order of a table's rows.
    pub results: Vec<&'a CellResult>,
    /// What `--against` found.
    pub comparison: Option<Comparison>,
    pub variants: Vec<Variants<'a>>,
}

/// The runs behind the results, the latest first.
pub fn runs(results: &[CellResult]) -> Vec<RunResults<'_>> {
    let by_id = grouped(results, |result| result.run_id());
    let runs = by_id.into_iter().filter_map(|(id, mut results)| {
        let id = id?;
        results.sort_by_cached_key(|&result| (result.key(), result.moment()));
        Some(RunResults {
            id,
            time: results.iter().map(|result| finished(result)).max()?,
            comparison: compare::sides_of_run(results.iter().copied()),
            variants: variants(&results),
            results,
        })
    });
    let mut runs: Vec<_> = runs.collect();
    runs.sort_by(|a, b| (&b.time, b.id).cmp(&(&a.time, a.id)));
    runs
}

fn finished(result: &CellResult) -> String {
    let time = (result.measurement()).and_then(|it| it.finished_at.as_deref());
    match time.map(str::parse::<jiff::Timestamp>) {
        Some(Ok(time)) => time.strftime("%F %T UTC").to_string(),
        _ => result.date.to_string(),
    }
}
