//! A run file: one model on one device on one day.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::field::{count, not_empty, not_null, nullable, positive, positive_count};
use super::{Backend, Date, DeviceSlug, Marks, ModelId, Optional, Sha256, Text};
use crate::record::{Provenance, Runtime, Verdict};

/// `device_runs/<runtime_version>/<date>/<model_id>__<device>.json`
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunFile {
    pub schema_version: RunFileVersion,
    pub model_id: ModelId,
    pub device: DeviceSlug,
    /// The model file's name.
    pub artifact: Text,
    #[serde(default, skip_serializing_if = "Optional::is_left_out")]
    pub artifact_sha256: Optional<Sha256>,
    #[serde(deserialize_with = "nullable")]
    pub quantization: Option<String>,
    #[serde(default, deserialize_with = "not_null")]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    pub notes: Option<String>,
    #[serde(deserialize_with = "not_empty")]
    #[schemars(length(min = 1))]
    pub results: Vec<PublishedRun>,
}

/// The versions of a run file that this release reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RunFileVersion {
    #[serde(rename = "1.0")]
    V1_0,
}

/// What came of one accelerator, at one prompt length or on one signature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Run")]
pub struct PublishedRun {
    pub accelerator: Backend,
    /// The runtime accepted the model.
    pub loads: bool,
    /// It produced output.
    pub runs: bool,
    /// An open set, such as `load_failed` or `timeout`.
    #[serde(default, skip_serializing_if = "Optional::is_left_out")]
    pub failure_class: Optional<String>,
    #[serde(default, skip_serializing_if = "Optional::is_left_out")]
    pub error: Optional<String>,
    #[serde(deserialize_with = "nullable")]
    pub full_delegation: Option<bool>,
    #[serde(default, deserialize_with = "count")]
    #[serde(skip_serializing_if = "Optional::is_left_out")]
    pub delegated_ops: Optional<u64>,
    #[serde(default, deserialize_with = "count")]
    #[serde(skip_serializing_if = "Optional::is_left_out")]
    pub total_ops: Optional<u64>,
    /// Whether the output agrees with the CPU's.
    #[serde(deserialize_with = "nullable")]
    pub output_match: Option<bool>,
    #[serde(deserialize_with = "nullable")]
    pub max_abs_diff: Option<f64>,
    #[serde(deserialize_with = "nullable")]
    pub max_rel_diff: Option<f64>,
    #[serde(deserialize_with = "nullable")]
    pub latency_p50_ms: Option<f64>,
    #[serde(deserialize_with = "positive")]
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub prefill_tokens_per_s: Option<f64>,
    #[serde(deserialize_with = "positive")]
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub decode_tokens_per_s: Option<f64>,
    /// Time to the first token.
    #[serde(deserialize_with = "positive")]
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub ttft_ms: Option<f64>,
    #[serde(deserialize_with = "positive")]
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub peak_mem_mb: Option<f64>,
    #[serde(deserialize_with = "positive_count")]
    #[schemars(range(min = 1))]
    pub context_length: Option<u64>,
    /// The one that was run, in a file with several.
    #[serde(default, skip_serializing_if = "Optional::is_left_out")]
    pub signature: Optional<String>,
    /// Any further figures, by name.
    #[serde(default, deserialize_with = "not_null")]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "BTreeMap<String, f64>")]
    pub metrics: Option<BTreeMap<String, serde_json::Number>>,
    /// The lines behind the figures.
    pub evidence: Vec<String>,
    pub env: Env,
    pub date: Date,
    pub provenance: Provenance,
}

/// The device and runtime behind a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Env {
    pub device: Text,
    #[serde(deserialize_with = "nullable")]
    pub soc: Option<String>,
    #[serde(deserialize_with = "runtime_of_run")]
    #[schemars(extend("enum" = ["litert", "litert-lm"]))]
    pub runtime: Runtime,
    pub runtime_version: Text,
    #[serde(deserialize_with = "nullable")]
    pub vendor_sdk: Option<String>,
    #[serde(deserialize_with = "nullable")]
    pub os_build: Option<String>,
    /// Tells apart set-ups of one device.
    #[serde(default, deserialize_with = "not_null")]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Text")]
    pub machine_label: Option<Text>,
}

