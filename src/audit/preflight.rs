//! What a target is likely to refuse or get wrong, from the graph alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::placement::flow::count;
use super::placement::gpu::GpuDelegate;
use crate::model::{Graph, Model, Node};
use crate::record::CauseKind;
use crate::rewrite::{Change, NodeAt, When};
use crate::target::{KnownRefusal, Partitions, Target, WrongKernel};

/// A prediction, not a measurement.
#[derive(Serialize)]
pub struct Preflight {
    pub predicted_refusals: Vec<PredictedRefusal>,
    /// Nodes that the target accepts, and then gets wrong or crashes on.
    pub predicted_faults: Vec<PredictedFault>,
    /// The largest first.
    pub large_tensors: Vec<LargeTensor>,
    /// How many nodes the target takes, in the order of the model's signatures.
    pub predicted_gpu_nodes: Vec<usize>,
    /// The rules of `bench fix` that apply whatever the precision.
    pub fix_rules: Vec<String>,
}

#[derive(Serialize)]
pub struct PredictedRefusal {
    pub kind: CauseKind,
    pub reason: &'static str,
    /// In all signatures together.
    pub nodes: usize,
    pub ops: Vec<String>,
    pub modules: Vec<String>,
    pub remedy: &'static str,
}

#[derive(Serialize)]
pub struct PredictedFault {
    pub cause: &'static str,
    /// In all signatures together.
    pub nodes: usize,
    pub ops: Vec<String>,
    pub modules: Vec<String>,
    /// The rule of `bench fix` that cures it.
    pub rule: Option<&'static str>,
}

/// A computed tensor that a phone may not have the memory for.
#[derive(Serialize)]
pub struct LargeTensor {
    pub graph: String,
    pub node: usize,
    pub op: String,
    pub module: Option<String>,
    pub bytes: u64,
}

/// The default limit of WebGPU on one buffer, and a large share of what a phone gives an app.
const LARGE_BYTES: u64 = 256 << 20;

/// `None` for a model that is not meant for LiteRT's delegates.
///
/// `find_changes` tries the target's rules, as [`Target::usual_changes`] does. That takes longer
/// than all the rest, so it is called only if there is some sign of a fault.
pub fn preflight_for(
    target: &Target,
    model: &Model,
    find_changes: impl FnOnce(&Target, &Model) -> Vec<Change>,
) -> Option<Preflight> {
    if !model.format().is_litert() || model.is_precompiled() {
        return None;
    }
    let refusals = target.refusals.iter();
    let predicted_refusals =
        Vec::from_iter(refusals.filter_map(|known| predict_refusal(target, known, model)));
    let has_suspects = |kernel: &WrongKernel| {
        find_nodes(model, |graph, node, _| (kernel.suspects)(graph, node)).count > 0
    };
    let mut changes = Vec::new();
    let large_tensors = large_tensors(model);
    if !predicted_refusals.is_empty()
        || !large_tensors.is_empty()
        || target.wrong_kernels.iter().any(has_suspects)
    {
        changes = find_changes(target, model);
    }
    let kernels = target.wrong_kernels.iter();
    let predicted_faults = kernels.filter_map(|kernel| predict_fault(kernel, model, &changes));
    let mut taken = BTreeMap::new();
    let taken_nodes = model.signatures().iter().map(|signature| {
        let count = || count_taken(target, model.graph_of(signature));
        *taken.entry(signature.graph).or_insert_with(count)
    });
    let rules = changes.iter().map(|change| change.rule);
    let rules = rules.filter(|rule| rule.when == When::Always);
    Some(Preflight {
        predicted_refusals,
        predicted_faults: predicted_faults.collect(),
        large_tensors,
        predicted_gpu_nodes: taken_nodes.collect(),
        fix_rules: rules.map(|rule| rule.name.to_owned()).collect(),
    })
}

fn large_tensors(model: &Model) -> Vec<LargeTensor> {
    let mut found = Vec::new();
    for graph in model.graphs() {
        for (number, node) in graph.nodes.iter().enumerate() {
            let sizes = node
                .outputs
                .iter()
                .filter_map(|id| graph.tensors[*id].bytes());
            let bytes = sizes.max().unwrap_or(0);
            if bytes >= LARGE_BYTES {
                found.push(LargeTensor {
                    graph: graph.name.clone(),
                    node: number,
                    op: node.name().to_owned(),
                    module: graph.module_of(node),
                    bytes,
                });
            }
        }
    }
    found.sort_by_key(|tensor| std::cmp::Reverse(tensor.bytes));
    found
}

fn predict_refusal(
    target: &Target,
    known: &KnownRefusal,
    model: &Model,
) -> Option<PredictedRefusal> {
    let found = find_nodes(model, |graph, node, _| target.predicts(known, graph, node));
    (found.count > 0).then_some(PredictedRefusal {
        kind: known.kind,
        reason: known.reason?,
        nodes: found.count,
        ops: Vec::from_iter(found.ops),
        modules: Vec::from_iter(found.modules),
        remedy: known.remedy,
    })
}

fn predict_fault(
    kernel: &WrongKernel,
    model: &Model,
    changes: &[Change],
) -> Option<PredictedFault> {
    let change = match kernel.rule {
        Some(rule) => Some(changes.iter().find(|change| change.rule == rule)?),
        None => None,
    };
    let found = find_nodes(model, |graph, node, at| {
        (kernel.suspects)(graph, node) && change.is_none_or(|change| change.nodes.contains(&at))
    });
    (found.count > 0).then_some(PredictedFault {
        cause: kernel.cause,
        nodes: found.count,
        ops: Vec::from_iter(found.ops),
        modules: Vec::from_iter(found.modules),
        rule: kernel.rule.map(|rule| rule.name),
    })
}

#[derive(Default)]
struct FoundNodes {
    count: usize,
    ops: BTreeSet<String>,
    modules: BTreeSet<String>,
}

/// Looks through the graphs of the model's signatures.
fn find_nodes(model: &Model, test: impl Fn(&Graph, &Node, NodeAt) -> bool) -> FoundNodes {
    let mut found = FoundNodes::default();
    let signatures = model.signatures().iter();
    for index in BTreeSet::from_iter(signatures.map(|signature| signature.graph)) {
        let graph = &model.graphs()[index];
        for (number, node) in graph.nodes.iter().enumerate() {
            let at = NodeAt {
                graph: index,
                node: number,
            };
            if test(graph, node, at) {
                found.count += 1;
                // A composite goes by its own name, like a custom op.
                found
                    .ops
                    .insert(node.detail.as_deref().unwrap_or(&node.op).to_owned());
                found.modules.extend(graph.module_of(node));
            }
        }
    }
    found
}

fn count_taken(target: &Target, graph: &Graph) -> usize {
    let is_refused = |node| {
        let mut refusals = target.refusals.iter();
        refusals.any(|known| target.predicts(known, graph, node))
    };
    let refused: Vec<_> = graph.nodes.iter().map(is_refused).collect();
    match target.partitions {
        Partitions::LargestOnly => count(&GpuDelegate::new(graph).choice(&refused)),
        Partitions::All => refused.len() - count(&refused),
    }
}
