//! What comes back from a launch.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{NodeReport, RuntimePort, TextScore};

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
    pub outputs: Vec<RuntimePort>,
    /// One for each prompt that was answered.
    pub replies: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<Kernel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<NodeReport>,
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
    pub(crate) fn note(&mut self, metric: &str, value: f64) {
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
