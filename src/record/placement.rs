//! Where each node ran, and what it cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The log joined with the graph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Placement {
    pub graphs: Vec<GraphPlacement>,
    /// Why some graph is absent: its reconstruction disagreed with the runtime's counts.
    pub disagreements: Vec<String>,
}

/// The nodes of one subgraph, in the file's order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GraphPlacement {
    pub name: String,
    pub nodes: Vec<NodePlacement>,
    /// Partitions that run on the delegate.
    pub delegated_partitions: u32,
    /// Partitions that are left on the CPU.
    #[serde(rename = "cpu_stretches")]
    pub cpu_partitions: u32,
    /// Bytes that pass between the accelerator and the CPU in one inference.
    pub crossing_bytes: Option<u64>,
    /// The delegate's share of the nodes, from 0 to 1.
    pub share_by_count: f64,
    /// Its share of the estimated arithmetic.
    pub share_by_arithmetic: Option<f64>,
}

/// One node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodePlacement {
    pub op: String,
    /// The source module that it came from.
    pub module: Option<String>,
    pub ran_on: RanOn,
    /// Why the node is not on the requested accelerator.
    pub left_off: Option<LeftOff>,
    /// Why it was refused, as positions in the audit's `causes`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<u32>,
}

/// The kernel that ran a node.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum RanOn {
    Gpu,
    Npu,
    Xnnpack,
    PlainKernel,
    /// XNNPACK or a plain kernel: the evidence does not say which.
    Cpu,
}

/// Why a node stayed on the CPU.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum LeftOff {
    Refused,
    /// Supported, but separated from the delegated partition by a refused node.
    #[serde(rename = "stranded")]
    OutsidePartition,
}

/// Time per op, from a launch that was not timed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OpProfile {
    /// Slowest first.
    pub by_op: Vec<ProfileRow>,
    pub by_module: Vec<ProfileRow>,
}

/// The time of one kind of op, or one source module, in one inference.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProfileRow {
    pub name: String,
    pub nodes: u32,
    pub ms: f64,
}
