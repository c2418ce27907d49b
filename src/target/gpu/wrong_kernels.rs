//! Nodes that the GPU delegate accepts, and then gets wrong or crashes on.
//!
//! benches/op_sweep.py shows each of them.

use super::refusals::unpacks_sparse_weights;
use crate::model::{DataType, Graph, Node, OpFamily, Quantization, Tensor};
use crate::rewrite::rules;
use crate::target::description::WrongKernel;

pub static ALL: &[WrongKernel] = &[
    WrongKernel {
        cause: "The GPU misreads weights that the CPU has unpacked from a sparse form.",
        suspects: |graph, node| {
            unpacks_sparse_weights(graph, node) || reads_sparse_weights(graph, node)
        },
        rule: Some(&rules::sparse_weights::RULE),
    },
    WrongKernel {
        cause: "The GPU pairs the wrong elements when the operands of an elementwise op have a rank below 4.",
        suspects: may_be_misaligned,
        rule: Some(&rules::equal_ranks::RULE),
    },
    WrongKernel {
        cause: "The GPU swaps the operands when an integer constant is on the left.",
        suspects: |graph, node| {
            node.family == OpFamily::Elementwise
                && input(graph, node, 0)
                    .is_some_and(|left| left.is_constant() && left.data_type == DataType::Int(32))
        },
        rule: Some(&rules::operand_order::RULE),
    },
    WrongKernel {
        cause: "Below rank 4 the GPU works along the wrong axis in this op.",
        suspects: |graph, node| {
            is_one_of(node, &["CUMSUM", "MIRROR_PAD", "PAD", "PADV2"])
                || (is_one_of(node, &["FULLY_CONNECTED", "SOFTMAX"])
                    && input(graph, node, 0).is_some_and(|x| x.rank() == 1))
        },
        rule: Some(&rules::low_rank::RULE),
    },
    WrongKernel {
        cause: "The GPU does not compile a model in which weights below rank 4 are dequantised.",
        suspects: |graph, node| {
            node.op == "DEQUANTIZE"
                && input(graph, node, 0)
                    .is_some_and(|weights| is_packed(weights) && weights.rank() < 4)
        },
        rule: Some(&rules::weight_only::RULE),
    },
    WrongKernel {
        cause: "The GPU's FULLY_CONNECTED misplaces flattened rows with quantised weights, ignores the bias of computed weights, and crashes on blockwise ones.",
        suspects: may_lack_dense_kernel,
        rule: Some(&rules::fully_connected::RULE),
    },
    WrongKernel {
        cause: "The GPU ignores the stride of a quantised 1×1 convolution, and gets some grouped and depthwise ones wrong.",
        suspects: may_lack_convolution_kernel,
        rule: Some(&rules::convolutions::RULE),
    },
    WrongKernel {
        cause: "The GPU's BATCH_MATMUL does not broadcast batches, and does not transpose beside a constant matrix.",
        suspects: may_broadcast_batches,
        rule: Some(&rules::matmul_batches::RULE),
    },
    WrongKernel {
        cause: "The GPU crashes on this kind of embedding table.",
        suspects: may_lack_embedding_kernel,
        rule: Some(&rules::embeddings::RULE),
    },
    WrongKernel {
        cause: "The GPU pads integers wrongly, and pads with the wrong value where it merges a PAD into the next op.",
        suspects: |_, node| is_one_of(node, &["PAD", "PADV2"]),
        rule: Some(&rules::pads::RULE),
    },
    WrongKernel {
        cause: "The GPU's shader for this op does not compile for a batch of several images.",
        suspects: |_, node| is_one_of(node, &["DEPTH_TO_SPACE", "SPACE_TO_DEPTH"]),
        rule: Some(&rules::blocks::RULE),
    },
    WrongKernel {
        cause: "The GPU gets this op wrong if its last axis is not a multiple of 4.",
        suspects: |_, node| is_one_of(node, &["ARG_MAX", "REVERSE_V2", "TOPK_V2"]),
        rule: Some(&rules::odd_channels::RULE),
    },
    WrongKernel {
        cause: "The GPU's POW gives NaN for a negative base.",
        suspects: |_, node| node.op == "POW",
        rule: Some(&rules::powers::RULE),
    },
    WrongKernel {
        cause: "The GPU's DYNAMIC_UPDATE_SLICE crashes on constants, and mistakes the first axis below rank 4.",
        suspects: |graph, node| {
            node.op == "DYNAMIC_UPDATE_SLICE"
                && graph
                    .tensors_of(node)
                    .take(2)
                    .any(|tensor| tensor.is_constant() || tensor.rank() < 4)
        },
        rule: Some(&rules::dynamic_slices::RULE),
    },
    WrongKernel {
        cause: "The GPU ignores this op's options, or handles only some of its shapes.",
        suspects: |_, node| is_one_of(node, &["CUMSUM", "ONE_HOT"]),
        rule: Some(&rules::missing_ops::RULE),
    },
    WrongKernel {
        cause: "On WebGPU the shader of odml.qkv_norm_rope does not compile.",
        suspects: |_, node| node.detail.as_deref() == Some("odml.qkv_norm_rope"),
        rule: Some(&rules::fused_rope::RULE),
    },
    WrongKernel {
        cause: "The GPU fuses this node with the one that reads it, and never writes its result, which is an output.",
        suspects: is_reused_output,
        rule: Some(&rules::reused_outputs::RULE),
    },
];

