//! A published run in our own terms, for the runs whose measurements we do not have.

use std::collections::BTreeMap;

use super::{Card, Optional, Run, RunFile, RunFileVersion, Text};
use crate::record::display::{SOFTWARE_GPU, STAND_IN_DEVICE};
use crate::record::{
    Accelerator, Audit, CardDetails, Conditions, DeviceInfo, EngineInfo, Evidence, FORMAT_VERSION,
    GpuAdapter, Measurement, Metric, ModelInfo, Origin, Parity, Sample, Verdict,
};

impl Run {
    /// The conditions that the run states.
    pub fn conditions(&self) -> Conditions {
        let count = |name| {
            self.metric(name)
                .filter(|&count| count >= 1.0)
                .map(|count| count as u32)
        };
        let kind = self.accelerator.split('_').next().unwrap_or_default();
        let accelerator = clap::ValueEnum::from_str(kind, true).unwrap_or(Accelerator::External);
        Conditions {
            signature: (*self.signature).clone(),
            prefill_tokens: count("prefill_tokens"),
            decode_tokens: count("decode_tokens"),
            context_length: self
                .context_length
                .map(|tokens| tokens as u32)
                .or(count("max_num_tokens")),
            threads: count("threads"),
            ..Conditions::on(accelerator)
        }
    }

    /// Its speeds and memory; none if it did not run where it was asked to.
    pub fn figures(&self) -> BTreeMap<Metric, f64> {
        let all = [
            (Metric::LatencyP50Ms, self.latency_p50_ms),
            (Metric::LatencyAvgMs, self.metric("latency_avg_ms")),
            (Metric::PrefillTokensPerS, self.prefill_tokens_per_s),
            (Metric::DecodeTokensPerS, self.decode_tokens_per_s),
            (Metric::TtftMs, self.ttft_ms),
            (Metric::PeakMemMb, self.peak_mem_mb),
        ];
        let stands = |value: &f64| *value > 0.0 && self.runs && self.verdict() != Verdict::FellBack;
        all.into_iter()
            .filter_map(|(metric, value)| Some((metric, value.filter(stands)?)))
            .collect()
    }

    /// What its fields say, with repeated evidence folded.
    pub fn audit(&self) -> Audit {
        let nodes = |count: Option<u64>| u32::try_from(count?).ok();
        Audit {
            loads: self.loads,
            runs: self.runs,
            failure_class: (*self.failure_class).clone(),
            error: (*self.error).clone(),
            full_delegation: self.full_delegation,
            delegated_ops: nodes(*self.delegated_ops),
            total_ops: nodes(*self.total_ops),
            parity: self.output_match.map(|output_match| Parity {
                output_match,
                max_abs_diff: self.max_abs_diff,
                max_rel_diff: self.max_rel_diff,
                ..Parity::default()
            }),
            evidence: folded(&self.evidence),
            ..Audit::default()
        }
    }
}

impl RunFile {
    /// One of its runs as a measurement of one sample, to compare or export. It has no id, and is never stored.
    pub fn as_measurement(&self, run: &Run) -> Measurement {
        let env = &run.env;
        let disclaimers = run.disclaimers();
        let software = disclaimers.contains(&SOFTWARE_GPU);
        let gpu_adapter = software.then(|| GpuAdapter {
            name: SOFTWARE_GPU.into(),
            software,
            driver: None,
        });
        Measurement {
            format_version: FORMAT_VERSION,
            pairing: None,
            id: String::new(),
            sitting: None,
            date: run.date.to_string(),
            finished_at: None,
            imported_at: None,
            origin: Origin::ImportedLog,
            provenance: run.provenance,
            model: ModelInfo {
                id: self.model_id.to_string(),
                artifact: self.artifact.to_string(),
                sha256: self.artifact_sha256.as_deref().map(str::to_owned),
                size_bytes: None,
                card: CardDetails::default(),
                fixed_from: None,
                external_weights: Default::default(),
            },
            device: DeviceInfo {
                slug: self.device.to_string(),
                name: env.device.to_string(),
                soc: env.soc.clone(),
                os_build: env.os_build.clone(),
                stand_in: disclaimers.contains(&STAND_IN_DEVICE),
            },
            engine: EngineInfo {
                name: String::new(),
                sha256: None,
                runtime: env.runtime,
                runtime_version: env.plain_version().to_owned(),
                runtime_sha256: None,
                vendor_sdk: env.vendor_sdk.clone(),
                browser: None,
            },
            conditions: run.conditions(),
            samples: vec![Sample {
                figures: run.figures(),
                ..Sample::default()
            }],
            sustained: None,
            audit: Audit {
                gpu_adapter,
                ..run.audit()
            },
            expected_failure: None,
            broken_budgets: Vec::new(),
            command: None,
        }
    }
}

impl Card {
    /// Each of its runs as a file of its own. A card does not say which artifact a run measured.
    pub fn run_files(&self) -> impl Iterator<Item = RunFile> {
        self.runs().iter().map(|entry| RunFile {
            schema_version: RunFileVersion::V1_0,
            model_id: self.model.id.clone(),
            device: entry.device.clone(),
            artifact: Text::or_unknown(""),
            artifact_sha256: Optional::default(),
            quantization: None,
            notes: None,
            results: vec![entry.run.clone()],
        })
    }
}

fn folded(lines: &[String]) -> Vec<Evidence> {
    let mut evidence = Vec::<Evidence>::new();
    let mut places = BTreeMap::new();
    for text in lines {
        let place = *places.entry(text).or_insert_with(|| {
            evidence.push(Evidence {
                text: text.clone(),
                ..Evidence::default()
            });
            evidence.len() - 1
        });
        evidence[place].count += 1;
    }
    evidence
}