impl Runtime {
    /// Whether the format has run files for it. The other runtimes appear only on cards.
    pub(crate) fn has_run_files(self) -> bool {
        matches!(self, Self::Litert | Self::LitertLm)
    }
}

fn runtime_of_run<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Runtime, D::Error> {
    let runtime = Runtime::deserialize(input)?;
    if !runtime.has_run_files() {
        let cause = "a run's runtime is `litert` or `litert-lm`";
        return Err(serde::de::Error::custom(cause));
    }
    Ok(runtime)
}

// The format keeps text only in `evidence`, so a run's own texts are lines there, each with a tag.
// The tags are a part of the stored format.

/// The last line, whose next word is the id of the run's measurement.
pub(super) const MEASUREMENT_TAG: &str = "bench measurement ";
pub(super) const CAVEAT_TAG: &str = "caveat: ";
/// The reason for the answer of the output check.
pub(super) const OUTPUT_CHECK_TAG: &str = "output check: ";

impl RunFile {
    /// The name that the format gives this file.
    pub fn file_name(&self) -> String {
        format!("{}__{}.json", self.model_id, self.device)
    }
}

impl PublishedRun {
    /// One of [`Self::metrics`].
    pub fn metric(&self, name: &str) -> Option<f64> {
        self.metrics.as_ref()?.get(name)?.as_f64()
    }

    /// What tells this run from the others of its file: `gpu`, `gpu@128tok` or `gpu@decode`.
    pub fn label(&self) -> String {
        match (self.metric("prefill_tokens"), self.signature.as_deref()) {
            (Some(tokens), _) => format!("{}@{tokens}tok", self.accelerator),
            (None, Some(signature)) => format!("{}@{signature}", self.accelerator),
            (None, None) => self.accelerator.to_string(),
        }
    }

    /// The order of the runs in a file or on a card.
    pub fn order(&self) -> impl Ord + use<> {
        let tokens = self.metric("prefill_tokens").map(|tokens| tokens as u64);
        (self.accelerator.clone(), tokens, (*self.signature).clone())
    }

    /// The run in one word.
    pub fn verdict(&self) -> Verdict {
        Verdict::from_fields(
            self.runs,
            self.failure_class.as_deref(),
            self.output_match,
            self.full_delegation,
        )
    }

    pub fn marks(&self) -> Marks {
        Marks::read(|name| self.metric(name), &self.env.device)
    }

    /// The measurement from which `bench` derived this run, here or on another host.
    pub fn measurement_id(&self) -> Option<&str> {
        let line = self.evidence.last()?.strip_prefix(MEASUREMENT_TAG)?;
        line.split(' ').next()
    }
}

impl Env {
    /// The runtime's version, without the mark that [`Self::mark_runtime`] adds.
    pub fn plain_version(&self) -> &str {
        let version = &*self.runtime_version;
        version.strip_suffix(self.mark()).unwrap_or(version)
    }

    /// Turns `0.18.1` into `0.18.1+litert`. The format lets a version's folder hold one runtime.
    pub fn mark_runtime(&mut self) {
        let mark = self.mark();
        self.runtime_version.0.push_str(mark);
    }

    fn mark(&self) -> &'static str {
        match self.runtime {
            Runtime::LitertLm => "+litert-lm",
            _ => "+litert",
        }
    }
}

/// What the format orders runtime versions by: `2.1.0-rc1` gives 2, 1, 0, and `nightly-3` nothing.
pub(crate) fn version_numbers(version: &str) -> Vec<u64> {
    let mut parts = version.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    let numbers = parts.next().unwrap_or_default().split('.');
    numbers.map_while(|number| number.parse().ok()).collect()
}
