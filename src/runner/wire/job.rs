//! What one launch is asked to do.

use serde::{Deserialize, Serialize};

use super::{GraphTask, LanguageTask};

/// One launch. Paths are the device's.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub family: RuntimeFamily,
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
    pub npu_options: Option<VendorOptions>,
    /// ONNX Runtime's way to the NPU, unless it is built into the runtime's library.
    pub npu_provider: Option<Provider>,
    pub effort: Effort,
    pub task: Task,
}

/// The options that a profile passes to an NPU's libraries.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VendorOptions {
    /// LiteRT's name for the vendor.
    pub identifier: String,
    /// One `key = value` on each line.
    pub lines: String,
}

/// An execution provider of ONNX Runtime that comes in a library of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provider {
    pub name: String,
    pub library: String,
    pub options: Vec<(String, String)>,
}

/// The kind of runtime that a job's library holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuntimeFamily {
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
