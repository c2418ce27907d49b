//! Whether the output was right.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A graph's outputs against the CPU's, on the same inputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Parity {
    pub output_match: bool,
    /// `None` when a difference is not finite.
    pub max_abs_diff: Option<f64>,
    /// The maximum of `|out - ref| / max(|ref|, 1e-9)`.
    pub max_rel_diff: Option<f64>,
    /// The rule that was applied, in words.
    pub tolerance: String,
    /// NaN, infinite and all-zero outputs, by name.
    pub oddities: Vec<String>,
    /// After a mismatch: the output that is furthest off, with its figures, in words.
    pub worst_output: Option<String>,
    /// Set if the mismatch is with this file of `--reference`, and not with the CPU.
    pub reference: Option<String>,
    /// After a mismatch on OpenCL: the quantised inputs and outputs, which that delegate ignores.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub quantised_ports: Vec<String>,
    pub first_divergence: Option<Divergence>,
    /// The error at each node that the search for the first wrong node looked at, in node order.
    pub error_along_graph: Vec<NodeError>,
    /// Whether the outputs match in fp32; tried only after a mismatch.
    pub fp32_cures: Option<bool>,
}

/// The first node whose result differs from the CPU's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Divergence {
    /// Its index in the subgraph.
    pub node: u32,
    pub op: String,
    /// The source module that it came from.
    pub module: Option<String>,
    /// How its result differs.
    pub detail: String,
}

/// How far one node's result is from the CPU's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeError {
    /// Its index in the subgraph.
    pub node: u32,
    /// The norm of the difference over the norm of the CPU's result. `None` if that is not finite.
    pub relative_error: Option<f64>,
}

/// A language model's greedy answers to real prompts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Generation {
    pub answers: Vec<Answer>,
    /// The first thing wrong with them.
    pub problem: Option<String>,
}

/// One prompt, through the chat template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Answer {
    pub prompt: String,
    pub reply: Option<String>,
    /// What the suite says the reply must hold.
    pub expected: Option<String>,
    /// The CPU's reply, where another accelerator was measured.
    pub cpu_reply: Option<String>,
    /// What is wrong with the reply.
    pub problem: Option<String>,
}
