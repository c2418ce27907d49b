//! A published run in our own terms, for the runs whose measurements we do not have.

use std::collections::{BTreeMap, HashMap};

use super::run::{CAVEAT_TAG, OUTPUT_CHECK_TAG};
use super::{
    BrowserRun, Card, DeviceRun, Marks, Optional, PublishedRun, RunFile, RunFileVersion, Text,
};
use crate::record::display::SOFTWARE_GPU;
use crate::record::{
    Accelerator, Attachment, Audit, CardDetails, Conditions, DeviceInfo, Evidence, GpuAdapter,
    Metric, ModelInfo, OutputCheck, Parity, Shown, Verdict,
};

impl PublishedRun {
    /// The conditions that the run states.
    pub fn conditions(&self) -> Conditions {
        let count = |name| Some(self.metric(name)? as u32).filter(|&count| count > 0);
        // The format has no place for the file's name or hash.
        let attachment = |name| {
            count(name).is_some().then(|| Attachment {
                name: Text::UNKNOWN.to_owned(),
                sha256: String::new(),
            })
        };
        let context_length = self.context_length.map(|tokens| tokens as u32);
        Conditions {
            signature: (*self.signature).clone(),
            prefill_tokens: count("prefill_tokens"),
            decode_tokens: count("decode_tokens"),
            context_length: context_length.or(count("max_num_tokens")),
            depth: count("depth"),
            image: attachment("with_image"),
            audio: attachment("with_audio"),
            speculative: self.metric("speculative").map(|value| value > 0.0),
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
        if !self.runs || self.verdict() == Verdict::FellBack {
            return BTreeMap::new();
        }
        let metrics = Metric::shown_in(Shown::Summary);
        let figures = metrics.filter_map(|metric| Some((metric, stated(metric)?)));
        figures.filter(|&(_, value)| value > 0.0).collect()
    }

    /// What its fields say, with repeated evidence folded.
    pub fn audit(&self) -> Audit {
        let nodes = |count: Option<u64>| u32::try_from(count?).ok();
        let tagged = |tag| {
            let lines = self.evidence.iter();
            lines.filter_map(move |line| Some(line.strip_prefix(tag)?.to_owned()))
        };
        let marks = self.marks();
        let reason = tagged(OUTPUT_CHECK_TAG).next();
        // An older run states no answer, and its `output_match` and caveats give one.
        let states_answer = marks.is_unsettled || reason.is_some();
        let stated_check =
            states_answer.then(|| output_check(self.output_match, marks.is_unsettled));
        // A reason without differences comes from another check than that of a graph's outputs.
        let has_parity = self.max_abs_diff.or(self.max_rel_diff).is_some()
            || (self.output_match.is_some() && reason.is_none());
        Audit {
            loads: self.loads,
            runs: self.runs,
            failure_class: (*self.failure_class).clone(),
            error: (*self.error).clone(),
            full_delegation: self.full_delegation,
            delegated_ops: nodes(*self.delegated_ops),
            total_ops: nodes(*self.total_ops),
            stated_check,
            output_check_reason: reason,
            gpu_adapter: marks.gpu_adapter(),
            parity: has_parity.then(|| Parity {
                output_match: self.output_match,
                max_abs_diff: self.max_abs_diff,
                max_rel_diff: self.max_rel_diff,
                ..Parity::default()
            }),
            evidence: folded(&self.evidence),
            caveats: tagged(CAVEAT_TAG).collect(),
            ..Audit::default()
        }
    }
}

/// The answer that the format's `output_match` and a run's mark give together.
fn output_check(output_match: Option<bool>, is_unsettled: bool) -> OutputCheck {
    match (output_match, is_unsettled) {
        (Some(false), _) => OutputCheck::Wrong,
        (_, true) => OutputCheck::Unsettled,
        (Some(true), false) => OutputCheck::Right,
        (None, false) => OutputCheck::Unchecked,
    }
}

impl Marks {
    /// The adapter's own name is only a part of the device's.
    pub fn gpu_adapter(self) -> Option<GpuAdapter> {
        self.is_software_gpu.then(|| GpuAdapter {
            name: SOFTWARE_GPU.to_owned(),
            software: true,
            driver: None,
        })
    }
}

impl BrowserRun {
    /// The block has no place for a mark. A difference that has no verdict stands for doubt.
    pub fn output_check(&self) -> OutputCheck {
        let is_unsettled = self.output_match.is_none() && self.max_rel_diff.is_some();
        output_check(self.output_match, is_unsettled)
    }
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
            is_mock: run.marks().is_mock,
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
