//! What is published of a measurement.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Number;

use super::run::{CAVEAT_TAG, MEASUREMENT_TAG, OUTPUT_CHECK_TAG};
use super::{Date, Env, Marks, PublishedRun, Text};
use crate::record::display::{NPU_EMULATOR, SOFTWARE_GPU, STAND_IN_DEVICE, tidy};
use crate::record::{
    Audit, Conditions, Estimate, Evidence, Measurement, Metric, Origin, OutputCheck, Parity, Shown,
    Sustained,
};

impl From<&Measurement> for PublishedRun {
    fn from(measurement: &Measurement) -> Self {
        let audit = &measurement.audit;
        let conditions = &measurement.conditions;
        let estimates = estimates(measurement);
        let figure = |metric| published_figure(&estimates, metric);
        let parity = audit.parity.as_ref();
        let sustained = measurement.sustained_speed();
        let mut metrics = further_figures(conditions, &estimates, sustained);
        for name in Marks::of(measurement).names() {
            metrics.insert(name.to_owned(), 1.into());
        }
        let mut evidence = evidence_lines(audit, &estimates, measurement.origin);
        evidence.extend(citation(measurement));
        Self {
            accelerator: conditions.accelerator.into(),
            loads: audit.loads,
            runs: audit.runs,
            failure_class: audit.failure_class.clone().into(),
            error: audit.error.as_deref().map(without_home_folders).into(),
            full_delegation: audit.full_delegation,
            delegated_ops: audit.delegated_ops.map(u64::from).into(),
            total_ops: audit.total_ops.map(u64::from).into(),
            output_match: audit.output_check().output_match(),
            max_abs_diff: parity.and_then(|parity| parity.max_abs_diff),
            max_rel_diff: parity.and_then(|parity| parity.max_rel_diff),
            latency_p50_ms: figure(Metric::LatencyP50Ms),
            prefill_tokens_per_s: figure(Metric::PrefillTokensPerS),
            decode_tokens_per_s: figure(Metric::DecodeTokensPerS),
            ttft_ms: figure(Metric::TtftMs),
            peak_mem_mb: figure(Metric::PeakMemMb),
            context_length: published_context_length(conditions),
            signature: conditions.signature.clone().into(),
            metrics: Some(metrics),
            evidence,
            env: env(measurement),
            date: Date::of(measurement),
            provenance: measurement.provenance,
        }
    }
}

/// The device's name, which says so if the device is a stand-in or its GPU is software.
pub fn device_label(measurement: &Measurement) -> String {
    let device = &measurement.device;
    let mut label = device.name_or_slug().to_owned();
    if device.is_npu_emulator() {
        label += &format!(" ({NPU_EMULATOR})");
    } else if device.is_mock {
        label += &format!(" ({STAND_IN_DEVICE})");
    }
    if let Some(gpu) = (measurement.audit.gpu_adapter.iter()).find(|gpu| gpu.software) {
        label += &format!(" ({SOFTWARE_GPU}: {})", gpu.name);
    }
    label
}

/// Every figure that the cell may publish.
pub fn estimates(measurement: &Measurement) -> BTreeMap<Metric, Estimate> {
    let samples = measurement.samples.iter();
    let metrics = BTreeSet::from_iter(samples.flat_map(|sample| sample.figures.keys()));
    metrics
        .into_iter()
        .filter_map(|&metric| Some((metric, measurement.estimate(metric)?)))
        .filter(|(_, estimate)| estimate.median.is_finite())
        .collect()
}

/// The format has no zero: an unknown figure is null.
pub(crate) fn published_figure(
    estimates: &BTreeMap<Metric, Estimate>,
    metric: Metric,
) -> Option<f64> {
    Some(tidy(estimates.get(&metric)?.median)).filter(|&median| median > 0.0)
}

pub(crate) fn published_context_length(conditions: &Conditions) -> Option<u64> {
    Some(u64::from(conditions.context_length?)).filter(|&tokens| tokens > 0)
}

