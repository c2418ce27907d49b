//! The delegate stores channels in fours. Some ops go wrong if the last four is not full.

use super::*;

pub static RULE: Rule = Rule {
    name: "odd_channels",
    summary: "Mends REVERSE_V2 and TOPK_V2 along a last axis whose size is not a multiple of 4.",
    cures_output: true,
    ..Rule::new(Action::Node(rewrite))
};

fn rewrite(graph: &mut EditableGraph, node: &Node) -> Option<Vec<Id>> {
    require(matches!(node.op, "REVERSE_V2" | "TOPK_V2"))?;
    let x = node.inputs[0];
    let mut shape = graph.shape(x);
    let last = shape.len().checked_sub(1)?;
    let size = shape[last];
    require(!size.is_multiple_of(4))?;
    if node.op == "TOPK_V2" {
        require(graph.data_type(x) == FLOAT32)?;
        shape[last] = size.next_multiple_of(4) - size;
        let filler = std::iter::repeat_n(f64::NEG_INFINITY, product(&shape));
        let filler = graph.constant(FLOAT32, &shape, filler)?;
        let filled = graph.concatenate(&[x, filler], last)?;
        return Some(graph.redirect(node, &[filled, node.inputs[1]]));
    }
    let mut axes = graph.axes(node)?;
    // A vector lies along the delegate's batch.
    require(last > 0 && axes.pop() == Some(last))?;
    let backwards = graph.integers(&Vec::from_iter((0..size).rev()))?;
    let reversed = graph.gather(x, last, backwards)?;
    if axes.is_empty() {
        return Some(vec![reversed]);
    }
    Some(vec![graph.apply_list("REVERSE_V2", reversed, &axes)?])
}
