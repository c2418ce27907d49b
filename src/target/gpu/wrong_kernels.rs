//! Nodes that the GPU delegate accepts, and then gets wrong or crashes on.

use crate::model::{Graph, Node, OpFamily, Tensor};
use crate::rewrite::rules;
use crate::target::description::WrongKernel;

pub static ALL: &[WrongKernel] = &[WrongKernel {
    cause: "The GPU pairs the wrong elements when the operands of an elementwise op have a rank below 4.",
    suspects: may_be_misaligned,
    rule: Some(&rules::equal_ranks::RULE),
}];

/// The delegate pads shapes below rank 4 in two ways, which agree only if the first size is 1.
fn may_be_misaligned(graph: &Graph, node: &Node) -> bool {
    let is_ambiguous =
        |tensor: &Tensor| matches!(tensor.rank(), 2 | 3) && tensor.shape[0].size() != Some(1);
    node.family == OpFamily::Elementwise
        && node.inputs.len() > 1
        && graph.tensors_of(node).any(is_ambiguous)
}
