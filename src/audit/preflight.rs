//! What the GPU delegate is likely to refuse, from the graph alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::known_refusals::{self, KnownReason};
use super::placement::flow::count;
use super::placement::gpu::{GpuDelegate, computes_int64, has_high_rank, unpacks_sparse_weights};
use crate::model::{Graph, Model, Node, OpFamily, Tensor};
use crate::record::CauseKind;
use crate::rewrite::{self, When};

/// Ops that the delegate has refused outright in our runs, or for which its source has no converter.
const REFUSED_OPS: &[&str] = &[
    "ARG_MIN",
    "ASSIGN_VARIABLE",
    "BATCH_TO_SPACE_ND",
    "BROADCAST_TO",
    "EXPAND_DIMS",
    "FILL",
    "GATHER_ND",
    "L2_NORMALIZATION",
    "LOCAL_RESPONSE_NORMALIZATION",
    "LOG_SOFTMAX",
    "MATRIX_SET_DIAG",
    "NON_MAX_SUPPRESSION_V4",
    "NON_MAX_SUPPRESSION_V5",
    "RANGE",
    "READ_VARIABLE",
    "RFFT2D",
    "SCATTER_ND",
    "SHAPE",
    "SPACE_TO_BATCH_ND",
    "SQUEEZE",
    "UNIQUE",
    "VAR_HANDLE",
    "WHERE",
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

type Predicate = fn(&Graph, &Node) -> bool;

/// Each refusal, and the test for a node that is likely to meet it.
const PREDICTIONS: [(KnownReason, Predicate); 5] = [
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
    let entries = || model.signatures().iter().map(|signature| signature.graph);
    let graphs = BTreeMap::from_iter(entries().map(|at| (at, &model.graphs()[at])));
    let predict = |(known, test): &(KnownReason, Predicate)| {
        let mut nodes = 0;
        let mut ops = BTreeSet::new();
        let mut modules = BTreeSet::new();
        for graph in graphs.values() {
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
    let predicted_refusals = Vec::from_iter(PREDICTIONS.iter().filter_map(predict));
    // Trying the rules takes longer than all the rest, so it needs some sign of a fault.
    let is_suspect =
        !predicted_refusals.is_empty() || graphs.values().any(|graph| may_be_misaligned(graph));
    let rules = is_suspect.then(|| rewrite::applicable(model));
    let fixes = (rules.into_iter().flatten()).filter(|rule| rule.when == When::Always);
    let on_gpu = BTreeMap::from_iter(graphs.iter().map(|(at, graph)| (at, nodes_on_gpu(graph))));
    Some(Preflight {
        predicted_refusals,
        predicted_gpu_nodes: entries().map(|at| on_gpu[&at]).collect(),
        fix_rules: fixes.map(|rule| rule.name.to_owned()).collect(),
    })
}

fn nodes_on_gpu(graph: &Graph) -> usize {
    let is_refused = |node| PREDICTIONS.iter().any(|(_, test)| test(graph, node));
    let refused: Vec<_> = graph.nodes.iter().map(is_refused).collect();
    count(&GpuDelegate::new(graph).choice(&refused))
}

/// The delegate pads shapes below rank 4 in two ways, which agree only if the first size is 1.
fn may_be_misaligned(graph: &Graph) -> bool {
    let is_ambiguous =
        |tensor: &Tensor| matches!(tensor.rank(), 2 | 3) && tensor.shape[0].size() != Some(1);
    let has_operands = |node: &Node| node.family == OpFamily::Elementwise && node.inputs.len() > 1;
    (graph.nodes.iter()).any(|node| has_operands(node) && graph.tensors_of(node).any(is_ambiguous))
}

fn divides_by_itself(_: &Graph, node: &Node) -> bool {
    node.op == "DIV" && matches!(node.inputs[..], [one, other] if one == other)
}

fn lacks_kernel(_: &Graph, node: &Node) -> bool {
    let name = node.name();
    match node.family {
        _ if node.is_custom() => !KNOWN_CUSTOM_OPS.iter().any(|known| name.starts_with(known)),
        OpFamily::ControlFlow => true,
        // Older delegates take a single step of an LSTM.
        OpFamily::Recurrent => name != "LSTM",
        _ => REFUSED_OPS.contains(&name) || name.starts_with("HASHTABLE"),
    }
}
