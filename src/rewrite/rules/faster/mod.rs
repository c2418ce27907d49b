//! Exact rules that only gain speed. `bench fix --faster` keeps each one only if the device shows a gain.
//!
//! A fused op is written as a composite, which carries its own definition as a small graph. A
//! delegate that knows its name runs one kernel, and any other runtime runs that graph.

mod cancel_transposes;
mod fold_scales;
mod fused_attention;
mod fused_norms;

use super::*;

pub static RULES: &[&Rule] = &[
    &fused_norms::RULE,
    &fused_attention::RULE,
    &fold_scales::RULE,
    &cancel_transposes::RULE,
];

/// That package's WebGPU library crashes on the composites that Google's own exporter writes, too.
const FUSED_OP_CAVEAT: &str = "The Python package ai-edge-litert (2.4.1 and before) crashes on fused ops on its WebGPU backend, so test the runtime that your app ships.";

/// The node of this `op` that computes `x`, past any reshapes, if it has no fused activation.
fn source_if<'a>(graph: &'a EditableGraph, op: &str, x: Id) -> Option<&'a Node> {
    let node = graph.producer_if(op, past_reshapes(graph, x))?;
    let has_activation = matches!(op, "ADD" | "SUB" | "MUL" | "DIV") && node.option(0) != 0;
    (!has_activation).then_some(node)
}

fn past_reshapes(graph: &EditableGraph, mut x: Id) -> Id {
    while let Some(input) = graph.before_reshape(x) {
        x = input;
    }
    x
}

/// The two operands of an op whose order does not matter, both ways round.
fn either_order(node: &Node) -> [(Id, Id); 2] {
    let first = node.inputs[0];
    let second = node.inputs[1];
    [(first, second), (second, first)]
}

/// Whether one node alone reads `x`, and so each tensor that `x` is a reshape of. What computes it
/// is then no longer needed once that node is replaced.
fn has_one_reader(graph: &EditableGraph, x: Id) -> bool {
    let is_read_once = graph
        .readers
        .get(&x)
        .is_some_and(|readers| readers.len() == 1);
    is_read_once
        && !graph.outputs.contains(&x)
        && graph
            .before_reshape(x)
            .is_none_or(|input| has_one_reader(graph, input))
}
