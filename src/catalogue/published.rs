//! Where a measurement is published, which depends on its runtime.

use std::collections::BTreeMap;

use serde_json::Value;

use super::benchmark::OWN_HARNESS;
use super::{
    AdapterField, Basis, Benchmark, BrowserBackend, BrowserEnv, BrowserRun, Date, ModelId, Run,
    RunFile, RunFileVersion, Text, device_label, estimates, published_figure,
};
use crate::record::display::{SOFTWARE_GPU, STAND_IN_DEVICE};
use crate::record::{Accelerator, Measurement, Metric, Provenance, Runtime, Shown};

/// A measurement in the published format.
pub enum Published {
    /// A file of one run.
    RunFile(Box<RunFile>),
    /// A row of the card's `browser` block.
    Browser(ModelId, Box<BrowserRun>),
    /// A row of the card's `cross_runtime` list.
    CrossRuntime(ModelId, Box<Benchmark>),
}

impl Published {
    /// `None` only for a measurement that the store would refuse.
    pub fn of(it: &Measurement) -> Option<Self> {
        let model_id = it.model.id.parse().ok()?;
        if !it.engine.runtime.has_run_files() {
            return Some(match browser_run(it) {
                Some(run) => Self::Browser(model_id, Box::new(run)),
                None => Self::CrossRuntime(model_id, Box::new(cross_runtime_row(it))),
            });
        }
        Some(Self::RunFile(Box::new(RunFile {
            schema_version: RunFileVersion::V1_0,
            model_id,
            device: it.device.slug.parse().ok()?,
            artifact: Text::or_unknown(&it.model.artifact),
            artifact_sha256: it
                .model
                .sha256
                .as_ref()
                .and_then(|it| it.parse().ok())
                .into(),
            quantization: it.model.card.quantization.clone(),
            notes: None,
            results: vec![Run::from(it)],
        })))
    }
}

/// The `browser` block is for LiteRT.js alone, and cannot say which signature or shapes ran.
fn browser_run(it: &Measurement) -> Option<BrowserRun> {
    let fits = it.engine.runtime == Runtime::LitertJs && it.conditions.workload().is_none();
    let (audit, browser) = (&it.audit, it.engine.browser.as_ref().filter(|_| fits)?);
    let adapter = audit.gpu_adapter.as_ref().map(|gpu| match gpu.software {
        true => format!("{} ({SOFTWARE_GPU})", gpu.name),
        false => gpu.name.clone(),
    });
    let stand_in = it.device.stand_in.then(|| format!(" ({STAND_IN_DEVICE})"));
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
            audit.output_match()
        },
        max_rel_diff: audit.parity.as_ref().and_then(|it| it.max_rel_diff),
        latency_p50_ms: published_figure(&estimates(it), Metric::LatencyP50Ms),
        env: BrowserEnv {
            browser: Text::or_unknown(&browser.name),
            browser_version: Text::or_unknown(&browser.version),
            headless: browser.headless,
            os: Text::or_unknown(&browser.os),
            os_version: None,
            jspi: None,
            webgpu_adapter: adapter
                .map(|name| [(AdapterField::Description, name)].into())
                .into(),
            litertjs_core_version: Text::or_unknown(&it.engine.runtime_version),
            machine_label: Text::or_unknown(
                &(it.device.slug.clone() + &stand_in.unwrap_or_default()),
            ),
        },
        date: Date::of(it),
        provenance: it.provenance,
    })
}

/// A row has no field for a verdict, so a failed or wrong run has no figures, and its notes say why.
fn cross_runtime_row(it: &Measurement) -> Benchmark {
    let (audit, engine) = (&it.audit, &it.engine);
    let mut estimates = estimates(it);
    estimates.retain(|_, _| it.verdict().works());
    let figure = |metric| published_figure(&estimates, metric);
    let own_fields = [
        Metric::LatencyP50Ms,
        Metric::DecodeTokensPerS,
        Metric::PeakMemMb,
    ];
    let further = Metric::shown_in(Shown::Summary).filter(|metric| !own_fields.contains(metric));
    let further = further.filter_map(|metric| Some((metric.name(), Value::from(figure(metric)?))));
    let texts = [
        ("measurement", Some(it.id.clone())),
        ("device", Some(it.device.slug.clone())),
        (
            "conditions",
            Some(it.conditions.requested().phrases().join(", ")),
        ),
        ("runtime_version", Some(engine.runtime_version.clone())),
        ("browser", engine.browser.as_ref().map(|it| it.name.clone())),
    ];
    let texts = texts
        .into_iter()
        .filter_map(|(name, text)| Some((name, text.filter(|it| !it.is_empty())?.into())));
    let metrics = further
        .chain(texts)
        .map(|(name, value)| (name.to_owned(), value));
    let nodes = audit.delegated_ops.zip(audit.total_ops);
    let notes = [
        Some(it.verdict().to_string()),
        audit.failure_class.clone(),
        nodes.map(|(taken, total)| format!("{taken} of {total} nodes")),
    ];
    let samples = estimates.values().map(|it| it.samples as u64).max();
    let device = Text::or_unknown(&device_label(it));
    Benchmark {
        soc: it.device.soc.clone().into(),
        precision: it
            .conditions
            .precision
            .map(|it| it.name().to_owned())
            .into(),
        latency_p50_ms: figure(Metric::LatencyP50Ms).into(),
        tokens_per_s: figure(Metric::DecodeTokensPerS).into(),
        peak_mem_mb: figure(Metric::PeakMemMb).into(),
        metrics: Some(BTreeMap::from_iter(metrics)),
        runs: samples.into(),
        statistic: samples.map(|_| "median".to_owned()).into(),
        provenance: match it.provenance {
            Provenance::Measured => Basis::Measured,
            Provenance::Example => Basis::Example,
        },
        notes: Some(Vec::from_iter(notes.into_iter().flatten()).join("; ")).into(),
        ..Benchmark::new(
            engine.runtime.name(),
            device,
            it.conditions.accelerator.into(),
            OWN_HARNESS,
            Date::of(it),
        )
    }
}
