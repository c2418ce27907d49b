//! The verdict on a cell, and its proof.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Generation, OpProfile, Parity, Placement, Quality};

/// Whether the model ran, where, and whether its output was right.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Audit {
    /// The runtime accepted the model.
    pub loads: bool,
    /// It produced output on the requested accelerator. No speed is published otherwise.
    pub runs: bool,
    /// One of [`failure`], or a class from a later release.
    pub failure_class: Option<String>,
    /// The most telling line of a failure.
    pub error: Option<String>,
    /// Whether the requested accelerator's delegate took every signature whole.
    pub full_delegation: Option<bool>,
    /// The nodes that this delegate took of its largest subgraph; subgraphs are never summed.
    pub delegated_ops: Option<u32>,
    /// The nodes of that subgraph.
    pub total_ops: Option<u32>,
    pub subgraphs: Vec<Subgraph>,
    /// Why the delegate refused nodes.
    pub causes: Vec<Cause>,
    pub gpu_adapter: Option<GpuAdapter>,
    /// Known only with the model file.
    pub placement: Option<Placement>,
    pub parity: Option<Parity>,
    pub quality: Option<Quality>,
    pub generation: Option<Generation>,
    pub profile: Option<OpProfile>,
    pub evidence: Vec<Evidence>,
    /// What a reader should know before trusting the figures.
    pub caveats: Vec<String>,
    /// The finding and what to do about it, in a sentence.
    pub advice: Option<String>,
}

/// The values of [`Audit::failure_class`] that this release writes.
pub mod failure {
    pub const LOAD_FAILED: &str = "load_failed";
    pub const COMPILE_FAILED: &str = "compile_failed";
    pub const ENGINE_CREATE_FAILED: &str = "engine_create_failed";
    pub const INVOKE_FAILED: &str = "invoke_failed";
    pub const RUN_ERROR: &str = "run_error";
    pub const ZERO_THROUGHPUT: &str = "zero_throughput";
    pub const PROCESS_CRASHED: &str = "process_crashed";
    pub const OUT_OF_MEMORY: &str = "out_of_memory";
    pub const TIMEOUT: &str = "timeout";
    pub const SILENT_CPU_FALLBACK: &str = "silent_cpu_fallback";
    pub const DEGENERATE_OUTPUT: &str = "degenerate_output";
}

impl Audit {
    /// It failed or gave wrong output. Partial delegation is neither.
    pub fn is_failure(&self) -> bool {
        self.verdict().is_failure()
    }
}

/// What one delegate took of one subgraph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Subgraph {
    pub index: Option<u32>,
    pub name: Option<String>,
    /// As the runtime names it.
    pub delegate: String,
    /// The nodes that it took.
    pub delegated: u32,
    /// All the subgraph's nodes.
    pub total: Option<u32>,
    /// As the runtime counts them: CPU stretches included.
    pub partitions: Option<u32>,
}

/// Refusals that share a reason.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cause {
    /// `tensor_rank`, `data_type`, `unsupported_op`, `other`, …
    pub kind: String,
    /// The kind in words.
    pub reason: String,
    /// The number of refused lines, which is no count of nodes.
    pub count: u32,
    pub ops: Vec<String>,
    /// Source modules, with layer numbers folded.
    pub modules: Vec<String>,
    /// What the model's author can do about it.
    pub remedy: Option<String>,
    /// Nodes that the accelerator would gain without this cause; known only with the graph.
    pub nodes_won_back: Option<u32>,
    /// The same as a share of the graph's arithmetic; negative if the delegate would then compute less.
    pub arithmetic_share_won_back: Option<f64>,
}

/// The GPU that the runtime chose.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GpuAdapter {
    pub name: String,
    /// True for a driver that computes on the CPU.
    pub software: bool,
    /// The driver's name and version.
    #[serde(default)]
    pub driver: Option<String>,
}

/// A line behind a published value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub text: String,
    /// How many lines were folded into this one.
    pub count: u32,
    /// The file in the measurement's folder that holds the first of them.
    pub log: Option<String>,
    /// Counted from 1.
    pub line: Option<u64>,
}
