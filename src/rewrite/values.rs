//! The elements of a constant, read and written as `f64`.

use std::cell::Cell;

use half::f16;

use crate::model::DataType::{self, *};
use crate::model::flat::Scalar;

/// Stored values, decoded one at a time so that a large constant takes no memory.
#[derive(Clone, Copy)]
pub enum Values<'a> {
    /// The bytes, the width of one value, and the function that reads one.
    Stored(&'a [u8], usize, fn(&[u8]) -> f64),
    /// Signed values of 4 bits, the first in the low half of each byte.
    Nibbles(&'a [u8]),
    /// So many values that a dry run did not compute. Reading one gives 0, and sets the flag.
    Skipped(usize, &'a Cell<bool>),
}

impl<'a> Values<'a> {
    pub fn new(data_type: DataType, bytes: &'a [u8]) -> Option<Self> {
        let decode: fn(&[u8]) -> f64 = match data_type {
            Float(32) => |bytes| f32::decode(bytes).into(),
            Float(16) => |bytes| f16::from_bits(u16::decode(bytes)).into(),
            Int(64) => |bytes| i64::decode(bytes) as f64,
            Int(32) => |bytes| i32::decode(bytes).into(),
            Int(16) => |bytes| i16::decode(bytes).into(),
            Int(8) => |bytes| i8::decode(bytes).into(),
            UInt(8) | Bool => |bytes| u8::decode(bytes).into(),
            Int(4) => return Some(Self::Nibbles(bytes)),
            _ => return None,
        };
        Some(Self::Stored(bytes, data_type.bits()? as usize / 8, decode))
    }

    pub fn len(self) -> usize {
        match self {
            Self::Stored(bytes, width, _) => bytes.len() / width,
            Self::Nibbles(bytes) => 2 * bytes.len(),
            Self::Skipped(count, _) => count,
        }
    }

    pub fn get(self, index: usize) -> f64 {
        match self {
            Self::Stored(bytes, width, decode) => decode(&bytes[index * width..][..width]),
            Self::Nibbles(bytes) => {
                let in_high_half = bytes[index / 2] << (4 - index % 2 * 4);
                (in_high_half as i8 >> 4).into()
            }
            Self::Skipped(_, was_read) => {
                was_read.set(true);
                0.0
            }
        }
    }

    pub fn iter(self) -> impl Iterator<Item = f64> + use<'a> {
        (0..self.len()).map(move |index| self.get(index))
    }
}

/// Whether an `f64` holds this integer exactly.
pub fn is_exact(integer: f64) -> bool {
    integer.abs() < (1_u64 << f64::MANTISSA_DIGITS) as f64
}

/// Stores values. An integer type drops fractions. `None` if a value does not fit the type.
pub fn encode(data_type: DataType, values: impl IntoIterator<Item = f64>) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for value in values {
        let integer = || is_exact(value).then_some(value as i64);
        match data_type {
            Float(32) => bytes.extend((value as f32).to_le_bytes()),
            Float(16) => bytes.extend(f16::from_f64(value).to_le_bytes()),
            Int(64) => bytes.extend(integer()?.to_le_bytes()),
            Int(32) => bytes.extend(i32::try_from(integer()?).ok()?.to_le_bytes()),
            Int(16) => bytes.extend(i16::try_from(integer()?).ok()?.to_le_bytes()),
            Int(8) => bytes.extend(i8::try_from(integer()?).ok()?.to_le_bytes()),
            UInt(8) => bytes.push(u8::try_from(integer()?).ok()?),
            Bool => bytes.push(u8::from(value != 0.0)),
            _ => return None,
        }
    }
    Some(bytes)
}
