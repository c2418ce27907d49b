//! What the rules need to know about each op.

/// Ops whose result at a position depends only on their one input at that position.
#[rustfmt::skip]
pub fn is_unary(op: &str) -> bool {
    matches!(op,
        "ABS" | "CAST" | "CEIL" | "COS" | "DEQUANTIZE" | "ELU" | "EXP" | "FLOOR" | "GELU"
        | "HARD_SWISH" | "LEAKY_RELU" | "LOG" | "LOGICAL_NOT" | "LOGISTIC" | "NEG" | "QUANTIZE"
        | "RELU" | "RELU6" | "RELU_0_TO_1" | "RELU_N1_TO_1" | "ROUND" | "RSQRT" | "SIGN" | "SIN"
        | "SQRT" | "SQUARE" | "TANH")
}

/// Elementwise ops whose two operands broadcast.
#[rustfmt::skip]
pub fn is_binary(op: &str) -> bool {
    is_comparison(op) || matches!(op,
        "ADD" | "ATAN2" | "DIV" | "FLOOR_DIV" | "FLOOR_MOD" | "LOGICAL_AND" | "LOGICAL_OR"
        | "MAXIMUM" | "MINIMUM" | "MUL" | "POW" | "SQUARED_DIFFERENCE" | "SUB")
}

#[rustfmt::skip]
pub fn is_comparison(op: &str) -> bool {
    matches!(op, "EQUAL" | "GREATER" | "GREATER_EQUAL" | "LESS" | "LESS_EQUAL" | "NOT_EQUAL")
}

pub fn is_select(op: &str) -> bool {
    matches!(op, "SELECT" | "SELECT_V2")
}

pub fn is_elementwise(op: &str) -> bool {
    is_unary(op) || is_binary(op) || is_select(op) || matches!(op, "ADD_N" | "PRELU")
}

#[rustfmt::skip]
pub fn is_reduction(op: &str) -> bool {
    matches!(op,
        "MEAN" | "REDUCE_ALL" | "REDUCE_ANY" | "REDUCE_MAX" | "REDUCE_MIN" | "REDUCE_PROD" | "SUM")
}

/// Ops whose results hold nothing but values of their first input.
#[rustfmt::skip]
pub fn only_moves_values(op: &str) -> bool {
    matches!(op,
        "BROADCAST_TO" | "DEPTH_TO_SPACE" | "EXPAND_DIMS" | "GATHER" | "GATHER_ND" | "MIRROR_PAD"
        | "RESHAPE" | "RESIZE_NEAREST_NEIGHBOR" | "REVERSE_V2" | "SLICE" | "SPACE_TO_DEPTH"
        | "SPLIT_V" | "SQUEEZE" | "STRIDED_SLICE" | "TILE" | "TRANSPOSE" | "UNPACK")
}

/// Ops that apply weights, which are their second input.
#[rustfmt::skip]
pub fn is_layer(op: &str) -> bool {
    matches!(op, "CONV_2D" | "DEPTHWISE_CONV_2D" | "FULLY_CONNECTED" | "TRANSPOSE_CONV")
}

/// The op that a node's options fuse onto its result.
pub fn activation(op: &str, options: &[i32]) -> Option<&'static str> {
    let field = match op {
        "ADD" | "DIV" | "FULLY_CONNECTED" | "MUL" | "SUB" => 0,
        "CONCATENATION" => 1,
        "CONV_2D" | "TRANSPOSE_CONV" => 3,
        "CONV_3D" | "DEPTHWISE_CONV_2D" => 4,
        "AVERAGE_POOL_2D" | "L2_POOL_2D" | "MAX_POOL_2D" => 5,
        _ => return None,
    };
    match options.get(field)? {
        0 => None,
        1 => Some("RELU"),
        2 => Some("RELU_N1_TO_1"),
        3 => Some("RELU6"),
        4 => Some("TANH"),
        _ => Some("SIGN_BIT"),
    }
}

/// The first option of a convolution or a pool, if it pads its input to keep the size.
pub const SAME_PADDING: i32 = 0;

pub fn is_pad(op: &str) -> bool {
    matches!(op, "PAD" | "PADV2" | "MIRROR_PAD")
}

/// A field of an op's options.
#[derive(Clone, Copy)]
pub enum OptionField {
    /// With its default, like the next.
    Byte(u8),
    Word(i32),
    List,
}

/// The number that the schema gives an op's options, and their fields. Ops that are not listed
/// have no options, or none that we know.
pub fn options_of(op: &str) -> (u8, &'static [OptionField]) {
    use OptionField::*;
    const B: OptionField = Byte(0);
    const W: OptionField = Word(0);
    match op {
        "CONV_2D" => (1, &[B, W, W, B, Word(1), Word(1), B]),
        "DEPTHWISE_CONV_2D" => (2, &[B, W, W, W, B, Word(1), Word(1)]),
        "AVERAGE_POOL_2D" | "L2_POOL_2D" | "MAX_POOL_2D" => (5, &[B, W, W, W, W, B]),
        "FULLY_CONNECTED" => (8, &[B, B, B, B, B]),
        "SOFTMAX" => (9, &[W]),
        "CONCATENATION" => (10, &[W, B]),
        "ADD" => (11, &[B, Byte(1)]),
        "L2_NORMALIZATION" => (12, &[B]),
        "RESIZE_BILINEAR" => (15, &[W, W, B, B]),
        "RESHAPE" => (17, &[List]),
        "SPACE_TO_DEPTH" => (19, &[W]),
        "MUL" => (21, &[B]),
        "GATHER" => (23, &[W, W]),
        op if is_reduction(op) => (27, &[B]),
        "SUB" => (28, &[B, Byte(1)]),
        "DIV" => (29, &[B]),
        "SQUEEZE" => (30, &[List]),
        "STRIDED_SLICE" => (32, &[W, W, W, W, W, B]),
        "SPLIT" => (35, &[W]),
        "CAST" => (37, &[B, B]),
        "ARG_MAX" => (40, &[B]),
        "TRANSPOSE_CONV" => (49, &[B, W, W, B, B]),
        "SHAPE" => (55, &[B]),
        "ARG_MIN" => (57, &[B]),
        "PACK" => (59, &[W, W]),
        "ONE_HOT" => (61, &[W]),
        "UNPACK" => (64, &[W, W]),
        "RESIZE_NEAREST_NEIGHBOR" => (74, &[B, B]),
        "LEAKY_RELU" => (75, &[W]),
        "MIRROR_PAD" => (77, &[B]),
        "SPLIT_V" => (79, &[W]),
        "DEPTH_TO_SPACE" => (94, &[W]),
        "BATCH_MATMUL" => (101, &[B, B, B]),
        "CUMSUM" => (102, &[B, B]),
        "CONV_3D" => (106, &[B, W, W, W, B, Word(1), Word(1), Word(1)]),
        "GELU" => (116, &[B]),
        _ => (0, &[]),
    }
}

/// The newest version that an accelerator accepts, and the ops to which that limit applies.
#[derive(Clone, Copy, Default)]
pub struct OpVersions(pub &'static [(i32, &'static [&'static str])]);

impl OpVersions {
    pub fn newest(self, op: &str) -> i32 {
        let row = self.0.iter().find(|(_, ops)| ops.contains(&op));
        row.map_or(i32::MAX, |(version, _)| *version)
    }
}
