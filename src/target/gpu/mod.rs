//! LiteRT's GPU delegate, on OpenCL, Metal and WebGPU.

mod ops;
pub mod refusals;
mod wrong_kernels;

use super::description::{Partitions, Target};
use crate::model::{DataType, Graph, Node};
use crate::record::Accelerator;
use crate::rewrite::rules;

pub static GPU: Target = Target {
    name: "GPU",
    accelerator: Accelerator::Gpu,
    highest_rank: 4,
    refused_types: &[DataType::Int(64)],
    op_versions: ops::VERSIONS,
    partitions: Partitions::LargestOnly,
    refusals: &[
        &refusals::HIGH_RANK,
        &refusals::INT64,
        &refusals::OTHER_TYPE,
        &refusals::UNSUPPORTED_OP,
        &refusals::SPARSE_WEIGHTS,
        &refusals::NEWER_OP,
        &refusals::SAME_INPUT_TWICE,
        &refusals::CONSTANT_INPUT,
        &refusals::CONSTANT_LAYOUT,
        &refusals::OPERAND_FORM,
        &refusals::ONLY_CONSTANTS,
    ],
    wrong_kernels: wrong_kernels::ALL,
    graph_errors: &[
        "dynamic-sized tensors",
        "Delegate Init:",
        "Failed to create litert::ml_drift",
        "CanReadValue(",
        "Error while parsing WGSL",
    ],
    rules: &[
        &rules::blocks::RULE,
        &rules::broadcast_to::RULE,
        &rules::cancel_reshapes::RULE,
        &rules::composites::RULE,
        &rules::contractions::RULE,
        &rules::conv_3d::RULE,
        &rules::convolutions::RULE,
        &rules::dynamic_slices::RULE,
        &rules::embeddings::RULE,
        &rules::equal_ranks::RULE,
        &rules::fixed_shapes::RULE,
        &rules::float_ports::RULE,
        &rules::fold_constants::RULE,
        &rules::fp16_epsilons::RULE,
        &rules::fp16_masks::RULE,
        &rules::fp16_norms::RULE,
        &rules::fp16_sums::RULE,
        &rules::fully_connected::RULE,
        &rules::fused_rope::RULE,
        &rules::gather::RULE,
        &rules::high_rank::RULE,
        &rules::int64::RULE,
        &rules::integer_ops::RULE,
        &rules::low_rank::RULE,
        &rules::matmul_batches::RULE,
        &rules::missing_ops::RULE,
        &rules::odd_channels::RULE,
        &rules::op_versions::RULE,
        &rules::operand_order::RULE,
        &rules::pads::RULE,
        &rules::powers::RULE,
        &rules::reshape_ops::RULE,
        &rules::reused_outputs::RULE,
        &rules::same_operands::RULE,
        &rules::scatter::RULE,
        &rules::sparse_weights::RULE,
        &rules::strided_slices::RULE,
        &rules::weight_only::RULE,
    ],
};

/// Whether a node only widens fp16 weights. The delegate reads the weights past such a node.
pub fn widens_weights(graph: &Graph, node: &Node) -> bool {
    let input = node.inputs.first().map(|input| &graph.tensors[*input]);
    node.op == "DEQUANTIZE"
        && input.is_some_and(|input| input.is_constant() && input.data_type == DataType::Float(16))
}
