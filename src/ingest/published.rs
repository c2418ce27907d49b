//! Results from the published format: runs, browser runs and other programs' figures.

use std::collections::BTreeMap;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::audit::offline;
use crate::catalogue::{
    Basis, Benchmark, BrowserRun, Card, Published, Run, RunFile, Text, json_name, software_gpu_in,
};
use crate::model::Model;
use crate::plan::profile::slug;
use crate::record::display::{SOFTWARE_GPU, STAND_IN_DEVICE};
use crate::record::{
    Accelerator, Audit, Conditions, DeviceInfo, Estimate, GpuAdapter, Metric, ModelInfo, Parity,
    Provenance, Runtime, failure,
};
use crate::result::{CellResult, Setup, Source, grouped};
use crate::store::{CrossRuntimeRows, merge_rows};

/// Made of what identifies a run in the published format, so that a link to its page lasts.
fn run_id(file: &RunFile, run: &Run) -> String {
    let identity = json!([
        run.label(),
        *run.signature,
        run.date,
        run.env.runtime_version
    ]);
    id(&file.model_id, &file.device, &identity)
}

fn id(model: &str, device: &str, identity: &serde_json::Value) -> String {
    let digest = Sha256::digest(identity.to_string());
    format!("{model}__{device}-{}", hex::encode(&digest[..6]))
}

/// One run of `file`, with what an audit of its evidence adds.
pub fn from_run(file: &RunFile, run: Run, model: Option<&Model>) -> CellResult {
    let (_, conditions, mut audit) = offline::of_published(&run, model);
    audit.gpu_adapter = software_gpu_in(&run.env.device).or(audit.gpu_adapter);
    audit.caveats.extend(file.notes.clone());
    let env = &run.env;
    let label = env
        .machine_label
        .as_deref()
        .filter(|&label| label != &*file.device);
    CellResult {
        id: run_id(file, &run),
        model: file.model_info(),
        device: file.device_info(&run),
        backend: run.accelerator.to_string(),
        conditions,
        setup: Setup {
            runtime: env.runtime.name().to_owned(),
            version: env.plain_version().to_owned(),
            machine_label: label.map(String::from),
            vendor_sdk: env.vendor_sdk.clone(),
            ..Setup::default()
        },
        date: run.date.clone(),
        provenance: run.provenance,
        audit,
        figures: single_figures(
            run.figures()
                .into_iter()
                .map(|(metric, value)| (metric, Some(value))),
        ),
        source: Source::Run(Box::new(run)),
    }
}

/// The figures on cards, and those in tables whose model has no card yet.
/// Rows that repeat one of `known` are left out.
pub fn other_figures(
    cards: &[Card],
    tables: Vec<CrossRuntimeRows>,
    known: &[CellResult],
) -> Vec<CellResult> {
    let measurements = known.iter().filter_map(CellResult::measurement);
    let elsewhere = measurements.filter(|it| !it.engine.runtime.has_run_files());
    let ours = grouped(elsewhere, |it| &*it.model.id);
    let ours = |model: &str| ours.get(model).into_iter().flatten();

    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for table in tables {
        merge_rows(rows.entry(table.model_id).or_default(), table.rows);
    }
    let mut results = Vec::new();
    for card in cards {
        let model = &card.model.id;
        rows.insert(
            model.clone(),
            [&card.cross_runtime[..], &card.benchmarks].concat(),
        );
        for run in card.browser.iter().flat_map(|browser| &browser.backends) {
            let mut derived = ours(model).filter_map(|it| Published::of(it));
            if !derived.any(|it| matches!(it, Published::Browser(_, own) if *own == *run)) {
                results.push(from_browser_run(model, run));
            }
        }
    }
    for (model, mut rows) in rows {
        rows.retain(|row| !ours(&model).any(|it| row.measurement_id() == Some(&it.id)));
        results.extend(rows.into_iter().map(|row| from_benchmark(&model, row)));
    }
    results
}

