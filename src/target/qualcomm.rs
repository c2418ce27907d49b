//! Qualcomm's Hexagon NPU, through LiteRT's compiler plugin.
//!
//! All of it was seen with LiteRT 2.3.0 and QAIRT 2.50 for the SM8850, on Qualcomm's emulator.

use super::description::{KnownRefusal, Partitions, Target, WrongKernel};
use crate::model::{DataType, Graph, Node};
use crate::record::{Accelerator, CauseKind};
use crate::rewrite::OpVersions;
use crate::rewrite::rules::{self, npu};

pub static QUALCOMM: Target = Target {
    name: "NPU",
    accelerator: Accelerator::Npu,
    highest_rank: 5,
    refused_types: &[DataType::Int(64)],
    op_versions: OpVersions(&[]),
    partitions: Partitions::All,
    refusals: &[
        &HIGH_RANK,
        &INT64,
        &OTHER_TYPES,
        &CUSTOM_OP,
        &MISSING_OP,
        &ONE_SCALE,
    ],
    wrong_kernels: WRONG_KERNELS,
    graph_errors: &[
        "No graph inputs present",
        "could not create op",
        "does not support per-channel",
        "Unsupported quantization type",
        "Inconsistent output sizes",
        "required_bytes <= bytes",
        "the NPU's compiler crashed",
    ],
    rules: &[
        &npu::weights::RULE,
        &npu::booleans::RULE,
        &npu::integers::RULE,
        &npu::pad_values::RULE,
        &npu::unused_results::RULE,
        &npu::update_slices::RULE,
        &rules::fixed_shapes::RULE,
        &rules::composites::RULE,
        &rules::scatter::RULE,
        &rules::dynamic_slices::RULE,
        &rules::integer_ops::RULE,
        &rules::pads::RULE,
        &rules::conv_3d::RULE,
        &rules::fp16_sums::RULE,
        &rules::sparse_weights::RULE,
        &rules::fold_constants::RULE,
        &rules::reshape_ops::RULE,
        &rules::int64::RULE,
        &rules::broadcast_to::RULE,
        &rules::gather::RULE,
        &rules::missing_ops::RULE,
        &rules::high_rank::RULE,
        &rules::fp16_epsilons::RULE,
        &rules::fp16_norms::RULE,
        &rules::fp16_masks::RULE,
        &rules::cancel_reshapes::RULE,
    ],
};

/// The ops that the plugin can translate, for some types at least.
const OPS: &str = "ABS ADD ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND \
    BROADCAST_TO CAST CEIL CONCATENATION CONV_2D CONV_3D COS CUMSUM DEPTHWISE_CONV_2D \
    DEPTH_TO_SPACE DEQUANTIZE DIV DYNAMIC_UPDATE_SLICE ELU EMBEDDING_LOOKUP EQUAL EXP FLOOR \
    FLOOR_DIV FLOOR_MOD FULLY_CONNECTED GATHER GATHER_ND GELU GREATER GREATER_EQUAL HARD_SWISH \
    L2_NORMALIZATION LEAKY_RELU LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC \
    LOG_SOFTMAX MAXIMUM MAX_POOL_2D MEAN MINIMUM MIRROR_PAD MUL NEG NOT_EQUAL ONE_HOT PACK PAD \
    PADV2 POW PRELU QUANTIZE REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN RELU RELU6 RELU_0_TO_1 \
    RELU_N1_TO_1 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 ROUND RSQRT \
    SCATTER_ND SELECT SELECT_V2 SIGN SIN SLICE SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT \
    SPLIT_V SQRT SQUARE SQUARED_DIFFERENCE STABLEHLO_COMPOSITE STRIDED_SLICE SUB SUM TANH TILE \
    TOPK_V2 TRANSPOSE TRANSPOSE_CONV UNPACK";
const NOT_FOR_INTEGERS: &str = "ARG_MIN FLOOR_DIV MEAN MIRROR_PAD NEG PACK PAD PADV2 POW \
    REDUCE_MAX SIGN SQUARED_DIFFERENCE UNPACK";
const NOT_FOR_BOOLEANS: &str = "ARG_MAX ARG_MIN GATHER GATHER_ND MIRROR_PAD PAD PADV2 REVERSE_V2 \
    SLICE STRIDED_SLICE UNPACK";

static HIGH_RANK: KnownRefusal = KnownRefusal {
    words: &["a tensor of rank"],
    kind: CauseKind::TensorRank,
    reason: None,
    remedy: "merge neighbouring axes until the op has at most 4",
    predicts: Some(Target::exceeds_rank),
    cures: &[],
};

static INT64: KnownRefusal = KnownRefusal {
    words: &["INT64"],
    kind: CauseKind::DataType,
    reason: None,
    remedy: "compute in INT32",
    predicts: Some(Target::lacks_type),
    cures: &[],
};

