//! Which results of a graph's nodes can be made into outputs, to be compared with the CPU's.

use std::collections::{BTreeSet, HashMap};

use crate::model::{DataType, Graph, Node, Quantization, Tensor};

const WEIGHTED: [&str; 4] = [
    "CONV_2D",
    "DEPTHWISE_CONV_2D",
    "TRANSPOSE_CONV",
    "FULLY_CONNECTED",
];

/// For each node, the result that can be exposed; and the nodes that have none because they are fused.
pub fn results(graph: &Graph) -> (Vec<Option<usize>>, BTreeSet<usize>) {
    // Exposing a weight that is computed from constants would change how a delegate takes it.
    let mut varying = BTreeSet::from_iter(graph.inputs.iter().copied());
    let mut results = Vec::new();
    for node in &graph.nodes {
        if node.inputs.iter().any(|input| varying.contains(input)) {
            varying.extend(&node.outputs);
        }
        let can_expose = |at: &usize| varying.contains(at) && holds_reals(&graph.tensors[*at]);
        results.push(node.outputs.iter().copied().find(can_expose));
    }
    let fused = fused_into_next(graph, &varying);
    fused.iter().for_each(|&node| results[node] = None);
    (results, fused)
}

fn holds_reals(tensor: &Tensor) -> bool {
    let has_one_scale = matches!(tensor.quantization, Some(Quantization::PerTensor { .. }));
    match tensor.data_type {
        DataType::Int(8 | 16) | DataType::UInt(8) => has_one_scale,
        other => other == DataType::Float(32),
    }
}

/// The nodes that the GPU delegate merges into the next one. It does so even if their result is an
/// output of the model, and then leaves that output unwritten.
///
/// `varying` holds the tensors that depend on the model's inputs.
fn fused_into_next(graph: &Graph, varying: &BTreeSet<usize>) -> BTreeSet<usize> {
    let mut readers = HashMap::<usize, Vec<usize>>::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        for &input in &node.inputs {
            readers.entry(input).or_default().push(index);
        }
    }
    let is_scale_or_shift = |node: &Node| {
        matches!(node.name(), "ADD" | "MUL")
            && !node.inputs.iter().all(|input| varying.contains(input))
    };
    let mut fused = BTreeSet::new();
    let mut folded_into_weights = BTreeSet::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        let result = (node.outputs.first()).filter(|result| !graph.outputs.contains(result));
        let Some(&[next]) = result.and_then(|it| Some(readers.get(it)?.as_slice())) else {
            continue;
        };
        let has_weights = folded_into_weights.contains(&index) || WEIGHTED.contains(&node.name());
        let reader = &graph.nodes[next];
        if has_weights && is_scale_or_shift(reader) {
            folded_into_weights.insert(next);
            fused.insert(index);
        } else if node.name() == "PAD" || (is_scale_or_shift(node) && reader.name() == "CONV_2D") {
            fused.insert(index);
        }
    }
    fused
}
