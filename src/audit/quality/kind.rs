//! What an output means, going by the op that makes it. This decides what rounding can do to it.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::model::{DataType, Graph, Model, OpFamily};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum OutputKind {
    /// From a softmax or a sigmoid. Its scale is 1, however small its values are.
    Probability,
    /// Features, logits or coordinates, which change as little as their inputs do.
    #[default]
    Continuous,
    /// Classes or flags, which are either the same or not.
    Class,
    /// The best few of many candidates. A near tie changes their order and their number.
    Selection,
}

/// By output name.
pub fn output_kinds(model: &Model, signature: Option<&str>) -> BTreeMap<String, OutputKind> {
    let Some(signature) = model.signature(signature) else {
        return BTreeMap::new();
    };
    let graph = model.graph_of(signature);
    let producers = graph.producers();
    let outputs = signature.outputs.iter();
    (outputs.map(|port| (port.name.clone(), of_tensor(graph, &producers, port.tensor)))).collect()
}

/// Whether the graph may look something up at the positions that a top-k or an arg max chose.
pub fn computes_with_choices(graph: &Graph) -> bool {
    let choosing = graph
        .nodes
        .iter()
        .filter(|node| matches!(node.name(), "TOPK_V2" | "ARG_MAX" | "ARG_MIN"));
    let choices: HashSet<_> = choosing.filter_map(|node| node.outputs.last()).collect();
    let mut lookups = graph
        .nodes
        .iter()
        .filter(|node| node.family == OpFamily::Lookup);
    let mut inputs = graph.nodes.iter().flat_map(|node| &node.inputs);
    lookups.next().is_some() && inputs.any(|input| choices.contains(input))
}

/// Looks through the ops that only move or convert values.
fn of_tensor(graph: &Graph, producers: &HashMap<usize, usize>, output: usize) -> OutputKind {
    let mut pending = vec![output];
    let mut seen = HashSet::new();
    let mut kind = None;
    while let Some(tensor) = pending.pop() {
        let Some(node) = producers.get(&tensor).map(|&node| &graph.nodes[node]) else {
            continue;
        };
        let result = node.outputs.iter().position(|&result| result == tensor);
        let is_index = |tensor: &usize| !graph.tensors[*tensor].holds_reals();
        // An index that is computed from a selection, such as a row from a flat position, is one too.
        if node.family == OpFamily::Elementwise && is_index(&tensor) {
            let indices = node.inputs.iter().filter(|input| is_index(input));
            pending.extend(indices.filter(|&&input| seen.insert(input)));
        }
        let found = match (node.name(), result, node.family) {
            ("SOFTMAX" | "LOGISTIC" | "Softmax" | "Sigmoid", ..)
            | ("TFLite_Detection_PostProcess", Some(2), _) => OutputKind::Probability,
            ("TOPK_V2" | "TopK", Some(0), _) => OutputKind::Continuous,
            ("TOPK_V2" | "TopK" | "TFLite_Detection_PostProcess" | "NonMaxSuppression", ..)
            | ("NON_MAX_SUPPRESSION_V4" | "NON_MAX_SUPPRESSION_V5", ..) => OutputKind::Selection,
            ("ARG_MAX" | "ARG_MIN" | "ArgMax" | "ArgMin", ..) => OutputKind::Class,
            (.., OpFamily::Layout | OpFamily::Conversion | OpFamily::Lookup | OpFamily::Resize) => {
                pending.extend(node.inputs.iter().filter(|&&input| seen.insert(input)));
                continue;
            }
            _ if graph.tensors[tensor].data_type == DataType::Bool => OutputKind::Class,
            _ => OutputKind::Continuous,
        };
        kind = kind.max(Some(found));
    }
    let tensor = &graph.tensors[output];
    match kind.unwrap_or_default() {
        _ if tensor.data_type == DataType::STRING => OutputKind::Class,
        // Values that a class picks out, or a mask as floats, are not compared for equality.
        OutputKind::Class if tensor.holds_reals() => OutputKind::Continuous,
        kind => kind,
    }
}
