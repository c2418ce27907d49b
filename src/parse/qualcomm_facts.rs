//! What a log says about the work of an NPU's compiler.

use crate::record::{CauseKind, Evidence};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NpuFacts {
    /// In the order of the log.
    pub refusals: Vec<NpuRefusal>,
    /// The nodes that the compiled model still holds, as (subgraph, node) of its source.
    pub left_on_cpu: Vec<(u32, u32)>,
    /// The vendor's library says that it computes on the CPU in place of its NPU.
    pub on_cpu_device: Option<Evidence>,
}

/// A node that the compiler left to the CPU.
#[derive(Clone, Debug, PartialEq)]
pub struct NpuRefusal {
    /// `None` if the log ends before the line that names the subgraph.
    pub subgraph: Option<u32>,
    /// `None` where the compiler gives a reason without a node.
    pub node: Option<RefusedNode>,
    pub kind: CauseKind,
    pub reason: String,
    pub line: Evidence,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RefusedNode {
    pub index: u32,
    /// The op's number in the `.tflite` schema.
    pub op_code: u32,
    /// The name of its first result.
    pub result: Option<String>,
}

impl NpuRefusal {
    /// The same for the refusals of one op for one reason.
    pub fn key(&self) -> String {
        let op_code = self.node.as_ref().map_or(0, |node| node.op_code);
        format!("{op_code}: {}", self.reason)
    }
}
