//! Tensors: their types, shapes and storage.

use std::fmt;

/// A value in a graph.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub name: String,
    pub data_type: DataType,
    pub shape: Vec<Dim>,
    pub quantization: Option<Quantization>,
    pub storage: Storage,
}

impl Tensor {
    /// A file that declares a higher rank is treated as corrupt.
    pub const HIGHEST_RANK: usize = 64;

    /// An activation that is not quantised.
    pub(super) fn new(name: String, data_type: DataType, shape: Vec<Dim>) -> Self {
        Self {
            name,
            data_type,
            shape,
            quantization: None,
            storage: Storage::Activation,
        }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// False where the file does not even give the number of dimensions.
    pub fn is_ranked(&self) -> bool {
        !matches!(self.shape.as_slice(), [Dim::Symbolic(symbol)] if &**symbol == Dim::UNRANKED)
    }

    /// Whether it holds real numbers, as opposed to indices, counts or flags.
    pub fn holds_reals(&self) -> bool {
        matches!(self.data_type, DataType::Float(_)) || self.quantization.is_some()
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.storage, Storage::Constant(_))
    }

    /// The number of elements when nothing is resized.
    pub fn elements(&self) -> Option<u64> {
        Dim::product(&self.shape)
    }

    pub fn bytes(&self) -> Option<u64> {
        let bits = self.elements()?.checked_mul(self.data_type.bits()?)?;
        Some(bits.div_ceil(8))
    }
}

/// An element type, shown in LiteRT's spelling whatever the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DataType {
    Float(u8),
    Int(u8),
    UInt(u8),
    Bool,
    /// Its name, and its width in bits where it has one.
    Other(&'static str, Option<u8>),
}

impl DataType {
    pub const BFLOAT16: Self = Self::Other("BFLOAT16", Some(16));
    pub const COMPLEX64: Self = Self::Other("COMPLEX64", Some(64));
    pub const COMPLEX128: Self = Self::Other("COMPLEX128", Some(128));
    pub const FLOAT8_E4M3FN: Self = Self::Other("FLOAT8_E4M3FN", Some(8));
    pub const FLOAT8_E5M2: Self = Self::Other("FLOAT8_E5M2", Some(8));
    pub const STRING: Self = Self::Other("STRING", None);
    pub const RESOURCE: Self = Self::Other("RESOURCE", None);
    pub const UNKNOWN: Self = Self::Other("UNKNOWN", None);

    /// Reads the spellings of Core ML (`fp16`, `uint4`) and of WebGPU (`f16`, `u32`).
    pub(super) fn from_short_name(name: &str) -> Self {
        let (kind, bits) = name.split_at(name.trim_end_matches(char::is_numeric).len());
        match (kind, bits.parse()) {
            ("fp" | "f", Ok(bits)) => Self::Float(bits),
            ("int" | "i", Ok(bits)) => Self::Int(bits),
            ("uint" | "u", Ok(bits)) => Self::UInt(bits),
            _ => match name {
                "bf16" => Self::BFLOAT16,
                "fp8e4m3fn" => Self::FLOAT8_E4M3FN,
                "fp8e5m2" => Self::FLOAT8_E5M2,
                "bool" => Self::Bool,
                "string" => Self::STRING,
                _ => Self::UNKNOWN,
            },
        }
    }

    pub fn bits(self) -> Option<u64> {
        match self {
            Self::Float(bits) | Self::Int(bits) | Self::UInt(bits) => Some(bits.into()),
            Self::Bool => Some(8),
            Self::Other(_, bits) => bits.map(u64::from),
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Float(bits) => write!(formatter, "FLOAT{bits}"),
            Self::Int(bits) => write!(formatter, "INT{bits}"),
            Self::UInt(bits) => write!(formatter, "UINT{bits}"),
            Self::Bool => formatter.write_str("BOOL"),
            Self::Other(name, _) => formatter.write_str(name),
        }
    }
}

/// One dimension of a shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Dim {
    Fixed(u64),
    /// It has this size until the caller resizes it.
    Resizable(u64),
    /// Its size is known only at run time.
    Symbolic(Box<str>),
}

impl Dim {
    /// The symbol that stands for any number of dimensions.
    pub const UNRANKED: &str = "*";

    /// The shape of a tensor whose rank is not known.
    pub(super) fn unranked() -> Vec<Self> {
        vec![Self::Symbolic(Self::UNRANKED.into())]
    }

    /// A size or a symbol, in a text format.
    pub(super) fn written(word: &str) -> Self {
        word.parse()
            .map_or_else(|_| Self::Symbolic(word.into()), Self::Fixed)
    }

    pub fn size(&self) -> Option<u64> {
        match self {
            Self::Fixed(size) | Self::Resizable(size) => Some(*size),
            Self::Symbolic(_) => None,
        }
    }

    /// The symbol of a dimension that can change.
    pub(super) fn symbol(&self) -> Option<&str> {
        match self {
            Self::Fixed(_) => None,
            Self::Resizable(_) => Some("?"),
            Self::Symbolic(symbol) => Some(symbol),
        }
    }

    pub fn product(dims: &[Self]) -> Option<u64> {
        dims.iter()
            .try_fold(1_u64, |product, dim| product.checked_mul(dim.size()?))
    }
}

/// How stored values stand for real numbers.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Quantization {
    /// real = scale × (stored − zero point)
    PerTensor {
        scale: f32,
        zero_point: i64,
    },
    PerChannel,
    Blockwise,
    /// A scale and an offset, for a group of any size.
    Affine,
    LookupTable,
    Sparse,
    Custom,
}

impl Quantization {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Where a tensor's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Storage {
    /// Given by the caller or computed by a node.
    Activation,
    /// Kept from one inference to the next.
    State,
    /// State that its format declares to be attention keys and values.
    KvCache,
    Constant(Weight),
}

impl Storage {
    /// A constant that takes no space among the weights, such as a list of axes in a text format.
    pub(super) const NOT_STORED: Self = Self::constant((0, 0), Some(0));

    pub(super) const fn constant(place: (u64, u64), bytes: Option<u64>) -> Self {
        Self::Constant(Weight { place, bytes })
    }

    pub(super) fn name(self) -> &'static str {
        self.into()
    }
}

/// A constant's stored bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Weight {
    /// Constants that share their bytes have the same place: a store, and an offset in it.
    pub place: (u64, u64),
    pub bytes: Option<u64>,
}
