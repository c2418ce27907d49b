//! Whether the output was right.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::{Audit, FailureClass};

/// The answer to "Is the output right?". Where several checks answer, the last of these counts.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum OutputCheck {
    /// Nothing was compared.
    #[default]
    Unchecked,
    /// Everything that could be checked was checked, and passed.
    Right,
    /// The check covered only a part, or could not decide.
    Unsettled,
    Wrong,
}

impl OutputCheck {
    /// The name used in records, and shown to users.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The published field of that name. Doubt is null, and never a match.
    pub fn output_match(self) -> Option<bool> {
        match self {
            Self::Right => Some(true),
            Self::Wrong => Some(false),
            Self::Unsettled | Self::Unchecked => None,
        }
    }
}

impl Audit {
    /// The one answer that the terminal, the gate, the site and the exports all show.
    pub fn output_check(&self) -> OutputCheck {
        // Published runs and older measurements state no answer, so their other fields give it.
        let has_bad_reply = self.generation.iter().any(|check| check.problem.is_some());
        // A prompt that failed has a failure class, and says nothing about the output.
        if self.failure() == Some(FailureClass::DegenerateOutput)
            || (has_bad_reply && self.failure_class.is_none())
        {
            return OutputCheck::Wrong;
        }
        if self.stated_check.is_none() && self.has_doubt_of_release_0_2() {
            return OutputCheck::Unsettled;
        }
        let of_parity = match self.parity.as_ref().and_then(|parity| parity.output_match) {
            Some(true) => OutputCheck::Right,
            Some(false) => OutputCheck::Wrong,
            None => OutputCheck::Unchecked,
        };
        of_parity.max(self.stated_check.unwrap_or_default())
    }

    /// Release 0.2 stored a doubt as a pass with a caveat. Its wording is part of the stored format.
    fn has_doubt_of_release_0_2(&self) -> bool {
        const DOUBTS: [&str; 5] = [
            "seeded noise cannot settle",
            "than rounding usually is",
            "the selected items differ from",
            "so their match proves little",
            "amplifies the rounding of fp16",
        ];
        let is_wrong = self
            .parity
            .iter()
            .any(|parity| parity.output_match == Some(false));
        let is_doubt = |caveat: &String| DOUBTS.iter().any(|doubt| caveat.contains(doubt));
        !is_wrong && self.caveats.iter().any(is_doubt)
    }

    /// Adds one check's answer. The worst answer counts, with the first reason that was given for it.
    pub(crate) fn conclude(&mut self, answer: OutputCheck, reason: impl Into<String>) {
        if self.stated_check.is_none_or(|earlier| answer > earlier) {
            self.stated_check = Some(answer);
            self.output_check_reason = Some(reason.into());
        }
    }
}

/// A graph's outputs against the CPU's, on the same inputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Parity {
    /// `None` if the check could not decide.
    pub output_match: Option<bool>,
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
    #[serde(rename = "quantised_ports")]
    pub quantized_ports: Vec<String>,
    /// The first of `wrong_nodes`.
    pub first_divergence: Option<Divergence>,
    /// The nodes whose result differs from that of the CPU's kernel on the same inputs.
    pub wrong_nodes: Vec<u32>,
    /// The error of each node that was checked, in node order.
    pub error_along_graph: Vec<NodeError>,
    /// Whether the outputs match in fp32; tried only after a mismatch.
    pub fp32_cures: Option<bool>,
}

/// A node whose result differs from that of the CPU's kernel.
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

impl Divergence {
    /// `node 10 (CONV_2D in stem)`
    pub fn node_in_words(&self) -> String {
        match &self.module {
            Some(module) => format!("node {} ({} in {module})", self.node, self.op),
            None => format!("node {} ({})", self.node, self.op),
        }
    }
}

/// How far one node's result is from that of the CPU's kernel, on the same inputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeError {
    /// Its index in the subgraph.
    pub node: u32,
    /// The norm of the difference over the norm of the CPU's result. `None` if that is not finite.
    pub relative_error: Option<f64>,
    /// Its error as a multiple of its bound. Above 1, the node is wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub share_of_bound: Option<f64>,
}