fn is_one_of(node: &Node, ops: &[&str]) -> bool {
    ops.contains(&node.name())
}

fn input<'g>(graph: &'g Graph, node: &Node, at: usize) -> Option<&'g Tensor> {
    node.inputs.get(at).map(|input| &graph.tensors[*input])
}

fn is_packed(tensor: &Tensor) -> bool {
    tensor.is_constant() && tensor.quantization.is_some()
}

/// The first two inputs of a node, if it is one of `ops`.
fn operands<'g>(graph: &'g Graph, node: &Node, ops: &[&str]) -> Option<(&'g Tensor, &'g Tensor)> {
    if is_one_of(node, ops) {
        input(graph, node, 0).zip(input(graph, node, 1))
    } else {
        None
    }
}

/// The delegate pads shapes below rank 4 in two ways, which agree only if the first size is 1.
fn may_be_misaligned(graph: &Graph, node: &Node) -> bool {
    let is_ambiguous =
        |tensor: &Tensor| matches!(tensor.rank(), 2 | 3) && tensor.shape[0].size() != Some(1);
    node.family == OpFamily::Elementwise
        && node.inputs.len() > 1
        && graph.tensors_of(node).any(is_ambiguous)
}

fn reads_sparse_weights(graph: &Graph, node: &Node) -> bool {
    let is_layer = matches!(node.family, OpFamily::Convolution | OpFamily::MatMul);
    let Some(weights) = node.inputs.get(1) else {
        return false;
    };
    let unpacks =
        |other: &Node| other.outputs.contains(weights) && unpacks_sparse_weights(graph, other);
    is_layer && !graph.tensors[*weights].is_constant() && graph.nodes.iter().any(unpacks)
}

fn may_lack_dense_kernel(graph: &Graph, node: &Node) -> bool {
    let Some((x, weights)) = operands(graph, node, &["FULLY_CONNECTED"]) else {
        return false;
    };
    let changes_rank = graph
        .tensors_of(node)
        .last()
        .is_some_and(|result| result.rank() != x.rank());
    let is_blockwise = weights.quantization == Some(Quantization::Blockwise);
    !weights.is_constant()
        || x.shape.last() != weights.shape.last()
        || (is_packed(weights) && !graph.shares_weights() && (changes_rank || is_blockwise))
}

fn may_lack_convolution_kernel(graph: &Graph, node: &Node) -> bool {
    let Some((x, filter)) = operands(graph, node, &["CONV_2D", "DEPTHWISE_CONV_2D"]) else {
        return false;
    };
    let shrinks = graph
        .tensors_of(node)
        .last()
        .is_some_and(|result| result.shape.get(..3) != x.shape.get(..3));
    x.shape.last() != filter.shape.last() || (is_packed(filter) && shrinks)
}

fn may_broadcast_batches(graph: &Graph, node: &Node) -> bool {
    let Some((left, right)) = operands(graph, node, &["BATCH_MATMUL"]) else {
        return false;
    };
    let batch_rank = |tensor: &Tensor| tensor.rank().saturating_sub(2);
    let is_same_batch = left.shape[..batch_rank(left)] == right.shape[..batch_rank(right)];
    !is_same_batch || right.rank() == 2
}

fn may_lack_embedding_kernel(graph: &Graph, node: &Node) -> bool {
    let Some((_, table)) = operands(graph, node, &["EMBEDDING_LOOKUP"]) else {
        return false;
    };
    match table.quantization {
        Some(Quantization::Blockwise) => !graph.shares_weights(),
        Some(_) => false,
        None => graph.shares_weights() || !table.is_constant(),
    }
}

fn is_reused_output(graph: &Graph, node: &Node) -> bool {
    let may_fuse = matches!(node.family, OpFamily::Convolution | OpFamily::MatMul)
        || is_one_of(node, &["ADD", "MUL", "PAD", "PADV2"]);
    let is_read = |id: &usize| graph.nodes.iter().any(|reader| reader.inputs.contains(id));
    may_fuse
        && node
            .outputs
            .iter()
            .any(|id| graph.outputs.contains(id) && is_read(id))
}
