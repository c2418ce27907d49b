//! A composite that the delegate has no kernel for splits the graph. Its body says what it computes.

use std::collections::HashMap;

use super::*;
use crate::model::tflite::field::node::INTERMEDIATES;

pub static RULE: Rule = Rule {
    name: "composites",
    summary: "Replaces a composite that the GPU has no kernel for by the ops of its body.",
    ..Rule::new(Action::Opaque(rewrite))
};

/// The composites that the GPU delegate has kernels for.
pub const FUSED: &[&str] = &[
    "custom_call.rotary_positional_embedding",
    "odml.cache_update",
    "odml.group_norm",
    "odml.qkv_norm_rope",
    "odml.rms_norm",
    "odml.rope",
    "odml.runtime_bmm",
    "odml.scaled_dot_product_attention",
    "odml.sdpa_transposed",
    "odml.short_conv_step",
    "odml.swiglu",
];

/// What one inlined node counts for in the work limit, which stops bodies that call themselves.
const WORK_PER_NODE: usize = 1 << 10;

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let is_taken = |id: Id| graph.rank(id) <= GPU_RANK && graph.data_type(id) != INT64;
    require(!FUSED.contains(&node.detail.as_deref()?) || !node.tensors().all(is_taken))?;
    inline(graph, node)
}

/// Adds the nodes of a composite's body, which then compute the composite's own results.
pub fn inline(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(node.op == "STABLEHLO_COMPOSITE")?;
    let callees = graph.callees.clone();
    let body = callees.get(node.calls.first()?)?;
    require(body.inputs.len() == node.inputs.len() && body.outputs.len() == node.outputs.len())?;
    graph.work_limit.spend(WORK_PER_NODE * body.nodes.len())?;
    let mut outer = HashMap::from([(body.omitted, graph.omitted)]);
    let inner_ports = body.inputs.iter().chain(&body.outputs);
    for (inner, id) in inner_ports.zip(node.tensors()) {
        require(
            body.shape(*inner) == graph.shape(id) && body.data_type(*inner) == graph.data_type(id),
        )?;
        // A constant or a repeated output keeps a tensor of its own, and is copied if need be.
        if matches!(body.tensors[*inner].data, Data::Runtime) {
            outer.entry(*inner).or_insert(id);
        }
    }
    let all = body
        .nodes
        .iter()
        .flat_map(Node::tensors)
        .chain(body.outputs.iter().copied());
    for inner in all {
        if outer.contains_key(&inner) {
            continue;
        }
        let tensor = body.tensors[inner].clone();
        // Blockwise scales are a tensor that the body knows by its number.
        require(tensor.quantization != Some(Quantization::Blockwise))?;
        require(tensor.is_static && matches!(tensor.data, Data::Runtime | Data::Stored(..)))?;
        outer.insert(inner, graph.add(tensor));
    }
    let moved = |ids: &[Id]| Vec::from_iter(ids.iter().map(|id| outer[id]));
    for (inner, table) in body.nodes.iter().zip(&body.stored_nodes) {
        require(table.vector::<i32>(INTERMEDIATES).ok()?.len() == 0)?;
        graph.stored_nodes.push(*table);
        graph.push(Node {
            inputs: moved(&inner.inputs),
            outputs: moved(&inner.outputs),
            stored: Some(graph.stored_nodes.len() - 1),
            ..inner.clone()
        });
    }
    Some(moved(&body.outputs))
}
