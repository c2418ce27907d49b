//! The fields of a `.tflite` file's tables that hold more than a number, and so need more than a
//! copy of their own bytes.

use Field::{Graph, List, Text};

#[derive(Clone, Copy)]
pub enum Field {
    Text,
    /// Numbers of this many bytes each.
    List(usize),
    /// The number of a subgraph.
    Graph,
}

/// By their numbers in the table. Every other field is a plain number.
pub type Fields = &'static [(usize, Field)];

const BYTES: Field = List(1);
const WORDS: Field = List(4);
const LONGS: Field = List(8);

/// Its shape, and its shape with the open dimensions.
pub const TENSOR: Fields = &[(0, WORDS), (7, WORDS)];
/// The minima, maxima, scales and zero points.
pub const QUANTIZATION: Fields = &[(0, WORDS), (1, WORDS), (2, WORDS), (3, LONGS)];
pub const CUSTOM_QUANTIZATION: Fields = &[(0, BYTES)];
/// Fields 0 and 1 name the tensors of the scales and the zero points. Field 3 lists axes.
pub const QUANTIZATION_BY_TENSORS: Fields = &[(3, WORDS)];
/// The order of the axes, and the axes of the blocks.
pub const SPARSITY: Fields = &[(0, WORDS), (1, WORDS)];
/// The name of a custom op.
pub const OP_CODE: Fields = &[(1, Text)];
/// Its custom options, and the inputs that it overwrites.
pub const NODE: Fields = &[(5, BYTES), (7, BYTES)];

/// The positions in one level of a sparse tensor, by the tag of their type.
pub fn sparse_positions(tag: u8) -> Fields {
    match tag {
        1 => &[(0, WORDS)],
        2 => &[(0, List(2))],
        _ => &[(0, BYTES)],
    }
}

/// `None` for an op whose options cannot be copied.
pub fn options_of(op: &str) -> Option<Fields> {
    Some(match op {
        "RESHAPE" | "SQUEEZE" | "BUCKETIZE" => &[(0, WORDS)],
        "CONCAT_EMBEDDINGS" => &[(1, WORDS), (2, WORDS)],
        "VAR_HANDLE" => &[(0, Text), (1, Text)],
        "CALL" | "CALL_ONCE" => &[(0, Graph)],
        "IF" | "WHILE" | "STABLEHLO_WHILE" => &[(0, Graph), (1, Graph)],
        "STABLEHLO_COMPOSITE" => &[(0, Text), (1, Graph), (2, BYTES)],
        "STABLEHLO_BROADCAST_IN_DIM" | "STABLEHLO_DYNAMIC_SLICE" | "STABLEHLO_TRANSPOSE" => {
            &[(0, LONGS)]
        }
        "STABLEHLO_PAD" | "STABLEHLO_SLICE" => &[(0, LONGS), (1, LONGS), (2, LONGS)],
        "STABLEHLO_GATHER" => &[(0, LONGS), (1, LONGS), (2, LONGS), (4, LONGS)],
        "STABLEHLO_DOT_GENERAL" => &[(0, LONGS), (1, LONGS), (2, LONGS), (3, LONGS), (4, WORDS)],
        "STABLEHLO_REDUCE" => &[(0, LONGS), (1, Graph)],
        "STABLEHLO_REDUCE_WINDOW" => &[
            (0, LONGS),
            (1, LONGS),
            (2, LONGS),
            (3, LONGS),
            (4, LONGS),
            (5, Graph),
        ],
        "STABLEHLO_SCATTER" => &[(1, LONGS), (2, LONGS), (3, LONGS), (6, Graph)],
        "STABLEHLO_SORT" => &[(2, Graph)],
        "STABLEHLO_CASE" | "STABLEHLO_CONVOLUTION" | "STABLEHLO_CUSTOM_CALL" => return None,
        // An op of a newer schema.
        op if op.starts_with("BUILTIN_") => return None,
        _ => &[],
    })
}
