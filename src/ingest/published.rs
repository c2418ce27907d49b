//! Results from the published format: runs, browser runs and other programs' figures.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::audit::{offline, suggest_fix};
use crate::catalogue::{
    Basis, Benchmark, BrowserRun, Card, Marks, Publication, PublishedRun, RunFile, Text,
};
use crate::model::Model;
use crate::plan::profile::slug;
use crate::record::{
    Accelerator, Audit, Conditions, DeviceInfo, Estimate, FailureClass, GpuAdapter, Metric,
    ModelInfo, Provenance, Runtime,
};
use crate::result::{CellResult, Setup, Source, grouped};
use crate::runner::wire::is_software_driver;
use crate::store::{CrossRuntimeRows, merge_rows};
use crate::target::Target;

/// One run of `file`, with what an audit of its evidence adds.
pub fn from_run(file: &RunFile, run: PublishedRun, model: Option<&Model>) -> CellResult {
    let (_, conditions, mut audit) = offline::of_published(&run, model);
    if let Some(model) = model {
        suggest_fix(&mut audit, &conditions, model, Target::possible_changes);
    }
    audit.gpu_adapter = match (audit.gpu_adapter, run.marks().gpu_adapter()) {
        (Some(named), Some(_)) => Some(GpuAdapter {
            software: true,
            ..named
        }),
        (named, marked) => named.or(marked),
    };
    audit.caveats.extend(file.notes.clone());
    let env = &run.env;
    let label = env.machine_label.as_deref();
    let identity = json!([run.label(), *run.signature, run.date, env.runtime_version]);
    CellResult {
        id: id(&file.model_id, &file.device, &identity),
        model: file.model_info(),
        device: file.device_info(&run),
        backend: run.accelerator.to_string(),
        conditions,
        setup: Setup {
            runtime: env.runtime.name().to_owned(),
            version: env.plain_version().to_owned(),
            machine_label: label.filter(|&it| it != &*file.device).map(String::from),
            vendor_sdk: env.vendor_sdk.clone(),
            ..Setup::default()
        },
        date: run.date.clone(),
        provenance: run.provenance,
        audit,
        figures: single_figures(run.figures()),
        source: Source::PublishedRun(Box::new(run)),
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
        let on_card = [&card.cross_runtime[..], &card.benchmarks].concat();
        rows.insert(model.clone(), on_card);
        let Some(browser) = &card.browser else {
            continue;
        };
        let derived = Vec::from_iter(ours(model).map(|it| Publication::of(it)));
        for run in &browser.backends {
            let is_same =
                |it: &Publication| matches!(it, Publication::Browser(own) if **own == *run);
            if !derived.iter().any(is_same) {
                results.push(from_browser_run(model, run));
            }
        }
    }
    for (model, mut rows) in rows {
        let measured = BTreeSet::from_iter(ours(&model).map(|it| &*it.id));
        rows.retain(|row| !row.measurement_id().is_some_and(|id| measured.contains(id)));
        results.extend(rows.into_iter().map(|row| from_benchmark(&model, row)));
    }
    results
}

fn from_benchmark(model: &str, row: Benchmark) -> CellResult {
    let count = |name| u32::try_from(row.metrics.as_ref()?.get(name)?.as_u64()?).ok();
    let stated = Metric::ALL
        .iter()
        .filter_map(|&it| Some((it, row.figure(it)?)));
    let figures = single_figures(stated);
    let mut device = device_named(&row.device, row.soc.as_deref(), row.marks());
    if let Some(own_name) = row.measurement_id().and(row.text_metric("device")) {
        device.slug = slug(own_name);
    }
    let runtime = row.runtime.as_deref().unwrap_or(Runtime::Litert.name());
    let version = row.text_metric("runtime_version").unwrap_or_default();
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
            runtime: runtime.to_owned(),
            version: version.to_owned(),
            engine: Some(row.harness.to_string()).filter(|harness| harness != Text::UNKNOWN),
            machine_label: other_settings(&row),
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
            stated_check: row.output_check(),
            output_check_reason: row.output_check_reason().map(String::from),
            gpu_adapter: row.marks().gpu_adapter(),
            ..Audit::default()
        },
        figures,
        source: Source::Benchmark(Box::new(row)),
    }
}

/// The settings that a result has no field for. They may be all that tells two rows apart.
fn other_settings(row: &Benchmark) -> Option<String> {
    let mut words = Vec::from_iter(row.precision.iter().cloned());
    for (name, value) in row.settings() {
        match (name.as_str(), value) {
            ("runtime_version" | "threads" | "prefill_tokens" | "measurement" | "device", _) => {}
            (_, Value::Null) => {}
            (_, Value::String(text)) => words.push(format!("{name} {text}")),
            _ => words.push(format!("{name} {value}")),
        }
    }
    Some(words.join(", ")).filter(|words| !words.is_empty())
}

fn from_browser_run(model: &str, run: &BrowserRun) -> CellResult {
    let env = &run.env;
    let backend = run.backend.to_string();
    let accelerator = Accelerator::of_backend(&backend);
    let marks = Marks::in_device_name(&env.machine_label);
    let device = device_named(&env.machine_label, None, marks);
    let latency = if run.runs { run.latency_p50_ms } else { None };
    let gpu_adapter = match accelerator {
        Accelerator::Gpu => webgpu_adapter(run),
        _ => None,
    };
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
            failure_class: (!run.runs).then(|| FailureClass::RunError.name().to_owned()),
            full_delegation: run.full_delegation,
            stated_check: Some(run.output_check()),
            gpu_adapter,
            ..Audit::default()
        },
        figures: single_figures(latency.map(|value| (Metric::LatencyP50Ms, value))),
        source: Source::BrowserRun(Box::new(run.clone())),
    }
}

fn webgpu_adapter(run: &BrowserRun) -> Option<GpuAdapter> {
    let parts = (*run.env.webgpu_adapter).as_ref()?.values();
    let name = Vec::from_iter(parts.map(|it| it.trim()).filter(|it| !it.is_empty())).join(" ");
    (!name.is_empty()).then(|| GpuAdapter {
        software: is_software_driver(&name),
        name,
        driver: None,
    })
}

/// `identity` is what identifies a result in the published format, so that a link to its page lasts.
fn id(model: &str, device: &str, identity: &Value) -> String {
    let digest = Sha256::digest(identity.to_string());
    format!("{model}__{device}-{}", hex::encode(&digest[..6]))
}

/// The format allows a zero, which can only mean that nothing was measured.
fn single_figures(values: impl IntoIterator<Item = (Metric, f64)>) -> BTreeMap<Metric, Estimate> {
    let measured = values.into_iter().filter(|&(_, value)| value > 0.0);
    let estimates = measured.filter_map(|(metric, value)| Some((metric, Estimate::of(&[value])?)));
    estimates.collect()
}

fn model_named(id: &str) -> ModelInfo {
    ModelInfo {
        id: id.to_owned(),
        ..ModelInfo::default()
    }
}

fn device_named(name: &str, soc: Option<&str>, marks: Marks) -> DeviceInfo {
    DeviceInfo {
        slug: slug(name),
        name: name.to_owned(),
        soc: soc.map(String::from),
        is_mock: marks.is_mock,
        ..DeviceInfo::default()
    }
}
