//! The delegate fuses some pairs of nodes even if the tensor between them is an output of the
//! model. That output is then never written.

use super::*;

pub static RULE: Rule = Rule {
    name: "reused_outputs",
    summary: "Separates an output from the node that reads it, where the GPU would fuse it away.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    let x = node.inputs[0];
    // A slice of everything is removed together with its input.
    if node.op == "SLICE"
        && graph.outputs.contains(&x)
        && graph.shape(x) == graph.shape(node.output())
    {
        return Some(vec![x]);
    }
    let [reader] = &graph.port_readers.get(&node.output())?[..] else {
        return None;
    };
    require(graph.data_type(node.output()) == FLOAT32 && are_fused(graph, node, reader))?;
    let result = graph.repeat(node, &node.inputs)?;
    Some(vec![graph.behind_barrier(result)?])
}

fn are_fused(graph: &EditableGraph, first: &Node, second: &Node) -> bool {
    let is_affine = |node: &Node| {
        matches!(node.op, "ADD" | "MUL") && node.inputs.iter().any(|id| !graph.is_live(*id))
    };
    let is_pool = matches!(second.op, "AVERAGE_POOL_2D" | "MAX_POOL_2D");
    match first.op {
        "PAD" | "PADV2" => ops::is_layer(second.op) || is_pool || second.op == "ADD",
        "ADD" if !is_affine(first) => ops::is_reduction(second.op),
        "ADD" | "MUL" => is_affine(first) && ops::is_layer(second.op),
        op => ops::is_layer(op) && is_affine(second),
    }
}