static OTHER_TYPES: KnownRefusal = KnownRefusal {
    words: &[
        "no NPU kernel from",
        "that the NPU rejects",
        "Unsupported input tensor type",
    ],
    kind: CauseKind::DataType,
    reason: None,
    remedy: "give the op types that the NPU has a kernel for, or use another op",
    predicts: Some(|_, graph, node| lacks_kernel(graph, node)),
    cures: &[],
};

static CUSTOM_OP: KnownRefusal = KnownRefusal {
    words: &["custom op"],
    kind: CauseKind::UnsupportedOp,
    reason: None,
    remedy: "express the custom op in built-in ops, or move it out of the model",
    predicts: Some(|_, _, node| node.is_custom() && !node.is_npu_blob()),
    cures: &[],
};

static MISSING_OP: KnownRefusal = KnownRefusal {
    words: &["an op that the compiler does not have"],
    kind: CauseKind::UnsupportedOp,
    reason: None,
    remedy: "express it in other ops, or move it out of the model",
    predicts: Some(|_, _, node| !node.is_custom() && !OPS.split(' ').any(|op| op == node.op)),
    cures: &[],
};

static ONE_SCALE: KnownRefusal = KnownRefusal {
    words: &["only supports per-channel"],
    kind: CauseKind::Other,
    reason: None,
    remedy: "quantise the weights to 8 bits, with one scale for each output channel",
    predicts: None,
    cures: &[],
};

static WRONG_KERNELS: &[WrongKernel] = &[
    WrongKernel {
        cause: "The NPU's BROADCAST_TO gives garbage at rank 5.",
        suspects: |graph, node| node.op == "BROADCAST_TO" && has_rank_5(graph, node),
        rule: Some(&rules::broadcast_to::RULE),
    },
    WrongKernel {
        cause: "The NPU may pad the last axis with zeros, whatever value PADV2 asks for.",
        suspects: |_, node| node.op == "PADV2",
        rule: Some(&npu::pad_values::RULE),
    },
    WrongKernel {
        cause: "The NPU's CAST to BOOL drops fractions and all but the lowest byte.",
        suspects: |graph, node| node.op == "CAST" && has_type(graph, node, DataType::Bool),
        rule: Some(&npu::booleans::RULE),
    },
    WrongKernel {
        cause: "The NPU's CAST from UINT8 to a float gives other numbers.",
        suspects: |graph, node| node.op == "CAST" && has_type(graph, node, DataType::UInt(8)),
        rule: Some(&npu::integers::RULE),
    },
    WrongKernel {
        cause: "The NPU's integer DIV and FLOOR_MOD are wrong for some negative numbers.",
        suspects: |graph, node| {
            matches!(&*node.op, "DIV" | "FLOOR_MOD") && has_type(graph, node, DataType::Int(32))
        },
        rule: Some(&npu::integers::RULE),
    },
    WrongKernel {
        cause: "The NPU's DYNAMIC_UPDATE_SLICE is right only for one place along the second of four axes.",
        suspects: |_, node| node.op == "DYNAMIC_UPDATE_SLICE",
        rule: Some(&npu::update_slices::RULE),
    },
    WrongKernel {
        cause: "One of its inputs is computed from constants alone, which the NPU can get wrong.",
        suspects: reads_computed_constant,
        rule: Some(&rules::fold_constants::RULE),
    },
];

fn lacks_kernel(graph: &Graph, node: &Node) -> bool {
    let lacking = match graph.tensors_of(node).next().map(|first| first.data_type) {
        Some(DataType::Int(32)) => NOT_FOR_INTEGERS,
        Some(DataType::Bool) => NOT_FOR_BOOLEANS,
        _ => return false,
    };
    lacking.split(' ').any(|op| op == node.op)
}

/// Unpacked weights do not count.
fn reads_computed_constant(graph: &Graph, node: &Node) -> bool {
    let mut is_fixed = Vec::from_iter(graph.tensors.iter().map(|tensor| tensor.is_constant()));
    for other in &graph.nodes {
        if other.inputs.iter().all(|input| is_fixed[*input]) {
            let is_read = other.outputs.iter().any(|it| node.inputs.contains(it));
            if is_read && other.op != "DEQUANTIZE" {
                return true;
            }
            for output in &other.outputs {
                is_fixed[*output] = true;
            }
        }
    }
    false
}

fn has_rank_5(graph: &Graph, node: &Node) -> bool {
    graph.tensors_of(node).any(|tensor| tensor.rank() == 5)
}

fn has_type(graph: &Graph, node: &Node, data_type: DataType) -> bool {
    let mut tensors = graph.tensors_of(node);
    tensors.any(|tensor| tensor.data_type == data_type)
}