fn from_benchmark(model: &str, row: Benchmark) -> CellResult {
    let further = |name: &str| row.metrics.as_ref()?.get(name);
    let count = |name| u32::try_from(further(name)?.as_u64()?).ok();
    let figures = single_figures(Metric::ALL.iter().map(|&metric| {
        let value = match metric {
            Metric::LatencyP50Ms => *row.latency_p50_ms,
            Metric::DecodeTokensPerS => *row.tokens_per_s,
            Metric::PeakMemMb => *row.peak_mem_mb,
            _ => further(metric.name()).and_then(|value| value.as_f64()),
        };
        (metric, value)
    }));
    let mut device = device_named(&row.device, row.soc.as_deref());
    // Whatever else the row states may tell it from another row of that runtime and device.
    let elsewhere = [
        "runtime_version",
        "threads",
        "prefill_tokens",
        "measurement",
        "device",
    ];
    let settings = row
        .settings()
        .filter(|(name, value)| !elsewhere.contains(&&***name) && !value.is_null());
    let settings = settings.map(|(name, value)| {
        format!(
            "{name} {}",
            value.as_str().map_or(value.to_string(), String::from)
        )
    });
    let label = Vec::from_iter(row.precision.iter().cloned().chain(settings)).join(", ");
    if let Some(own_name) = row.measurement_id().and(row.text_metric("device")) {
        device.slug = slug(own_name);
    }
    CellResult {
        id: id(model, &device.slug, &json!(row)),
        model: model_named(model),
        device,
        backend: row.backend.to_string(),
        conditions: Conditions {
            threads: count("threads"),
            prefill_tokens: count("prefill_tokens"),
            ..Conditions::on(Accelerator::of_backend(&row.backend))
        },
        setup: Setup {
            runtime: row
                .runtime
                .as_deref()
                .unwrap_or(Runtime::Litert.name())
                .to_owned(),
            version: row
                .text_metric("runtime_version")
                .unwrap_or_default()
                .to_owned(),
            engine: Some(row.harness.to_string()).filter(|harness| harness != Text::UNKNOWN),
            machine_label: Some(label).filter(|it| !it.is_empty()),
            ..Setup::default()
        },
        date: row.date.clone(),
        provenance: match row.provenance {
            Basis::Example => Provenance::Example,
            _ => Provenance::Measured,
        },
        audit: Audit {
            loads: !figures.is_empty(),
            runs: !figures.is_empty(),
            gpu_adapter: software_gpu_in(&row.device),
            ..Audit::default()
        },
        figures,
        source: Source::Benchmark(Box::new(row)),
    }
}

fn from_browser_run(model: &str, run: &BrowserRun) -> CellResult {
    let (env, backend) = (&run.env, json_name(run.backend));
    let accelerator = Accelerator::of_backend(&backend);
    let adapter = env
        .webgpu_adapter
        .iter()
        .flatten()
        .map(|(_, part)| part.trim());
    let adapter = Vec::from_iter(adapter.filter(|part| !part.is_empty())).join(" ");
    let device = device_named(&env.machine_label, None);
    CellResult {
        id: id(model, &device.slug, &json!(run)),
        model: model_named(model),
        device,
        backend,
        conditions: Conditions::on(accelerator),
        setup: Setup {
            runtime: Runtime::LitertJs.name().to_owned(),
            version: env.litertjs_core_version.to_string(),
            browser: Some(env.browser.to_string()),
            ..Setup::default()
        },
        date: run.date.clone(),
        provenance: run.provenance,
        audit: Audit {
            loads: run.loads,
            runs: run.runs,
            failure_class: (!run.runs).then(|| failure::RUN_ERROR.to_owned()),
            full_delegation: run.full_delegation,
            parity: run.output_match.map(|output_match| Parity {
                output_match,
                max_rel_diff: run.max_rel_diff,
                ..Parity::default()
            }),
            gpu_adapter: (accelerator == Accelerator::Gpu && !adapter.is_empty()).then(|| {
                GpuAdapter {
                    software: adapter.to_lowercase().contains("swiftshader")
                        || adapter.contains(SOFTWARE_GPU),
                    name: adapter,
                    driver: None,
                }
            }),
            ..Audit::default()
        },
        figures: single_figures([(
            Metric::LatencyP50Ms,
            run.latency_p50_ms.filter(|_| run.runs),
        )]),
        source: Source::BrowserRun(Box::new(run.clone())),
    }
}

/// The format allows a zero, which can only mean that nothing was measured.
fn single_figures(
    values: impl IntoIterator<Item = (Metric, Option<f64>)>,
) -> BTreeMap<Metric, Estimate> {
    let estimate = |value: Option<f64>| Estimate::of(&[value.filter(|&value| value > 0.0)?]);
    let values = values.into_iter();
    values
        .filter_map(|(metric, value)| Some((metric, estimate(value)?)))
        .collect()
}

fn model_named(id: &str) -> ModelInfo {
    ModelInfo {
        id: id.to_owned(),
        ..ModelInfo::default()
    }
}

fn device_named(name: &str, soc: Option<&str>) -> DeviceInfo {
    DeviceInfo {
        slug: slug(name),
        name: name.to_owned(),
        soc: soc.map(String::from),
        stand_in: name.contains(STAND_IN_DEVICE),
        ..DeviceInfo::default()
    }
}