/// A run's `metrics`: the intervals, and the figures that have no field of their own.
pub(crate) fn further_figures(
    conditions: &Conditions,
    estimates: &BTreeMap<Metric, Estimate>,
    sustained: Option<&Sustained>,
) -> BTreeMap<String, Number> {
    let mut metrics = BTreeMap::new();
    let mut put = |name: &str, value: Option<f64>| {
        if let Some(number) = value.map(tidy).and_then(Number::from_f64) {
            metrics.insert(name.to_owned(), number);
        }
    };
    // A failed run keeps its prompt length, which tells it from the other runs of its file.
    put("prefill_tokens", conditions.prefill_tokens.map(f64::from));
    put("threads", conditions.threads.map(f64::from));
    put("depth", conditions.depth.map(f64::from));
    put("speculative", conditions.speculative.map(f64::from));
    put("with_image", conditions.image.is_some().then_some(1.0));
    put("with_audio", conditions.audio.is_some().then_some(1.0));
    for (metric, estimate) in estimates {
        let name = metric.name();
        if !metric.is_shown_in(Shown::RunField) {
            put(name, Some(estimate.median));
        } else if estimate.samples > 1 {
            put(&format!("{name}_low"), Some(estimate.low));
            put(&format!("{name}_high"), Some(estimate.high));
        }
    }
    let reported = estimates.get(&Metric::InitReportedMs);
    put("init_s", reported.map(|estimate| estimate.median / 1000.0));
    let samples = estimates.values().map(|estimate| estimate.samples).max();
    put("samples", samples.map(|samples| samples as f64));
    if let Some(sustained) = sustained {
        put("seconds_until_throttled", sustained.seconds_until_throttled);
        put("seconds_until_slowed", sustained.slowed_after());
        put("sustained_share", sustained.remaining_share);
        put("energy_mj", sustained.energy_mj);
    }
    metrics
}

/// A run's `evidence`: the lines behind its figures and its verdict.
pub(crate) fn evidence_lines(
    audit: &Audit,
    estimates: &BTreeMap<Metric, Estimate>,
    origin: Origin,
) -> Vec<String> {
    let mut lines = Vec::from_iter(audit.evidence.iter().map(Evidence::folded));
    let has_field = |(metric, _): &(&Metric, _)| metric.is_shown_in(Shown::RunField);
    for (metric, estimate) in estimates.iter().filter(has_field) {
        let name = metric.name();
        let median = tidy(estimate.median);
        if estimate.samples > 1 {
            lines.push(format!(
                "{name} {median}: the median of {} launches, with {:.1}% confidence from {} to {}",
                estimate.samples,
                estimate.coverage * 100.0,
                tidy(estimate.low),
                tidy(estimate.high),
            ));
        } else if origin == Origin::Live {
            lines.push(format!("{name} {median}: from one launch"));
        }
    }
    if let Some(reason) = &audit.output_check_reason {
        lines.push(format!("{OUTPUT_CHECK_TAG}{reason}"));
    }
    if let Some(parity) = &audit.parity {
        lines.push(parity_line(parity, audit.output_check()));
        lines.extend(parity.oddities.iter().cloned());
    }
    lines.extend(audit.generation.iter().filter_map(|it| it.problem.clone()));
    lines.extend(audit.caveats.iter().map(|it| format!("{CAVEAT_TAG}{it}")));
    lines.iter().map(|it| without_home_folders(it)).collect()
}

fn parity_line(parity: &Parity, check: OutputCheck) -> String {
    let others = match &parity.reference {
        Some(reference) => format!("those of {reference}"),
        None => "the CPU's".to_owned(),
    };
    let outcome = match check {
        OutputCheck::Right => "match",
        OutputCheck::Wrong => "differ from",
        OutputCheck::Unsettled | OutputCheck::Unchecked => "are not known to match",
    };
    format!("outputs {outcome} {others}: {}", parity.tolerance)
}

/// The last line of evidence, by which a run names its measurement.
fn citation(measurement: &Measurement) -> Option<String> {
    let id = &measurement.id;
    let model = &measurement.model;
    let sha256 = model.sha256.as_deref().unwrap_or(Text::UNKNOWN);
    let file = Text::or_unknown(&model.artifact);
    let engine = &measurement.engine.name;
    (!id.is_empty())
        .then(|| format!("{MEASUREMENT_TAG}{id} of {file} (sha256 {sha256}) by engine {engine}"))
}

fn env(measurement: &Measurement) -> Env {
    let Measurement { device, engine, .. } = measurement;
    // The version names a folder.
    let version = engine.runtime_version.trim_start_matches('.');
    let is_unsafe = |letter: char| letter.is_control() || "/\\".contains(letter);
    let version = version.replace(is_unsafe, "-");
    let mut env = Env {
        device: Text::or_unknown(&device_label(measurement)),
        soc: device.soc.clone(),
        runtime: engine.runtime,
        runtime_version: Text::or_unknown(&version),
        vendor_sdk: engine.vendor_sdk.clone(),
        os_build: device.os_build.clone(),
        machine_label: None,
    };
    if measurement.origin == Origin::Live && engine.runtime.is_inside_litert_lm(&version) {
        env.mark_runtime();
    }
    env
}

/// Replaces the user's name in every path that leads through a home folder.
pub(crate) fn without_home_folders(text: &str) -> String {
    let mut text = text.to_owned();
    for home in ["/home/", "/Users/", "\\Users\\"] {
        if !text.contains(home) {
            continue;
        }
        let mut pieces = text.split(home);
        let mut scrubbed = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let in_name = |letter: char| letter.is_alphanumeric() || "._-@".contains(letter);
            scrubbed.extend([home, "USER", piece.trim_start_matches(in_name)]);
        }
        text = scrubbed;
    }
    text
}
