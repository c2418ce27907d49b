//! What `bench fix` found and did.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::proof::{CpuProof, GpuJudge};
use crate::audit;
use crate::model::Model;
use crate::result::CellResult;
use crate::rewrite::Change;

#[derive(Default, Serialize, JsonSchema)]
pub struct Outcome {
    pub conclusion: Conclusion,
    /// The model that was written, if any.
    pub output: Option<PathBuf>,
    pub original_sha256: String,
    /// The rules that changed the model that was written.
    pub rules: Vec<AppliedRule>,
    pub dropped_rules: Vec<DroppedRule>,
    /// How long it took to rewrite and write the model, without the runs that proved it.
    pub rewrite_seconds: Option<f64>,
    pub cpu_proof: Option<CpuProof>,
    /// With `--no-gpu`, in place of `before` and `after`.
    pub prediction: Option<Prediction>,
    /// What still keeps the model from running wholly and rightly on the GPU.
    pub remaining: Vec<Obstacle>,
    /// What the checks noted about the model, and rules that are left for the user to choose.
    pub caveats: Vec<String>,
    /// The original on the GPU, with one cell for each signature.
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
    /// Set for a rule that holds only for some values.
    pub caveat: Option<&'static str>,
}

#[derive(Serialize, JsonSchema)]
pub struct DroppedRule {
    pub name: &'static str,
    pub reason: String,
}

/// The nodes that the GPU would take, as predicted from the graph alone.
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
}

impl From<&Change> for AppliedRule {
    fn from(change: &Change) -> Self {
        Self {
            name: change.rule.name,
            summary: change.rule.summary,
            ops: change.ops.clone(),
            caveat: change.rule.caveat,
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

/// What keeps a model from running wholly and rightly, as its cells on the GPU show.
pub fn obstacles(cells: &[CellResult], judge: GpuJudge) -> Vec<Obstacle> {
    let mut all = Vec::new();
    for cell in cells {
        let audit = &cell.audit;
        let mut own = Vec::new();
        if let Err(rejection) = judge.one(cell) {
            own.push(Obstacle::because(format!("the model {rejection}")));
        }
        if audit.full_delegation != Some(true) {
            own.extend(audit.causes.iter().map(|cause| Obstacle {
                reason: cause.reason.clone(),
                ops: cause.ops.clone(),
                modules: cause.modules.clone(),
                remedy: cause.remedy.clone(),
            }));
            if own.is_empty() {
                let reason =
                    "the log does not show that the GPU took every node, and gives no cause";
                own.push(Obstacle::because(reason.to_owned()));
            }
        }
        own.retain(|obstacle| !all.contains(obstacle));
        all.extend(own);
    }
    all
}

/// What the GPU would take of a model, and what it would refuse.
pub fn predict(model: &Model) -> (NodeCount, Vec<Obstacle>) {
    let Some(preflight) = audit::preflight(model) else {
        return Default::default();
    };
    let each_signature = model.signatures().iter().zip(preflight.predicted_gpu_nodes);
    let counts = each_signature.map(|(signature, delegated_ops)| NodeCount {
        delegated_ops,
        total_ops: model.graph_of(signature).nodes.len(),
    });
    let refusals = preflight.predicted_refusals.into_iter();
    let obstacles = refusals.map(|refusal| Obstacle {
        reason: refusal.reason.to_owned(),
        ops: refusal.ops,
        modules: refusal.modules,
        remedy: Some(refusal.remedy.to_owned()),
    });
    let largest = counts.max_by_key(|count| count.total_ops);
    (largest.unwrap_or_default(), obstacles.collect())
}
