//! One file per export format.

mod bencher;
mod cell_json;
mod csv;
mod github_action;
mod junit;
mod markdown;

pub use cell_json::CellJson;
pub use markdown::markdown_text;

use strum::{IntoStaticStr, VariantArray};

use crate::catalogue::without_home_folders;
use crate::record::{Estimate, Metric, Shown, Verdict};
use crate::result::{self, CellResult, grouped};

/// What `bench export` can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    Junit,
    Markdown,
    Csv,
    Bencher,
    GithubActionBenchmark,
}

/// A cell's current result, under a name that no other cell has.
struct Named<'a> {
    name: String,
    result: &'a CellResult,
}

/// Writes results, which must come the earliest first.
pub fn export(format: Format, results: &[CellResult]) -> std::io::Result<String> {
    match format {
        Format::Junit => junit::write(&current(results)),
        Format::Markdown => Ok(markdown::write(&current(results))),
        Format::Csv => csv::write(results),
        Format::Bencher => Ok(bencher::write(&current(results))),
        Format::GithubActionBenchmark => Ok(github_action::write(&current(results))),
    }
}

/// Cells that would share a name, such as two computers that are both `host`, also say how they differ.
fn current(results: &[CellResult]) -> Vec<Named<'_>> {
    let mut cells = Vec::new();
    for (name, same_name) in grouped(result::latest(results), |result| series_name(result)) {
        let keys = Vec::from_iter(same_name.iter().map(|result| result.key()));
        cells.extend(same_name.into_iter().map(|result| {
            let name = match result.key().distinctions(&keys).join(", ") {
                words if words.is_empty() => name.clone(),
                words => format!("{name} [{words}]"),
            };
            Named { name, result }
        }));
    }
    cells
}

/// Stays the same from run to run and from release to release, so that trackers see one series.
/// It therefore leaves out the runtime's version, and what a run only observes, such as its backend.
fn series_name(result: &CellResult) -> String {
    let mut about = result.conditions.requested().phrases();
    about.extend(result.setup.other_runtime());
    about.extend(remarks(result));
    let accelerator = if result.is_imported_figure() {
        &result.backend
    } else {
        result.conditions.accelerator.name()
    };
    let name = format!("{}/{}/{accelerator}", result.model.id, result.device.slug);
    if about.is_empty() {
        name
    } else {
        format!("{name} ({})", about.join(", "))
    }
}

/// Any engine but the built-in one, and what must be said beside the numbers.
fn remarks(result: &CellResult) -> Vec<String> {
    let engine = result.setup.engine.as_deref().filter(|&it| it != "builtin");
    let imported = result.is_imported_figure().then_some("imported figure");
    let words = engine.into_iter().chain(imported);
    words
        .chain(result.disclaimers())
        .map(String::from)
        .collect()
}

/// The figures to follow over time. A cell that failed or gave wrong output has none.
fn trend(result: &CellResult) -> impl Iterator<Item = (Metric, Estimate)> {
    let known =
        Metric::shown_in(Shown::Trend).filter_map(|metric| Some((metric, result.figure(metric)?)));
    known.filter(|(_, estimate)| estimate.low > 0.0)
}

/// Why a cell failed or broke its budgets.
fn failure_message(result: &CellResult) -> String {
    let audit = &result.audit;
    let verdict = result.verdict();
    let mut sentences = Vec::new();
    if verdict.is_failure() {
        let class = audit.failure_class.as_deref().unwrap_or(verdict.label());
        let reason = match verdict {
            Verdict::WrongOutput => audit.output_check_reason.as_ref(),
            _ => None,
        };
        sentences.push(
            match reason.or(audit.error.as_ref()).or(audit.advice.as_ref()) {
                Some(cause) => format!("{class}: {cause}"),
                None => class.to_owned(),
            },
        );
    }
    sentences.extend_from_slice(result.broken_budgets());
    let joined = sentences
        .into_iter()
        .reduce(|so_far, next| format!("{}; {next}", so_far.trim_end_matches('.')));
    without_home_folders(&joined.unwrap_or_default())
}
