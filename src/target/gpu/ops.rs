//! The ops that the GPU delegate has kernels for.

use crate::model::Node;
use crate::rewrite::{OpVersions, rules};

/// From its source, less `RELU_0_TO_1`, which the runtime refuses before it asks the delegate.
/// `DENSIFY` has a refusal of its own.
#[rustfmt::skip]
const BUILT_IN: &[&str] = &[
    "ABS", "ADD", "ADD_N", "ARG_MAX", "ATAN2", "AVERAGE_POOL_2D", "BATCH_MATMUL", "BITCAST",
    "BITWISE_XOR", "CAST", "CEIL", "CONCATENATION", "CONV_2D", "COS", "CUMSUM", "DENSIFY",
    "DEPTHWISE_CONV_2D", "DEPTH_TO_SPACE", "DEQUANTIZE", "DIV", "DYNAMIC_UPDATE_SLICE", "ELU",
    "EMBEDDING_LOOKUP", "EQUAL", "EXP", "FLOOR", "FLOOR_DIV", "FLOOR_MOD", "FULLY_CONNECTED",
    "GATHER", "GELU", "GREATER", "GREATER_EQUAL", "HARD_SWISH", "LEAKY_RELU", "LESS", "LESS_EQUAL",
    "LOG", "LOGICAL_AND", "LOGICAL_NOT", "LOGICAL_OR", "LOGISTIC", "LSTM", "MAXIMUM",
    "MAX_POOL_2D", "MEAN", "MINIMUM", "MIRROR_PAD", "MUL", "NEG", "NOT_EQUAL", "ONE_HOT", "PACK",
    "PAD", "PADV2", "POW", "PRELU", "QUANTIZE", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX",
    "REDUCE_MIN", "REDUCE_PROD", "RELU", "RELU6", "RELU_N1_TO_1", "RESHAPE", "RESIZE_BILINEAR",
    "RESIZE_NEAREST_NEIGHBOR", "REVERSE_V2", "RIGHT_SHIFT", "ROUND", "RSQRT", "SELECT",
    "SELECT_V2", "SIGN", "SIN", "SLICE", "SOFTMAX", "SPACE_TO_DEPTH", "SPLIT", "SPLIT_V", "SQRT",
    "SQUARE", "SQUARED_DIFFERENCE", "STABLEHLO_BROADCAST_IN_DIM", "STABLEHLO_CBRT",
    "STABLEHLO_CLAMP", "STABLEHLO_REMAINDER", "STABLEHLO_SHIFT_LEFT", "STRIDED_SLICE", "SUB",
    "SUM", "TANH", "TILE", "TOPK_V2", "TRANSPOSE", "TRANSPOSE_CONV", "UNPACK",
];

/// By how their names start.
const CUSTOM: &[&str] = &[
    "Convolution2DTransposeBias",
    "MaxPoolingWithArgmax2D",
    "MaxUnpooling2D",
    "Resampler",
    "custom_call.",
    "gated_delta_update",
    "odml.",
];

/// The CPU runs these on INT32 too.
#[rustfmt::skip]
pub const FOR_FLOATS_ONLY: &[&str] = &[
    "CUMSUM", "MEAN", "MIRROR_PAD", "POW", "SPLIT", "SPLIT_V", "SQUARED_DIFFERENCE", "TOPK_V2",
    "UNPACK",
];

/// Only ops of which converters write newer versions are listed.
#[rustfmt::skip]
pub const VERSIONS: OpVersions = OpVersions(&[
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

pub fn has_kernel(node: &Node) -> bool {
    let detail = node.detail.as_deref().unwrap_or_default();
    if node.is_custom() {
        CUSTOM.iter().any(|known| detail.starts_with(known))
    } else if node.is_composite() {
        rules::composites::FUSED.contains(&detail)
    } else {
        BUILT_IN.contains(&node.name())
    }
}
