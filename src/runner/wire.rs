//! What `bench` asks of the runner and what comes back, both as JSON files.
//!
//! Reports are kept with measurements: add fields to [`Report`], and rename none.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The first argument that makes either binary a runner; the second is the job's file.
pub const START_WORD: &str = "__runner";

/// Logged between the timed work and the generation check, whose errors are not the benchmark's.
pub const CHECK_BEGINS: &str = "bench-runner: the generation check begins";

/// Begins the line in which the figures are repeated for a reader of the log.
pub const FIGURES_BEGIN: &str = "bench-runner: measured";

/// One launch. Paths are the device's.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub library: String,
    pub model: String,
    pub report: String,
    pub backend: Backend,
    pub threads: Option<u32>,
    /// `None` leaves the GPU's precision to the runtime.
    pub fp32: Option<bool>,
    /// `None` turns the runtime's caches off.
    pub cache_dir: Option<String>,
    /// Holds the NPU's dispatch library and compiler plugin.
    pub npu_library_dir: Option<String>,
    pub effort: Effort,
    pub task: Task,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backend {
    Cpu,
    Gpu,
    Npu,
}

/// How long to work.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    /// One untimed pass.
    Once,
    /// Untimed passes under the runtime's profiler, for a graph.
    Profiled,
    /// Warm up, then time passes for at least this long.
    Timed { seconds: f64 },
    /// Work without a break, noting the rate as it changes.
    Sustained { seconds: f64 },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Graph(GraphTask),
    Language(LanguageTask),
}

/// A `.tflite` signature.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GraphTask {
    /// `None` is the first.
    pub signature: Option<String>,
    /// Raw files by input name. Other inputs are made from a fixed seed.
    pub inputs: BTreeMap<String, String>,
    /// Where to write the outputs, end to end.
    pub outputs: Option<String>,
}

/// A `.litertlm` bundle.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LanguageTask {
    pub prefill_tokens: u32,
    pub decode_tokens: u32,
    pub context_length: Option<u32>,
    /// Answered greedily through the chat template, after the timed work.
    pub prompts: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// The last stage begun.
    pub stage: Stage,
    pub error: Option<String>,
    /// The runtime's word that no node is left to the CPU; older runtimes do not say.
    pub all_off_cpu: Option<bool>,
    pub init_ms: Option<f64>,
    /// By the names that measurements use.
    pub figures: BTreeMap<String, f64>,
    pub settled: Option<bool>,
    /// (seconds since the start, inferences or decoded tokens a second)
    pub rates: Vec<(f64, f64)>,
    /// The inferences or decoded tokens of the whole sustained run.
    pub sustained_units: f64,
    pub outputs: Vec<Output>,
    /// One for each prompt that was answered.
    pub replies: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<Kernel>,
}

impl Report {
    pub(super) fn note(&mut self, metric: &str, value: f64) {
        // JSON has no NaN or infinity, and neither is a figure.
        if value.is_finite() {
            self.figures.insert(metric.to_owned(), value);
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Start,
    Load,
    Compile,
    CreateEngine,
    Invoke,
    Check,
    Done,
}

/// One step of a profiled inference.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    /// (subgraph, node), unless it is a delegate's own kernel.
    pub node: Option<(usize, usize)>,
    pub ms: f64,
}

/// One tensor in the outputs' file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub name: String,
    pub element: Element,
    pub bytes: usize,
    /// (scale, zero point)
    pub quantization: Option<(f32, i64)>,
}

/// A tensor's element type.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Element {
    Float64,
    Float32,
    Float16,
    Bfloat16,
    Int64,
    Int32,
    Int16,
    Int8,
    Uint64,
    Uint32,
    Uint16,
    Uint8,
    Bool,
    /// Packed, complex and other types, which are handled as bytes.
    Opaque,
}
