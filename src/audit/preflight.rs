//! What the GPU delegate is likely to refuse, from the graph alone.

use std::collections::BTreeSet;

use serde::Serialize;

use super::known_refusals::{self, Known};
use super::placement::flow::count;
use super::placement::gpu::{Gpu, computes_int64, has_high_rank, unpacks_sparse_weights};
use crate::model::{Family, Graph, Model, Node, Tensor};
use crate::record::CauseKind;
use crate::rewrite::{self, When};

/// Ops that the delegate has refused outright in our runs.
const REFUSED_OPS: [&str; 16] = [
    "ARG_MIN",
    "BATCH_TO_SPACE_ND",
    "BROADCAST_TO",
    "EXPAND_DIMS",
    "FILL",
    "GATHER_ND",
    "L2_NORMALIZATION",
    "LOCAL_RESPONSE_NORMALIZATION",
    "LOG_SOFTMAX",
    "MATRIX_SET_DIAG",
    "RANGE",
    "SCATTER_ND",
    "SHAPE",
    "SPACE_TO_BATCH_ND",
    "SQUEEZE",
    "ZEROS_LIKE",
];
/// The custom ops that it has, by how their names start.
const KNOWN_CUSTOM_OPS: [&str; 6] = [
    "Convolution2DTransposeBias",
    "MaxPoolingWithArgmax2D",
    "MaxUnpooling2D",
    "Resampler",
    "odml.",
    "custom_call.",
];

type Test = fn(&Graph, &Node) -> bool;

/// Each with the refusal that it predicts.
const PREDICTIONS: [(Known, Test); 5] = [
    (known_refusals::HIGH_RANK, has_high_rank),
    (known_refusals::INT64, computes_int64),
    (known_refusals::UNSUPPORTED_OP, lacks_kernel),
    (known_refusals::SPARSE_WEIGHTS, unpacks_sparse_weights),
    (known_refusals::SAME_INPUT_TWICE, divides_by_itself),
];

/// A prediction, not a measurement.
#[derive(Serialize)]
pub struct Preflight {
    pub predicted_refusals: Vec<PredictedRefusal>,
    /// In the order of the model's signatures.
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

/// `None` for a model that is not meant for LiteRT's GPU delegate.
pub fn preflight(model: &Model) -> Option<Preflight> {
    if !model.format().is_litert() || model.is_precompiled() {
        return None;
    }
    let entries: BTreeSet<_> = model.signatures().iter().map(|entry| entry.graph).collect();
    let predict = |(known, test): &(Known, Test)| {
        let (mut nodes, mut ops, mut modules) = (0, BTreeSet::new(), BTreeSet::new());
        for graph in entries.iter().map(|at| &model.graphs()[*at]) {
            for node in graph.nodes.iter().filter(|node| test(graph, node)) {
                nodes += 1;
                ops.insert(node.name().to_owned());
                modules.extend(graph.module_of(node));
            }
        }
        (nodes > 0).then_some(PredictedRefusal {
            kind: known.kind,
            reason: known.reason?,
            nodes,
            ops: Vec::from_iter(ops),
            modules: Vec::from_iter(modules),
            remedy: known.remedy,
        })
    };
    let on_gpu: Vec<_> = model.graphs().iter().map(nodes_on_gpu).collect();
    let signatures = model.signatures().iter();
    let predicted_refusals: Vec<_> = PREDICTIONS.iter().filter_map(predict).collect();
    // Trying the rules takes longer than all the rest, so a model with no sign of a fault is spared.
    let has_sign = !predicted_refusals.is_empty()
        || entries
            .iter()
            .any(|at| may_be_misaligned(&model.graphs()[*at]));
    let rules = has_sign.then(|| rewrite::applicable(model));
    let fixes = rules
        .into_iter()
        .flatten()
        .filter(|rule| rule.when == When::Always);
    Some(Preflight {
        predicted_refusals,
        predicted_gpu_nodes: signatures.map(|entry| on_gpu[entry.graph]).collect(),
        fix_rules: fixes.map(|rule| rule.name.to_owned()).collect(),
    })
}

fn nodes_on_gpu(graph: &Graph) -> usize {
    let is_refused = |node| PREDICTIONS.iter().any(|(_, test)| test(graph, node));
    let refused: Vec<_> = graph.nodes.iter().map(is_refused).collect();
    count(&Gpu::new(graph).choice(&refused))
}

/// The delegate pads shapes below rank 4 in two ways, which agree only if the first size is 1.
fn may_be_misaligned(graph: &Graph) -> bool {
    let is_ambiguous =
        |tensor: &Tensor| matches!(tensor.rank(), 2 | 3) && tensor.shape[0].size() != Some(1);
    let pairs = graph
        .nodes
        .iter()
        .filter(|node| node.family == Family::Elementwise && node.inputs.len() > 1);
    pairs
        .flat_map(|node| graph.tensors_of(node))
        .any(is_ambiguous)
}

fn divides_by_itself(_: &Graph, node: &Node) -> bool {
    node.op == "DIV" && matches!(node.inputs[..], [one, other] if one == other)
}

fn lacks_kernel(_: &Graph, node: &Node) -> bool {
    match node.is_custom() {
        true => !(KNOWN_CUSTOM_OPS.iter()).any(|known| node.name().starts_with(known)),
        false => REFUSED_OPS.contains(&node.name()),
    }
}
