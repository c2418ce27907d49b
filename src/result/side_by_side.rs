//! Orders and tells apart the results that one table or chart shows.

use std::cmp::Ordering;

use super::CellResult;
use crate::record::display::Better;
use crate::record::{Estimate, Metric};

/// Orders two headline figures. A missing one is the slowest.
pub fn fastest_first(a: Option<(Metric, Estimate)>, b: Option<(Metric, Estimate)>) -> Ordering {
    let slowness = |speed: Option<(Metric, Estimate)>| match speed {
        Some((metric, figure)) if metric.better() == Some(Better::Higher) => -figure.median,
        Some((_, figure)) => figure.median,
        None => f64::INFINITY,
    };
    slowness(a).total_cmp(&slowness(b))
}

pub fn has_several_runtimes(results: &[&CellResult]) -> bool {
    (results.iter()).any(|result| result.setup.runtime != results[0].setup.runtime)
}

/// The `phrases` of `result` that some of the `others` lack.
pub fn distinguishing(
    result: &CellResult,
    others: &[&CellResult],
    phrases: fn(&CellResult) -> Vec<String>,
) -> Vec<String> {
    let others = Vec::from_iter(others.iter().copied().map(phrases));
    let mut own = phrases(result);
    own.retain(|phrase| others.iter().any(|theirs| !theirs.contains(phrase)));
    own
}
