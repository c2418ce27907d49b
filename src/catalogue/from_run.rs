//! A published run in our own terms, for the runs whose measurements we do not have.

use std::collections::{BTreeMap, HashMap};

use super::run::CAVEAT_LINE;
use super::{Card, DeviceRun, Optional, PublishedRun, RunFile, RunFileVersion, Text};
use crate::record::display::{SOFTWARE_GPU, STAND_IN_DEVICE};
use crate::record::{
    Accelerator, Audit, CardDetails, Conditions, DeviceInfo, Evidence, GpuAdapter, Metric,
    ModelInfo, Parity, Shown, Verdict,
};

impl PublishedRun {
    /// The conditions that the run states.
    pub fn conditions(&self) -> Conditions {
        let count = |name| Some(self.metric(name)? as u32).filter(|&count| count > 0);
        let context_length = self.context_length.map(|tokens| tokens as u32);
        Conditions {
            signature: (*self.signature).clone(),
            prefill_tokens: count("prefill_tokens"),
            decode_tokens: count("decode_tokens"),
            context_length: context_length.or(count("max_num_tokens")),
            threads: count("threads"),
            ..Conditions::on(Accelerator::of_backend(&self.accelerator))
        }
    }

    /// Its speeds and memory; none if it did not run where it was asked to.
    pub fn figures(&self) -> BTreeMap<Metric, f64> {
        let stated = |metric| match metric {
            Metric::LatencyP50Ms => self.latency_p50_ms,
            Metric::PrefillTokensPerS => self.prefill_tokens_per_s,
            Metric::DecodeTokensPerS => self.decode_tokens_per_s,
            Metric::TtftMs => self.ttft_ms,
            Metric::PeakMemMb => self.peak_mem_mb,
            _ => self.metric(metric.name()),
        };
        let ran_there = self.runs && self.verdict() != Verdict::FellBack;
        let metrics = Metric::shown_in(Shown::Summary).filter(|_| ran_there);
        let figures = metrics.filter_map(|metric| Some((metric, stated(metric)?)));
        figures.filter(|&(_, value)| value > 0.0).collect()
    }

    /// What its fields say, with repeated evidence folded.
    pub fn audit(&self) -> Audit {
        let nodes = |count: Option<u64>| u32::try_from(count?).ok();
        let lines = self.evidence.iter();
        let caveats = lines.filter_map(|line| line.strip_prefix(CAVEAT_LINE));
        Audit {
            loads: self.loads,
            runs: self.runs,
            failure_class: (*self.failure_class).clone(),
            error: (*self.error).clone(),
            full_delegation: self.full_delegation,
            delegated_ops: nodes(*self.delegated_ops),
            total_ops: nodes(*self.total_ops),
            parity: self.output_match.map(|output_match| Parity {
                output_match: Some(output_match),
                max_abs_diff: self.max_abs_diff,
                max_rel_diff: self.max_rel_diff,
                ..Parity::default()
            }),
            evidence: folded(&self.evidence),
            caveats: caveats.map(String::from).collect(),
            ..Audit::default()
        }
    }
}

/// The software GPU that a published device name mentions, as [`super::device_label`] writes it.
pub(crate) fn software_gpu_in(device_label: &str) -> Option<GpuAdapter> {
    let (_, rest) = device_label.split_once(SOFTWARE_GPU)?;
    let name = rest.strip_prefix(": ").and_then(|it| it.strip_suffix(')'));
    Some(GpuAdapter {
        name: name.unwrap_or(SOFTWARE_GPU).to_owned(),
        software: true,
        driver: None,
    })
}

impl RunFile {
    pub(crate) fn model_info(&self) -> ModelInfo {
        let artifact = Some(&*self.artifact).filter(|&name| name != Text::UNKNOWN);
        ModelInfo {
            id: self.model_id.to_string(),
            artifact: artifact.unwrap_or_default().to_owned(),
            sha256: self.artifact_sha256.as_deref().map(str::to_owned),
            card: CardDetails {
                quantization: self.quantization.clone(),
                ..CardDetails::default()
            },
            ..ModelInfo::default()
        }
    }

    pub(crate) fn device_info(&self, run: &PublishedRun) -> DeviceInfo {
        DeviceInfo {
            slug: self.device.to_string(),
            name: run.env.device.to_string(),
            soc: run.env.soc.clone(),
            os_build: run.env.os_build.clone(),
            is_mock: run.env.device.contains(STAND_IN_DEVICE),
        }
    }
}

impl Card {
    /// Each of its runs as a file of its own. A card does not say which artifact a run measured.
    pub fn run_files(&self) -> impl Iterator<Item = RunFile> {
        self.runs().iter().map(|entry| self.run_file(entry))
    }

    pub(crate) fn run_file(&self, entry: &DeviceRun) -> RunFile {
        RunFile {
            schema_version: RunFileVersion::V1_0,
            model_id: self.model.id.clone(),
            device: entry.device.clone(),
            artifact: Text::or_unknown(""),
            artifact_sha256: Optional::default(),
            quantization: None,
            notes: None,
            results: vec![entry.run.clone()],
        }
    }
}

/// Each distinct line once, with its count, in the order of first appearance.
fn folded(lines: &[String]) -> Vec<Evidence> {
    let mut evidence = Vec::<Evidence>::new();
    let mut positions = HashMap::new();
    for text in lines {
        let position = *positions.entry(text).or_insert_with(|| {
            evidence.push(Evidence {
                text: text.clone(),
                ..Evidence::default()
            });
            evidence.len() - 1
        });
        evidence[position].count += 1;
    }
    evidence
}
