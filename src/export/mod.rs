//! One file per export format.

mod bencher;
mod csv;
mod github_action;
mod junit;
mod markdown;

pub use markdown::markdown_text;

use crate::record::published::{json_name, without_home_folders};
use crate::record::{Estimate, Measurement, Metric};

/// What `bench export` can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// One test case a cell, for CI
    Junit,
    /// A table for a pull request
    #[value(alias = "md")]
    Markdown,
    /// Every result, past ones included
    Csv,
    /// Bencher Metric Format, for its `json` adapter
    Bencher,
    /// For the tool `customSmallerIsBetter`
    GithubActionBenchmark,
}

/// Writes results, which must come the earliest first.
pub fn export(format: Format, results: &[Measurement]) -> std::io::Result<String> {
    let all: Vec<&Measurement> = results.iter().collect();
    let cells = || {
        let mut latest = crate::compare::latest(&all);
        latest.sort_by_cached_key(|cell| name(cell));
        // Two machines may both be `host`. As in a run file, the later one stands.
        latest.dedup_by_key(|cell| name(cell));
        latest
    };
    match format {
        Format::Junit => junit::write(&cells()),
        Format::Markdown => Ok(markdown::write(&cells())),
        Format::Csv => csv::write(&all),
        Format::Bencher => Ok(bencher::write(&cells())),
        Format::GithubActionBenchmark => Ok(github_action::write(&cells())),
    }
}

/// The figures that are worth following over time.
const TRACKED: [Metric; 9] = [
    Metric::LatencyP50Ms,
    Metric::LatencyP90Ms,
    Metric::LatencyAvgMs,
    Metric::PrefillTokensPerS,
    Metric::DecodeTokensPerS,
    Metric::TtftMs,
    Metric::InitColdMs,
    Metric::InitWarmMs,
    Metric::PeakMemMb,
];

/// None for a cell that failed: the speed of a wrong answer has no place in a trend.
fn tracked(cell: &Measurement) -> impl Iterator<Item = (Metric, Estimate)> {
    let known = TRACKED
        .into_iter()
        .filter_map(|metric| Some((metric, cell.estimate(metric)?)));
    known.filter(|(_, estimate)| cell.verdict().works() && estimate.low > 0.0)
}

/// The conditions, any engine but our own, and what must be said beside the numbers.
fn particulars(cell: &Measurement) -> Vec<String> {
    let engine = Some(cell.engine.name.clone()).filter(|name| !["", "builtin"].contains(&&**name));
    let disclaimers = cell.disclaimers().into_iter().map(String::from);
    cell.conditions
        .phrases()
        .into_iter()
        .chain(engine)
        .chain(disclaimers)
        .collect()
}

/// Stays the same from run to run and across runtime versions, so that trackers see one series.
fn name(cell: &Measurement) -> String {
    let name = format!(
        "{}/{}/{}",
        cell.model.id, cell.device.slug, cell.conditions.accelerator
    );
    match particulars(cell).join(", ") {
        about if about.is_empty() => name,
        about => format!("{name} ({about})"),
    }
}

/// `litert-lm 0.18.1`
fn runtime(cell: &Measurement) -> String {
    format!(
        "{} {}",
        json_name(cell.engine.runtime),
        cell.engine.runtime_version
    )
}

/// Why a cell failed or broke its budgets, in one line each.
fn complaints(cell: &Measurement) -> Vec<String> {
    let audit = &cell.audit;
    let failure = audit.is_failure().then(|| {
        let class = audit
            .failure_class
            .as_deref()
            .unwrap_or(cell.verdict().label());
        let cause = audit.error.as_deref().or(audit.advice.as_deref());
        cause.map_or(class.to_owned(), |cause| {
            format!("{class}: {}", without_home_folders(cause))
        })
    });
    failure
        .into_iter()
        .chain(cell.broken_budgets.iter().cloned())
        .collect()
}
