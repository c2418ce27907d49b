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
    pub effort: Effort,
    pub task: Task,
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
