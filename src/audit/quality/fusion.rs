//! The nodes that the GPU delegate merges into the next one.
//!
//! It does so even if their result is an output of the model, and then leaves that output unwritten.

use std::collections::{BTreeSet, HashMap};

use crate::model::{Graph, Node};

/// `varying` holds the tensors that depend on the model's inputs.
pub fn fused_into_next(graph: &Graph, varying: &BTreeSet<usize>) -> BTreeSet<usize> {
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
    let (mut fused, mut folded_into_weights) = (BTreeSet::new(), BTreeSet::new());
    for (index, node) in graph.nodes.iter().enumerate() {
        let result = node
            .outputs
            .first()
            .filter(|result| !graph.outputs.contains(result));
        let Some(&[next]) = result
            .and_then(|result| readers.get(result))
            .map(Vec::as_slice)
        else {
            continue;
        };
        let has_weights = folded_into_weights.contains(&index)
            || matches!(
                node.name(),
                "CONV_2D" | "DEPTHWISE_CONV_2D" | "TRANSPOSE_CONV" | "FULLY_CONNECTED"
            );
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
