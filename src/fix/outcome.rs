//! What `bench fix` found and did.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::proof::CpuProof;
use crate::record::OutputCheck;
use crate::result::CellResult;
use crate::rewrite::{Change, Holds, When};

#[derive(Default, Serialize, JsonSchema)]
pub struct Outcome {
    pub conclusion: Conclusion,
    /// What the model was fixed for, as in "the GPU".
    pub target: &'static str,
    /// Of the model that was written, or else of the original: the worst answer of its cells.
    pub output_check: OutputCheck,
    /// The model that was written, if any.
    pub output: Option<PathBuf>,
    pub original_sha256: String,
    /// The rules that changed the model that was written.
    pub rules: Vec<AppliedRule>,
    pub dropped_rules: Vec<DroppedRule>,
    /// Rules that might help, but hold only for some values, and so need `--data` or `--with`.
    pub withheld_rules: Vec<WithheldRule>,
    /// The original is broken on the CPU, so `cpu_proof` is against its repair.
    pub is_repaired: bool,
    /// How long it took to rewrite and write the model, without the runs that proved it.
    pub rewrite_seconds: Option<f64>,
    pub cpu_proof: Option<CpuProof>,
    /// With `--no-gpu`, in place of `before` and `after`.
    pub prediction: Option<Prediction>,
    /// What still keeps the model from running wholly and rightly on the target.
    pub remaining: Vec<Obstacle>,
    /// What the checks noted about the model, and rules that are left for the user to choose.
    pub caveats: Vec<String>,
    /// The original on the target, with one cell for each signature.
    #[serde(skip)]
    pub before: Vec<CellResult>,
    /// The same for the model that was written.
    #[serde(skip)]
    pub after: Vec<CellResult>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    /// The original is wholly delegated and right.
    NothingToFix,
    Fixed,
    /// A better model was written, but something remains.
    PartlyFixed,
    #[default]
    NotFixed,
}

#[derive(Serialize, JsonSchema)]
pub struct AppliedRule {
    pub name: &'static str,
    pub summary: &'static str,
    /// How many nodes of each op it replaced.
    pub ops: BTreeMap<String, usize>,
    /// Set for a rule that holds only for some values, or that changes how the model is called.
    pub caveat: Option<&'static str>,
    /// How many of its changes hold only for values that the graph does not prove.
    pub unproven: usize,
    /// It mends a model that is broken on the CPU.
    pub is_repair: bool,
    /// With `--faster`, the change in speed that the device measured for this rule.
    pub gain: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct WithheldRule {
    pub name: &'static str,
    /// How many more nodes of each op it would replace.
    pub ops: BTreeMap<String, usize>,
    /// The values that it holds for.
    pub condition: &'static str,
}

#[derive(Serialize, JsonSchema)]
pub struct DroppedRule {
    pub name: &'static str,
    pub reason: String,
}

/// The nodes that the target would take, as predicted from the graph alone.
#[derive(Serialize, JsonSchema)]
pub struct Prediction {
    pub before: NodeCount,
    pub after: Option<NodeCount>,
}

/// Of the model's largest signature.
#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
pub struct NodeCount {
    pub delegated_ops: usize,
    pub total_ops: usize,
}

#[derive(Default, PartialEq, Serialize, JsonSchema)]
pub struct Obstacle {
    pub reason: String,
    pub ops: Vec<String>,
    pub modules: Vec<String>,
    pub remedy: Option<String>,
    /// The original's nodes that the target gets wrong or fails on.
    pub nodes: Vec<usize>,
    /// Writes the smallest model that shows the fault.
    pub cut_command: Option<String>,
}

impl From<&Change> for AppliedRule {
    fn from(change: &Change) -> Self {
        Self {
            name: change.rule.name,
            summary: change.rule.summary,
            ops: change.ops.clone(),
            caveat: change.caveat(),
            unproven: change.unproven,
            is_repair: change.rule.when == When::CpuFails,
            gain: None,
        }
    }
}

impl From<&Change> for WithheldRule {
    fn from(change: &Change) -> Self {
        Self {
            name: change.rule.name,
            ops: change.ops.clone(),
            condition: match change.rule.holds {
                Holds::ForSomeValues(values) => values,
                Holds::Always => "",
            },
        }
    }
}

impl Obstacle {
    pub fn because(reason: String) -> Self {
        Self {
            reason,
            ..Self::default()
        }
    }
}
