//! What `bench` asks of the runner and what comes back, both as JSON files.
//!
//! Reports are kept with measurements: add fields to [`Report`], and rename none.

use std::collections::BTreeMap;
use std::num::TryFromIntError;

use serde::{Deserialize, Serialize};

/// The first argument that makes either binary a runner; the second is the job's file.
pub const START_WORD: &str = "__runner";

/// Logged between the timed work and the generation check, whose errors are not the benchmark's.
pub const CHECK_BEGINS: &str = "bench-runner: the generation check begins";

/// Logged when the runner gives up on LiteRT's compiled model, and starts again in the interpreter.
pub const INTERPRETER_BEGINS: &str = "bench-runner: trying the classic interpreter";

/// Begins the line in which the figures are repeated for a reader of the log.
pub const FIGURES_BEGIN: &str = "bench-runner: measured";

/// One launch. Paths are the device's.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub family: Family,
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

/// The kind of runtime that a job's library holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    /// LiteRT and LiteRT-LM, which come in one library.
    #[default]
    Litert,
    OnnxRuntime,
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

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Graph(GraphTask),
    Language(LanguageTask),
}

/// A `.tflite` signature, or an `.onnx` graph.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GraphTask {
    /// `None` is the first.
    pub signature: Option<String>,
    /// By input name. An input that is not listed is seeded, at the size that the model gives it.
    pub inputs: BTreeMap<String, Input>,
    pub seeding: Seeding,
    /// A file whose bytes go before the model's. It holds a new root that points into the model, so
    /// that other tensors become outputs without the weights being sent again.
    pub model_prefix: Option<String>,
    /// How many samples are run to fill `outputs`. Timed passes all use the first.
    pub samples: u64,
    /// The file for the outputs. For each sample and each output in turn, it holds the number of
    /// bytes as a little-endian `u64`, and then the bytes.
    pub outputs: Option<String>,
}

impl Default for GraphTask {
    fn default() -> Self {
        Self {
            signature: None,
            inputs: BTreeMap::new(),
            seeding: Seeding::default(),
            model_prefix: None,
            samples: 1,
            outputs: None,
        }
    }
}

impl GraphTask {
    /// The shape that was chosen for an input, in the type that runtimes take.
    pub(super) fn sizes_of(&self, input: &str) -> Result<Option<Vec<i32>>, TryFromIntError> {
        let shape = self
            .inputs
            .get(input)
            .and_then(|input| input.shape.as_ref());
        let sizes = shape.map(|shape| shape.iter().map(|&size| size.try_into()).collect());
        sizes.transpose()
    }
}

/// What the user chose for one input.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// Raw little-endian samples, end to end; a single one serves for all. For a string input the
    /// file is the text. `None` seeds the input.
    pub file: Option<String>,
    pub shape: Option<Vec<usize>>,
}

/// The values of the inputs that have no file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Seeding {
    /// Floats from -1 to 1, and indices of 0 and 1.
    #[default]
    Signed,
    /// Floats above 0 and indices of 1, for a model that takes a root or a logarithm of an input,
    /// or divides by it.
    Positive,
}

/// A `.litertlm` bundle.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LanguageTask {
    pub prefill_tokens: u32,
    pub decode_tokens: u32,
    pub context_length: Option<u32>,
    /// Answered greedily through the chat template, after the timed work.
    pub prompts: Vec<String>,
    /// A UTF-8 file to score, after the timed work and before the prompts.
    pub text: Option<String>,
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
    /// As they were for the first sample.
    pub outputs: Vec<Port>,
    /// One for each prompt that was answered.
    pub replies: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<Kernel>,
    pub text_score: Option<TextScore>,
    /// The OpenCL device. On other interfaces the runtime's log names the GPU.
    pub gpu: Option<Gpu>,
    /// The CPUs that the process was allowed at the end of the timed work, as a hexadecimal mask.
    /// `None` if it was allowed all of them.
    pub affinity: Option<String>,
    pub npu_power_mode: Option<String>,
    /// The model ran in LiteRT's classic interpreter, as strings and computed output shapes need.
    pub used_interpreter: bool,
}

/// How likely a language model finds a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TextScore {
    /// The tokens that were scored.
    pub tokens: u64,
    /// The sum of their natural logarithms of probability. `None` if it is not finite.
    pub log_probability: Option<f64>,
}

/// A GPU, as its driver describes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    pub name: String,
    pub driver: String,
    /// The driver computes on the CPU.
    pub software: bool,
}

/// Whether a GPU's description names a driver that computes on the CPU. Some of them pose as a GPU.
pub fn is_software_driver(description: &str) -> bool {
    const NAMES: [&str; 5] = ["llvmpipe", "softpipe", "swiftshader", "pocl", "software"];
    let description = description.to_lowercase();
    NAMES.iter().any(|name| description.contains(name))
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

/// An input or output of a graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub name: String,
    pub element: Element,
    #[serde(default)]
    pub shape: Vec<usize>,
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
    /// In TensorFlow Lite's layout: a count, offsets, and the texts.
    String,
    /// Packed, complex and other types, which are handled as bytes.
    Opaque,
}
