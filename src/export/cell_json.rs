//! The objects that `run --json` and `audit --json` print: a published run, and what it leaves out.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Number, json};

use crate::catalogue::{
    Date, PublishedRun, Text, estimates, evidence_lines, further_figures, published_context_length,
    published_figure, without_home_folders,
};
use crate::compare::CellComparison;
use crate::record::{
    Accelerator, Audit, Cause, Conditions, Divergence, EngineInfo, Estimate, Generation,
    GpuAdapter, Measurement, Metric, OpProfile, Origin, OutputCheck, Parity, Placement, Provenance,
    Quality, Runtime, SectionCheck, Side, Subgraph, Sustained, Verdict,
};

/// One cell. Whatever its source does not say is null.
#[derive(Default, Serialize, JsonSchema)]
pub struct CellJson<'a> {
    pub model_id: Option<&'a str>,
    /// The name of the device's profile.
    pub device: Option<&'a str>,
    /// The name of the model file.
    pub artifact: Option<&'a str>,
    /// The program that wrote a log.
    pub runner: Option<&'a str>,
    accelerator: Option<String>,
    verdict: Option<Verdict>,
    /// The runtime accepted the model.
    loads: Option<bool>,
    /// The model produced output on the requested accelerator.
    runs: Option<bool>,
    failure_class: Option<&'a str>,
    error: Option<String>,
    full_delegation: Option<bool>,
    delegated_ops: Option<u32>,
    total_ops: Option<u32>,
    output_check: OutputCheck,
    /// What that answer rests on, or why there is doubt.
    output_check_reason: Option<&'a str>,
    output_match: Option<bool>,
    max_abs_diff: Option<f64>,
    max_rel_diff: Option<f64>,
    latency_p50_ms: Option<f64>,
    prefill_tokens_per_s: Option<f64>,
    decode_tokens_per_s: Option<f64>,
    ttft_ms: Option<f64>,
    peak_mem_mb: Option<f64>,
    context_length: Option<u64>,
    signature: Option<String>,
    /// The intervals, and the figures that have no field of their own.
    #[schemars(with = "BTreeMap<String, f64>")]
    metrics: BTreeMap<String, Number>,
    evidence: Vec<String>,
    pub env: EnvJson,
    date: Option<Date>,
    provenance: Option<Provenance>,
    conditions: Option<ConditionsJson<'a>>,
    subgraphs: &'a [Subgraph],
    causes: &'a [Cause],
    first_divergence: Option<&'a Divergence>,
    gpu_adapter: Option<&'a GpuAdapter>,
    placement: Option<&'a Placement>,
    parity: Option<&'a Parity>,
    quality: Option<&'a Quality>,
    generation: Option<&'a Generation>,
    /// For a bundle: where each signature ran, and whether it was right.
    sections: &'a [SectionCheck],
    profile: Option<&'a OpProfile>,
    caveats: &'a [String],
    advice: Option<&'a str>,
    /// The rules of `bench fix` that apply to the model.
    fix_rules: &'a [String],
    #[serde(flatten)]
    measured: Option<MeasurementFields<'a>>,
    #[serde(flatten)]
    against: Option<AgainstFields<'a>>,
}

/// The device and the runtime.
#[derive(Default, Serialize, JsonSchema)]
pub struct EnvJson {
    device: Option<Text>,
    soc: Option<String>,
    runtime: Option<Runtime>,
    pub runtime_version: Option<String>,
    vendor_sdk: Option<String>,
    os_build: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    machine_label: Option<Text>,
}

/// A measurement's conditions, of which a log may not even state the accelerator.
#[derive(Serialize, JsonSchema)]
#[schemars(transform = allow_unknown_accelerator)]
struct ConditionsJson<'a> {
    #[serde(flatten)]
    all: &'a Conditions,
    /// In a JSON value, this replaces the field of the same name above.
    #[schemars(skip)]
    accelerator: Option<Accelerator>,
}

fn allow_unknown_accelerator(schema: &mut schemars::Schema) {
    if let Some(field) = schema.pointer_mut("/properties/accelerator") {
        *field = json!({"anyOf": [field, {"type": "null"}]});
    }
}

/// The fields that only a measurement has.
#[derive(Serialize, JsonSchema)]
struct MeasurementFields<'a> {
    /// The measurement's id.
    measurement: &'a str,
    /// The id of the `bench run`.
    #[serde(rename = "sitting")]
    run_id: Option<&'a str>,
    artifact_sha256: Option<&'a str>,
    #[serde(rename = "stand_in")]
    is_mock: bool,
    engine: &'a EngineInfo,
    estimates: BTreeMap<Metric, Estimate>,
    sustained: Option<&'a Sustained>,
    expected_failure: Option<&'a str>,
    broken_budgets: &'a [String],
}

/// The fields that `--against` adds.
#[derive(Serialize, JsonSchema)]
struct AgainstFields<'a> {
    side: Side,
    /// Null on the base side.
    comparison: Option<&'a CellComparison>,
}

