//! A card's figures from browsers, other runtimes and other harnesses, kept apart from ours.

use crate::record::display::{EXAMPLE_DATA, SOFTWARE_GPU, counted, number};
use crate::record::published::{Basis, Benchmark, BrowserRun, Card, json_name};
use crate::record::{Metric, Provenance, Verdict};

/// One table of such figures.
pub struct Block {
    pub title: &'static str,
    pub preface: &'static str,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub name: String,
    pub backend: String,
    pub verdict: Option<Verdict>,
    pub disclaimers: Vec<&'static str>,
    /// Each figure's name, and its value with the unit.
    pub figures: Vec<(&'static str, String)>,
    pub further: String,
    pub environment: String,
    pub date: String,
}

impl Row {
    /// The verdict and the figures in a line.
    pub fn outcome(&self) -> String {
        let figures = self
            .figures
            .iter()
            .map(|(name, value)| Some(format!("{name} {value}")));
        line(
            [self.verdict.map(|verdict| verdict.to_string())]
                .into_iter()
                .chain(figures),
        )
    }
}

/// The card's blocks that have rows.
pub fn blocks(card: &Card) -> Vec<Block> {
    let in_browsers = card.browser.iter().flat_map(|browser| &browser.backends);
    let all = [
        Block {
            title: "On other runtimes",
            preface: "Taken by other programs, under their own conditions. They are not ranked against the results above.",
            rows: card.cross_runtime.iter().map(benchmark).collect(),
        },
        Block {
            title: "In a browser",
            preface: "From the model's card. bench does not measure in browsers.",
            rows: in_browsers.map(browser_run).collect(),
        },
        Block {
            title: "By other harnesses",
            preface: "LiteRT figures from the model's card, which bench has not audited.",
            rows: card.benchmarks.iter().map(benchmark).collect(),
        },
    ];
    all.into_iter()
        .filter(|block| !block.rows.is_empty())
        .collect()
}

fn benchmark(row: &Benchmark) -> Row {
    let figures = [
        figure(
            Metric::LatencyP50Ms.label(),
            Metric::LatencyP50Ms,
            *row.latency_p50_ms,
        ),
        figure("throughput", Metric::DecodeTokensPerS, *row.tokens_per_s),
        figure(
            Metric::PeakMemMb.label(),
            Metric::PeakMemMb,
            *row.peak_mem_mb,
        ),
    ];
    let metrics = row
        .metrics
        .iter()
        .flatten()
        .filter(|(_, value)| !value.is_null());
    let metrics = metrics.map(|(name, value)| match value.as_str() {
        Some(text) => format!("{name}: {text}"),
        None => format!("{name}: {value}"),
    });
    let harness = [Some(&*row.harness), row.harness_version.as_deref()];
    Row {
        name: row.runtime.as_deref().unwrap_or("LiteRT").to_owned(),
        backend: line([Some(row.backend.to_string()), (*row.precision).clone()]),
        verdict: None,
        disclaimers: match row.provenance {
            Basis::Measured => vec![],
            Basis::VendorDoc => vec!["vendor's figure"],
            Basis::Inferred => vec!["inferred"],
            Basis::Example => vec![EXAMPLE_DATA],
        },
        figures: figures.into_iter().flatten().collect(),
        further: line(metrics.map(Some)),
        environment: line([
            Some(row.device.to_string()),
            (*row.soc).clone(),
            Some(harness.into_iter().flatten().collect::<Vec<_>>().join(" ")),
            (*row.statistic).clone(),
            row.runs.map(|runs| counted(runs as usize, "run")),
            (*row.notes).clone(),
        ]),
        date: row.date.to_string(),
    }
}

fn browser_run(run: &BrowserRun) -> Row {
    let env = &run.env;
    let failure = (!run.runs).then_some(crate::record::failure::RUN_ERROR);
    let verdict = Verdict::from_fields(run.runs, failure, run.output_match, run.full_delegation);
    let latency = run.latency_p50_ms.filter(|_| verdict.works());
    let backend = json_name(run.backend);
    let adapter = env
        .webgpu_adapter
        .iter()
        .flatten()
        .filter(|_| backend.starts_with("webgpu"));
    let adapter: Vec<_> = adapter
        .map(|(_, part)| part.trim())
        .filter(|part| !part.is_empty())
        .collect();
    let adapter = adapter.join(" ");
    let is_software = adapter.to_lowercase().contains("swiftshader");
    let disclaimers = [
        (is_software, SOFTWARE_GPU),
        (run.provenance == Provenance::Example, EXAMPLE_DATA),
    ];
    Row {
        name: format!("LiteRT.js {}", env.litertjs_core_version),
        backend,
        verdict: Some(verdict),
        disclaimers: disclaimers
            .into_iter()
            .filter_map(|(applies, words)| applies.then_some(words))
            .collect(),
        figures: Vec::from_iter(figure(
            Metric::LatencyP50Ms.label(),
            Metric::LatencyP50Ms,
            latency,
        )),
        further: line([run
            .max_rel_diff
            .map(|gap| format!("greatest relative difference {}", number(gap)))]),
        environment: line([
            Some(env.machine_label.to_string()),
            Some(format!("{} {}", env.browser, env.browser_version)),
            env.headless.then(|| "headless".to_owned()),
            Some(
                format!(
                    "{} {}",
                    env.os,
                    env.os_version.as_deref().unwrap_or_default()
                )
                .trim()
                .to_owned(),
            ),
            Some(adapter),
        ]),
        date: run.date.to_string(),
    }
}

/// The format allows a zero, which can only mean that nothing was measured.
fn figure(
    name: &'static str,
    unit_of: Metric,
    value: Option<f64>,
) -> Option<(&'static str, String)> {
    Some((name, unit_of.show(value.filter(|&value| value > 0.0)?)))
}

fn line(parts: impl IntoIterator<Item = Option<String>>) -> String {
    let parts: Vec<_> = parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .collect();
    parts.join(" · ")
}
