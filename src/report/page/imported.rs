//! Figures that other programs took, in words for a table.

use crate::record::display::{counted, number};
use crate::record::{Metric, OutputCheck, Shown};
use crate::result::{CellResult, Source};

pub const PREFACE: &str =
    "Other programs took these by their own methods, and bench has not audited them.";

/// The figures in a line, after the verdict if the source states one.
pub fn outcome(row: &CellResult) -> String {
    let verdict = matches!(row.source, Source::BrowserRun(_)).then(|| row.verdict().to_string());
    let figures = Metric::shown_in(Shown::Column).map(|metric| {
        let figure = row.figure(metric)?.show(metric);
        Some(format!("{} {figure}", metric.label()))
    });
    // Most sources say nothing of the output, and the preface covers those.
    let answer = row
        .output_check()
        .filter(|&it| it != OutputCheck::Unchecked);
    let check = answer.map(|answer| format!("output {}", answer.name()));
    line([verdict, check].into_iter().chain(figures))
}

/// Whatever else the source states about the result.
pub fn further(row: &CellResult) -> String {
    match &row.source {
        Source::Benchmark(row) => line(row.further_facts().map(|(name, value)| {
            let text = value.as_str().map_or(value.to_string(), String::from);
            (!value.is_null()).then(|| format!("{name}: {text}"))
        })),
        Source::BrowserRun(run) => {
            let words = |gap| format!("maximum relative difference {}", number(gap));
            line([run.max_rel_diff.map(words)])
        }
        _ => String::new(),
    }
}

pub fn environment(row: &CellResult) -> String {
    let device = [Some(row.device_name()), row.soc()].map(|name| name.map(String::from));
    let details = match &row.source {
        Source::Benchmark(row) => vec![
            with_version(&row.harness, row.harness_version.as_deref()),
            (*row.precision).clone(),
            (*row.statistic).clone(),
            row.runs.map(|runs| counted(runs as usize, "run")),
            (*row.notes).clone(),
        ],
        Source::BrowserRun(run) => vec![
            with_version(&run.env.browser, Some(&run.env.browser_version)),
            run.env.headless.then(|| "headless".to_owned()),
            with_version(&run.env.os, run.env.os_version.as_deref()),
            row.audit.gpu_adapter.as_ref().map(|gpu| gpu.name.clone()),
        ],
        _ => Vec::new(),
    };
    line(device.into_iter().chain(details))
}

fn with_version(name: &str, version: Option<&str>) -> Option<String> {
    Some(version.map_or(name.to_owned(), |version| format!("{name} {version}")))
}

fn line(parts: impl IntoIterator<Item = Option<String>>) -> String {
    Vec::from_iter(parts.into_iter().flatten().filter(|part| !part.is_empty())).join(" · ")
}