impl<'a> CellJson<'a> {
    fn of_audit(audit: &'a Audit) -> Self {
        let parity = audit.parity.as_ref();
        Self {
            verdict: Some(audit.verdict()),
            loads: Some(audit.loads),
            runs: Some(audit.runs),
            failure_class: audit.failure_class.as_deref(),
            error: audit.error.as_deref().map(without_home_folders),
            full_delegation: audit.full_delegation,
            delegated_ops: audit.delegated_ops,
            total_ops: audit.total_ops,
            output_check: audit.output_check(),
            output_check_reason: audit.output_check_reason.as_deref(),
            output_match: audit.output_check().output_match(),
            max_abs_diff: parity.and_then(|it| it.max_abs_diff),
            max_rel_diff: parity.and_then(|it| it.max_rel_diff),
            subgraphs: &audit.subgraphs,
            causes: &audit.causes,
            first_divergence: parity.and_then(|it| it.first_divergence.as_ref()),
            gpu_adapter: audit.gpu_adapter.as_ref(),
            placement: audit.placement.as_ref(),
            parity,
            quality: audit.quality.as_ref(),
            generation: audit.generation.as_ref(),
            sections: &audit.sections,
            profile: audit.profile.as_ref(),
            caveats: &audit.caveats,
            advice: audit.advice.as_deref(),
            fix_rules: &audit.fix_rules,
            ..Self::default()
        }
    }

    /// A published run, with what an audit of it found.
    pub fn of_run(run: PublishedRun, audit: &'a Audit) -> Self {
        // Some published fall-backs carry the CPU's speed.
        let speed = |value: Option<f64>| match audit.verdict() {
            Verdict::FellBack => None,
            _ => value,
        };
        Self {
            accelerator: Some(run.accelerator.to_string()),
            max_abs_diff: run.max_abs_diff,
            max_rel_diff: run.max_rel_diff,
            latency_p50_ms: speed(run.latency_p50_ms),
            prefill_tokens_per_s: speed(run.prefill_tokens_per_s),
            decode_tokens_per_s: speed(run.decode_tokens_per_s),
            ttft_ms: speed(run.ttft_ms),
            peak_mem_mb: run.peak_mem_mb,
            context_length: run.context_length,
            signature: run.signature.into(),
            metrics: run.metrics.unwrap_or_default(),
            evidence: run.evidence,
            env: EnvJson {
                device: Some(run.env.device),
                soc: run.env.soc,
                runtime: Some(run.env.runtime),
                runtime_version: Some(run.env.runtime_version.to_string()),
                vendor_sdk: run.env.vendor_sdk,
                os_build: run.env.os_build,
                machine_label: run.env.machine_label,
            },
            date: Some(run.date),
            provenance: Some(run.provenance),
            ..Self::of_audit(audit)
        }
    }

    /// `compared` holds the comparisons that its run made, if any.
    pub fn of_measurement(it: &'a Measurement, compared: &'a [CellComparison]) -> Self {
        let is_own = |cell: &&CellComparison| cell.new.iter().any(|new| new.id == it.id);
        Self {
            model_id: Some(&it.model.id),
            device: Some(&it.device.slug),
            artifact: Some(&it.model.artifact),
            conditions: Some(ConditionsJson {
                all: &it.conditions,
                accelerator: Some(it.conditions.accelerator),
            }),
            measured: Some(MeasurementFields {
                measurement: &it.id,
                run_id: it.run_id.as_deref(),
                artifact_sha256: it.model.sha256.as_deref(),
                is_mock: it.device.is_mock,
                engine: &it.engine,
                estimates: estimates(it),
                sustained: it.sustained.as_ref(),
                expected_failure: it.expected_failure.as_deref(),
                broken_budgets: &it.broken_budgets,
            }),
            against: it.pairing.as_ref().map(|pairing| AgainstFields {
                side: pairing.side,
                comparison: compared.iter().find(is_own),
            }),
            ..Self::of_run(PublishedRun::from(it), &it.audit)
        }
    }

    /// One process of a log, which states neither its date nor its device.
    pub fn of_log(
        audit: &'a Audit,
        conditions: &'a Conditions,
        accelerator: Option<Accelerator>,
        figures: &BTreeMap<Metric, f64>,
        runtime: Option<Runtime>,
    ) -> Self {
        let estimate = |(&metric, &value): (&Metric, &f64)| {
            (audit.runs && value.is_finite()).then_some((metric, Estimate::of(&[value])?))
        };
        let estimates = figures.iter().filter_map(estimate).collect();
        let figure = |metric| published_figure(&estimates, metric);
        Self {
            accelerator: accelerator.map(|it| it.to_string()),
            latency_p50_ms: figure(Metric::LatencyP50Ms),
            prefill_tokens_per_s: figure(Metric::PrefillTokensPerS),
            decode_tokens_per_s: figure(Metric::DecodeTokensPerS),
            ttft_ms: figure(Metric::TtftMs),
            peak_mem_mb: figure(Metric::PeakMemMb),
            context_length: published_context_length(conditions),
            signature: conditions.signature.clone(),
            metrics: further_figures(conditions, &estimates, None),
            evidence: evidence_lines(audit, &estimates, Origin::ImportedLog),
            env: EnvJson {
                runtime,
                ..EnvJson::default()
            },
            provenance: Some(Provenance::Measured),
            conditions: Some(ConditionsJson {
                all: conditions,
                accelerator,
            }),
            ..Self::of_audit(audit)
        }
    }

    /// An excerpt of a log may show no outcome. Then `runs` is null, and `loads` is `loaded`.
    pub fn allowing_no_outcome(mut self, loaded: Option<bool>) -> Self {
        if self.verdict == Some(Verdict::NoResult) {
            self.loads = loaded;
            self.runs = None;
        }
        self
    }
}
