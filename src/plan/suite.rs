//! `bench.toml`: the models to run, how, and what is expected of them.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::spelling::explain;
use crate::audit::budget::{Budget, ExpectedFailure};
use crate::audit::generation::Prompt;
use crate::data::PixelRange;
use crate::record::{Accelerator, CardDetails, Precision};

/// The suite that `bench run` reads when it is given no model.
pub const FILE: &str = "bench.toml";
/// A thousand models take a tenth of this.
const MAX_MIB: u64 = 8;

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
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelEntry {
    /// A file, relative to the suite; or `hf://repo/file@revision`; or a URL.
    pub path: String,
    pub sha256: Option<String>,
    /// Without it, the file's name gives one.
    pub id: Option<String>,
    /// Replaces the suite's.
    #[serde(default)]
    pub accelerators: Vec<Accelerator>,
    /// Replaces the suite's.
    #[serde(default)]
    pub workloads: Vec<Workload>,
    /// Without the key, all of them.
    #[serde(default)]
    pub signatures: Vec<String>,
    /// By input name: an `.npy` file, a picture, a text for a string, or raw values.
    #[serde(default)]
    pub inputs: BTreeMap<String, PathBuf>,
    /// Many samples: an `.npz` file, or a folder whose sub-folders are the classes. For a language
    /// model, a JSON Lines file of questions and their answers.
    pub data: Option<PathBuf>,
    /// How many seeded samples are checked, if there is no `data`.
    pub samples: Option<NonZeroU32>,
    /// The output that the labels of `data` are scored on, if several could be.
    pub scores: Option<String>,
    /// The sizes of open dimensions, by input name.
    #[serde(default)]
    pub shapes: BTreeMap<String, Shapes>,
    /// The values that a picture's black and white become.
    pub pixel_range: Option<PixelRange>,
    /// Another model, or golden outputs as `.npz`, to compare the outputs with.
    pub reference: Option<String>,
    /// A text file on which to measure a language model's perplexity and KL divergence.
    pub text: Option<PathBuf>,
    /// PNG or JPEG pictures for a language model's timed prompt. Each has cells of its own.
    #[serde(default)]
    pub images: Vec<PathBuf>,
    /// WAV, FLAC or MP3 recordings for a language model's timed prompt. Each has cells of its own.
    #[serde(default)]
    pub audio: Vec<PathBuf>,
    /// A folder for each cell's outputs, as `.npz`.
    pub save_outputs: Option<PathBuf>,
    /// With `--against`, the outputs may be unrelated to the old model's.
    #[serde(default)]
    pub allow_output_change: bool,
    /// `false` checks only the outputs, and not each node.
    pub search: Option<bool>,
    /// `false` turns the output checks off.
    pub check: Option<bool>,
    /// `false` keeps every check but the one of the replies, as a language model with random weights needs.
    pub check_replies: Option<bool>,
    #[serde(default)]
    pub prompts: Vec<Prompt>,
    #[serde(default)]
    pub card: CardDetails,
    #[serde(default)]
    pub expected_failures: Vec<ExpectedFailure>,
    #[serde(default)]
    pub budgets: Vec<Budget>,
    /// The file was copied out of a bundle, to be checked as the engine would run it.
    #[serde(skip)]
    pub is_bundle_section: bool,
}

/// One set of conditions. Token counts apply to language models and precision to the GPU.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Workload {
    pub prefill_tokens: Option<NonZeroU32>,
    pub decode_tokens: Option<NonZeroU32>,
    pub context_length: Option<NonZeroU32>,
    /// The tokens that are already in the context when the timed prompt begins.
    pub depth: Option<u32>,
    /// Speculative decoding, for a bundle that has a drafter.
    pub speculative: Option<bool>,
    pub threads: Option<NonZeroU32>,
    pub precision: Option<Precision>,
}

/// One shape such as `"1x128"`, or a list of them, which is a sweep.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "a shape such as \"1x128\", or a list of such shapes"
)]
pub enum Shapes {
    One(String),
    Sweep(Vec<String>),
}

impl Shapes {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(shape) => std::slice::from_ref(shape),
            Self::Sweep(shapes) => shapes,
        }
    }
}

impl Suite {
    /// Reads a suite, and makes its paths relative to the working folder.
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let about = path.metadata().ok().with_context(|| {
            format!("there is no {name}: name a model (`bench run model.tflite`), or write a suite with `bench init`")
        })?;
        ensure!(
            about.len() <= MAX_MIB << 20,
            "{name} is larger than {MAX_MIB} MiB, the limit for a suite"
        );
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {name}; it must be UTF-8 text"))?;
        let mut suite: Self =
            toml::from_str(&text).map_err(|error| anyhow!("{name}: {}", explain(&error)))?;
        ensure!(
            !suite.models.is_empty(),
            "{name} lists no model: add a [[models]] table with a `path`"
        );
        let folder = path.with_file_name("");
        let resolve = |path: &Path| folder.join(super::home::expand(path));
        for entry in &mut suite.models {
            for model in [&mut entry.path].into_iter().chain(&mut entry.reference) {
                if !is_remote(model) {
                    *model = resolve(model.as_ref()).to_string_lossy().into_owned();
                }
            }
            let others = [&mut entry.data, &mut entry.text, &mut entry.save_outputs];
            let lists = (entry.inputs.values_mut())
                .chain(&mut entry.images)
                .chain(&mut entry.audio);
            for path in lists.chain(others.into_iter().flatten()) {
                *path = resolve(path);
            }
        }
        Ok(suite)
    }
}

pub fn is_remote(path: &str) -> bool {
    path.contains("://")
}

impl ModelEntry {
    pub fn of(path: &str) -> Self {
        Self {
            path: path.to_owned(),
            ..Self::default()
        }
    }

    /// Whether `name` is its id, the end of its path, or its file's stem.
    pub(super) fn is_called(&self, name: &str) -> bool {
        let path = Path::new(&self.path);
        self.id.as_deref() == Some(name)
            || path.ends_with(name)
            || path.file_stem().is_some_and(|stem| stem == name)
    }
}
