//! The inputs and outputs of a graph, as a runtime describes them.

use serde::{Deserialize, Serialize};

/// An input or output of a graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuntimePort {
    pub name: String,
    pub element: Element,
    #[serde(default)]
    pub shape: Vec<usize>,
    /// (scale, zero point)
    pub quantization: Option<(f32, i64)>,
}

impl RuntimePort {
    /// The size of its values, unless they are strings or of a packed type.
    pub fn bytes(&self) -> Option<usize> {
        Some(self.element.width()? * self.shape.iter().product::<usize>())
    }
}

/// A tensor's element type.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(
    feature = "host",
    derive(strum::Display),
    strum(serialize_all = "lowercase")
)]
#[serde(rename_all = "snake_case")]
pub enum Element {
    Float64,
    Float32,
    Float16,
    Bfloat16,
    Int64,
    Int32,
    Int16,
    Int8,
    Uint64,
    Uint32,
    Uint16,
    Uint8,
    Bool,
    /// In TensorFlow Lite's layout: a count, offsets, and the texts.
    String,
    /// Packed, complex and other types, which are handled as bytes.
    Opaque,
}

impl Element {
    /// The bytes in one value. Strings and packed types have no such size.
    pub fn width(self) -> Option<usize> {
        use Element::*;
        match self {
            Float64 | Int64 | Uint64 => Some(8),
            Float32 | Int32 | Uint32 => Some(4),
            Float16 | Bfloat16 | Int16 | Uint16 => Some(2),
            Int8 | Uint8 | Bool => Some(1),
            String | Opaque => None,
        }
    }
}
