//! Where a measurement is published, which depends on its runtime.

use super::benchmark::{OUTPUT_CHECK, OUTPUT_CHECK_REASON, OWN_HARNESS};
use super::{
    AdapterField, Basis, Benchmark, BrowserBackend, BrowserEnv, BrowserRun, Date, DeviceSlug,
    Marks, ModelId, PublishedRun, RunFile, RunFileVersion, Text, device_label, estimates,
    published_figure, without_home_folders,
};
use crate::record::display::{SOFTWARE_GPU, STAND_IN_DEVICE};
use crate::record::{Accelerator, Measurement, Metric, OutputCheck, Provenance, Runtime, Shown};

/// A measurement in the published format.
pub enum Publication {
    /// A file of one run.
    RunFile(Box<RunFile>),
    /// A row of the card's `browser` block.
    Browser(Box<BrowserRun>),
    /// A row of the card's `cross_runtime` list.
    CrossRuntime(Box<Benchmark>),
}

impl Publication {
    /// The measurement must have passed the store's checks.
    pub fn of(measurement: &Measurement) -> Self {
        if measurement.engine.runtime.has_run_files() {
            Self::RunFile(Box::new(run_file(measurement)))
        } else if let Some(run) = browser_run(measurement) {
            Self::Browser(Box::new(run))
        } else {
            Self::CrossRuntime(Box::new(cross_runtime_row(measurement)))
        }
    }
}

fn run_file(it: &Measurement) -> RunFile {
    let sha256 = it.model.sha256.as_ref().and_then(|it| it.parse().ok());
    RunFile {
        schema_version: RunFileVersion::V1_0,
        model_id: ModelId::of(it),
        device: DeviceSlug(it.device.slug.clone()),
        artifact: Text::or_unknown(&it.model.artifact),
        artifact_sha256: sha256.into(),
        quantization: it.model.card.quantization.clone(),
        notes: None,
        results: vec![PublishedRun::from(it)],
    }
}

/// The `browser` block is for LiteRT.js alone, and cannot say which signature or shapes ran.
fn browser_run(it: &Measurement) -> Option<BrowserRun> {
    if it.engine.runtime != Runtime::LitertJs || it.conditions.workload().is_some() {
        return None;
    }
    let audit = &it.audit;
    let browser = it.engine.browser.as_ref()?;
    let difference = audit.parity.as_ref().and_then(|it| it.max_rel_diff);
    // The block can show doubt only as a difference with no verdict.
    let max_rel_diff = match audit.output_check() {
        OutputCheck::Unchecked => None,
        OutputCheck::Unsettled => Some(difference?),
        OutputCheck::Right | OutputCheck::Wrong => difference,
    };
    let adapter = audit.gpu_adapter.as_ref().map(|gpu| {
        let name = with_disclaimer(&gpu.name, gpu.software, SOFTWARE_GPU);
        [(AdapterField::Description, name)].into()
    });
    let machine = with_disclaimer(&it.device.slug, it.device.is_mock, STAND_IN_DEVICE);
    Some(BrowserRun {
        backend: match it.conditions.accelerator {
            Accelerator::Gpu => BrowserBackend::WebgpuMldrift,
            _ => BrowserBackend::WasmXnnpack,
        },
        loads: audit.loads,
        runs: audit.runs,
        full_delegation: audit.full_delegation,
        // The block has no failure class, so this is its only way to mark a run as wrong.
        output_match: if audit.runs && audit.is_failure() {
            Some(false)
        } else {
            audit.output_check().output_match()
        },
        max_rel_diff,
        latency_p50_ms: published_figure(&estimates(it), Metric::LatencyP50Ms),
        env: BrowserEnv {
            browser: Text::or_unknown(&browser.name),
            browser_version: Text::or_unknown(&browser.version),
            headless: browser.headless,
            os: Text::or_unknown(&browser.os),
            os_version: None,
            jspi: None,
            webgpu_adapter: adapter.into(),
            litertjs_core_version: Text::or_unknown(&it.engine.runtime_version),
            machine_label: Text::or_unknown(&machine),
        },
        date: Date::of(it),
        provenance: it.provenance,
    })
}

fn with_disclaimer(name: &str, applies: bool, disclaimer: &str) -> String {
    if applies {
        format!("{name} ({disclaimer})")
    } else {
        name.to_owned()
    }
}

/// A row has no field for a verdict, so a failed or wrong run has no figures, and its notes say why.
fn cross_runtime_row(it: &Measurement) -> Benchmark {
    let audit = &it.audit;
    let engine = &it.engine;
    let conditions = &it.conditions;
    let mut estimates = estimates(it);
    if !it.verdict().works() {
        estimates.clear();
    }
    let samples = estimates.values().map(|it| it.samples as u64).max();
    let nodes = audit.delegated_ops.zip(audit.total_ops);
    let notes = [
        Some(it.verdict().to_string()),
        audit.failure_class.clone(),
        nodes.map(|(taken, total)| format!("{taken} of {total} nodes")),
    ];
    let device = Text::or_unknown(&device_label(it));
    let runtime = engine.runtime.name();
    let backend = conditions.accelerator.into();
    let mut row = Benchmark {
        soc: it.device.soc.clone().into(),
        precision: conditions.precision.map(|it| it.name().to_owned()).into(),
        runs: samples.into(),
        statistic: samples.map(|_| "median".to_owned()).into(),
        provenance: match it.provenance {
            Provenance::Measured => Basis::Measured,
            Provenance::Example => Basis::Example,
        },
        notes: Some(Vec::from_iter(notes.into_iter().flatten()).join("; ")).into(),
        ..Benchmark::new(runtime, device, backend, OWN_HARNESS, Date::of(it))
    };
    let mut metrics = Vec::from_iter(Metric::shown_in(Shown::Summary));
    metrics.extend(
        estimates
            .keys()
            .filter(|it| matches!(it, Metric::Unknown(_))),
    );
    for metric in metrics {
        row.set_figure(metric, published_figure(&estimates, metric));
    }
    for name in Marks::of(it).names() {
        row.set_metric(name, Some(1));
    }
    row.set_metric(OUTPUT_CHECK, Some(audit.output_check().name()));
    let reason = audit.output_check_reason.as_deref();
    row.set_metric(OUTPUT_CHECK_REASON, reason.map(without_home_folders));
    for (name, text) in [
        ("measurement", it.id.as_str()),
        ("device", &it.device.slug),
        ("conditions", &conditions.requested().phrases().join(", ")),
        ("runtime_version", &engine.runtime_version),
        ("browser", engine.browser.as_ref().map_or("", |it| &it.name)),
    ] {
        row.set_metric(name, Some(text).filter(|text| !text.is_empty()));
    }
    row
}
