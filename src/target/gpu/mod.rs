//! LiteRT's GPU delegate, on OpenCL, Metal and WebGPU.

pub mod refusals;
mod wrong_kernels;

use super::description::{Partitions, Target};
use crate::model::{DataType, Graph, Node};
use crate::record::Accelerator;
use crate::rewrite::{OpVersions, rules};

pub static GPU: Target = Target {
    name: "GPU",
    accelerator: Accelerator::Gpu,
    highest_rank: 4,
    refused_types: &[DataType::Int(64)],
    op_versions: OP_VERSIONS,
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
        &rules::fixed_shapes::RULE,
        &rules::float_ports::RULE,
        &rules::sparse_weights::RULE,
        &rules::fold_constants::RULE,
        &rules::reshape_ops::RULE,
        &rules::int64::RULE,
        &rules::broadcast_to::RULE,
        &rules::gather::RULE,
        &rules::strided_slices::RULE,
        &rules::missing_ops::RULE,
        &rules::integer_ops::RULE,
        &rules::pads::RULE,
        &rules::high_rank::RULE,
        &rules::low_rank::RULE,
        &rules::matmul_batches::RULE,
        &rules::equal_ranks::RULE,
        &rules::operand_order::RULE,
        &rules::same_operands::RULE,
        &rules::op_versions::RULE,
        &rules::fp16_epsilons::RULE,
        &rules::fp16_norms::RULE,
        &rules::fp16_masks::RULE,
        &rules::cancel_reshapes::RULE,
    ],
};

/// Only ops of which converters write newer versions are listed.
#[rustfmt::skip]
const OP_VERSIONS: OpVersions = OpVersions(&[
    (1, &["CUMSUM", "PRELU", "SELECT", "SELECT_V2"]),
    (2, &[
        "ATAN2", "CEIL", "COS", "DIV", "ELU", "EQUAL", "EXP", "FLOOR", "FLOOR_MOD", "GREATER",
        "GREATER_EQUAL", "HARD_SWISH", "LEAKY_RELU", "LESS", "LESS_EQUAL", "LOG", "LOGICAL_AND",
        "LOGICAL_NOT", "LOGICAL_OR", "LOGISTIC", "NEG", "NOT_EQUAL", "POW", "RELU", "RELU6",
        "RELU_0_TO_1", "RELU_N1_TO_1", "ROUND", "RSQRT", "SIGN", "SIN", "SQRT", "SQUARE",
        "SQUARED_DIFFERENCE", "STRIDED_SLICE", "SUB", "TANH",
    ]),
    (3, &["FLOOR_DIV", "GELU"]),
    (4, &["MAXIMUM", "MINIMUM"]),
    (5, &["ABS"]),
    (6, &["ADD"]),
    (8, &["MUL"]),
]);

/// Whether a node only widens fp16 weights. The delegate reads the weights past such a node.
pub fn widens_weights(graph: &Graph, node: &Node) -> bool {
    let input = node.inputs.first().map(|input| &graph.tensors[*input]);
    node.op == "DEQUANTIZE"
        && input.is_some_and(|input| input.is_constant() && input.data_type == DataType::Float(16))
}
