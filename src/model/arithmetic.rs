//! Estimates of the work that a node does, from its shapes.

use super::{Dim, Graph, Node, OpFamily, Tensor};

/// The operations of one node. `depth` is how many inputs go into each result of a matrix
/// product, a convolution or a pool, which only the format's reader can tell.
pub fn of_node(node: &Node, tensors: &[Tensor], depth: Option<u64>) -> Option<u64> {
    let elements = |indices: &[usize]| tensors[*indices.first()?].elements();
    match node.family {
        OpFamily::MatMul | OpFamily::Convolution => multiply_adds(elements(&node.outputs)?, depth?),
        OpFamily::Pooling => elements(&node.outputs)?.checked_mul(depth?),
        OpFamily::Reduction => elements(&node.inputs),
        OpFamily::Activation
        | OpFamily::Elementwise
        | OpFamily::Normalization
        | OpFamily::Softmax
        | OpFamily::Resize => elements(&node.outputs),
        OpFamily::Layout | OpFamily::Lookup | OpFamily::Conversion => Some(0),
        OpFamily::Attention | OpFamily::Recurrent | OpFamily::ControlFlow | OpFamily::Other => None,
    }
}

/// The depth of a matrix product, from the shape of its left operand.
pub fn matmul_depth(left: &[Dim], is_transposed: bool) -> Option<u64> {
    left.iter().nth_back(is_transposed.into())?.size()
}

pub fn multiply_adds(count: u64, depth: u64) -> Option<u64> {
    count.checked_mul(depth)?.checked_mul(2)
}

/// The work of some nodes; unknown if that of any is.
pub fn total<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Option<u64> {
    sum(nodes.into_iter().map(|node| node.arithmetic))
}

/// A sum that is unknown if any term is, or if it overflows.
pub fn sum(terms: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    (terms.into_iter()).try_fold(0_u64, |sum, term| sum.checked_add(term?))
}

/// Gives each composite the work of its body. One pass settles one level of nesting.
pub fn add_called_graphs(graphs: &mut [Graph]) {
    const DEEPEST_NESTING: usize = 4;
    for _ in 0..DEEPEST_NESTING {
        let totals: Vec<_> = graphs.iter().map(|graph| total(&graph.nodes)).collect();
        let mut changed = false;
        for node in graphs.iter_mut().flat_map(|graph| &mut graph.nodes) {
            if let (None, &[body]) = (node.arithmetic, node.calls.as_slice())
                && node.is_composite()
            {
                node.arithmetic = totals[body];
                changed |= node.arithmetic.is_some();
            }
        }
        if !changed {
            break;
        }
    }
}
