//! `bench.toml`: the models to run, how, and what is expected of them.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::record::{Accelerator, CardDetails, Precision};

/// The suite that `bench run` reads when it is given no model.
pub const FILE: &str = "bench.toml";
/// A thousand models take a tenth of this.
const MOST_BYTES: u64 = 8 << 20;

/// A suite. A flag on the command line overrides the key of the same name.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Suite {
    /// Those that a device lacks are left out. Without the key, each profile's own list holds.
    pub accelerators: Vec<Accelerator>,
    pub repeats: Option<NonZeroU32>,
    /// Seconds allowed for one launch.
    pub timeout: Option<NonZeroU32>,
    pub runtime_version: Option<String>,
    pub engine: Option<String>,
    pub workloads: Vec<Workload>,
    pub models: Vec<ModelEntry>,
}

/// One model.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelEntry {
    /// A file, relative to the suite; or `hf://repo/file@revision`; or a URL.
    pub path: String,
    pub sha256: Option<String>,
    /// Without it, the file's name gives one.
    pub id: Option<String>,
    /// In place of the suite's.
    #[serde(default)]
    pub accelerators: Vec<Accelerator>,
    /// In place of the suite's.
    #[serde(default)]
    pub workloads: Vec<Workload>,
    /// Without the key, all of them.
    #[serde(default)]
    pub signatures: Vec<String>,
    /// Raw files by input name, in place of seeded inputs.
    #[serde(default)]
    pub inputs: BTreeMap<String, PathBuf>,
    /// `false` turns the output checks off, as a model with random weights needs.
    pub check: Option<bool>,
    #[serde(default)]
    pub prompts: Vec<Prompt>,
    #[serde(default)]
    pub card: CardDetails,
    #[serde(default)]
    pub expected_failures: Vec<ExpectedFailure>,
    #[serde(default)]
    pub budgets: Vec<Budget>,
}

/// One set of conditions. Token counts apply to language models and precision to the GPU.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Workload {
    pub prefill_tokens: Option<NonZeroU32>,
    pub decode_tokens: Option<NonZeroU32>,
    pub context_length: Option<NonZeroU32>,
    pub threads: Option<NonZeroU32>,
    pub precision: Option<Precision>,
}

/// A question for a language model.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prompt {
    pub text: String,
    /// Words that the reply must hold.
    pub expect: Option<String>,
}

/// A failure that is recorded but is no finding. A key left out matches every cell.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExpectedFailure {
    pub accelerator: Option<Accelerator>,
    pub device: Option<String>,
    pub failure_class: Option<String>,
    pub reason: String,
}

/// Limits that a cell must keep. `accelerator` and `device` narrow the cells that they bind.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub accelerator: Option<Accelerator>,
    pub device: Option<String>,
    pub min_decode_tokens_per_s: Option<f64>,
    pub min_prefill_tokens_per_s: Option<f64>,
    pub max_latency_p50_ms: Option<f64>,
    pub max_peak_mem_mb: Option<f64>,
    pub full_delegation: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum SuiteError {
    #[error("there is no {}: name a model (`bench run model.tflite`), or write a suite with `bench init`", .0.display())]
    Missing(PathBuf),
    #[error("cannot read {}; it must be UTF-8 text", path.display())]
    Unreadable {
        path: PathBuf,
        source: std::io::Error,
    },
    #[error("{} is larger than {} MiB, which no suite is", .0.display(), MOST_BYTES >> 20)]
    TooLarge(PathBuf),
    #[error("{}: {reason}", path.display())]
    Invalid { path: PathBuf, reason: String },
    #[error("{} lists no model: add a [[models]] table with a `path`", .0.display())]
    Empty(PathBuf),
}

impl Suite {
    /// Reads a suite, and makes its paths relative to the working folder.
    pub fn read(path: &Path) -> Result<Self, SuiteError> {
        let size = path
            .metadata()
            .map_err(|_| SuiteError::Missing(path.to_owned()))?
            .len();
        if size > MOST_BYTES {
            return Err(SuiteError::TooLarge(path.to_owned()));
        }
        let text = std::fs::read_to_string(path).map_err(|source| SuiteError::Unreadable {
            path: path.to_owned(),
            source,
        })?;
        let mut suite: Self = toml::from_str(&text).map_err(|error| SuiteError::Invalid {
            path: path.to_owned(),
            reason: super::spelling::explain(&error),
        })?;
        if suite.models.is_empty() {
            return Err(SuiteError::Empty(path.to_owned()));
        }
        let folder = path.with_file_name("");
        for entry in &mut suite.models {
            if !entry.is_remote() {
                entry.path = folder.join(&entry.path).to_string_lossy().into_owned();
            }
            entry
                .inputs
                .values_mut()
                .for_each(|input| *input = folder.join(&input));
        }
        Ok(suite)
    }
}

impl Budget {
    pub fn sets_a_limit(&self) -> bool {
        let limit = (self.min_decode_tokens_per_s)
            .or(self.min_prefill_tokens_per_s)
            .or(self.max_latency_p50_ms)
            .or(self.max_peak_mem_mb);
        limit.is_some() || self.full_delegation
    }
}

impl ModelEntry {
    pub fn of(path: &str) -> Self {
        Self {
            path: path.to_owned(),
            ..Self::default()
        }
    }

    pub fn is_remote(&self) -> bool {
        self.path.contains("://")
    }
}
