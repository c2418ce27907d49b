//! Converts between a tensor's bytes and the real numbers that they stand for.

use anyhow::{Result, bail, ensure};
use half::{bf16, f16};

use crate::model::{DataType, Quantization, Tensor};
use crate::runner::wire::Element::{self, *};

/// How a tensor stores its values, in little-endian order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    pub element: Element,
    /// (scale, zero point)
    pub quantization: Option<(f32, i64)>,
}

impl Encoding {
    pub fn plain(element: Element) -> Self {
        Self {
            element,
            quantization: None,
        }
    }

    pub fn of(tensor: &Tensor) -> Self {
        let mut encoding = Self::plain(element_of(tensor.data_type));
        if let Some(Quantization::PerTensor { scale, zero_point }) = tensor.quantization
            && scale > 0.0
            && !encoding.is_float()
        {
            encoding.quantization = Some((scale, zero_point));
        }
        encoding
    }

    /// The bytes in one value. Strings and packed types count as single bytes.
    pub fn width(self) -> usize {
        self.element.width().unwrap_or(1)
    }

    pub fn is_float(self) -> bool {
        matches!(self.element, Float64 | Float32 | Float16 | Bfloat16)
    }

    pub fn is_number(self) -> bool {
        !matches!(self.element, String | Opaque)
    }

    pub fn is_quantized(self) -> bool {
        self.quantization.is_some()
    }

    /// Whether it holds real numbers, as opposed to indices, counts or flags.
    pub fn is_real(self) -> bool {
        self.is_float() || self.is_quantized()
    }

    /// The minimum and maximum that an integer type can store.
    fn stored_range(self) -> Option<(f64, f64)> {
        let levels = 2_f64.powi(8 * self.width() as i32);
        match self.element {
            Bool => Some((0.0, 1.0)),
            Int8 | Int16 | Int32 | Int64 => Some((-levels / 2.0, levels / 2.0 - 1.0)),
            Uint8 | Uint16 | Uint32 | Uint64 => Some((0.0, levels - 1.0)),
            _ => None,
        }
    }

    /// It stores every whole number from 0 to this one exactly, and so does an `f64`.
    pub(super) fn largest_whole_number(self) -> i64 {
        match self.element {
            Float64 | Int64 | Uint64 => 1 << f64::MANTISSA_DIGITS,
            Float32 => 1 << f32::MANTISSA_DIGITS,
            Float16 => 1 << f16::MANTISSA_DIGITS,
            Bfloat16 => 1 << bf16::MANTISSA_DIGITS,
            _ => self.stored_range().map_or(0, |(_, high)| high as i64),
        }
    }

    /// The minimum and maximum real value of a quantised type.
    pub fn quantized_range(self) -> Option<(f64, f64)> {
        let ((scale, zero_point), (low, high)) = self.quantization.zip(self.stored_range())?;
        let real = |stored: f64| (stored - zero_point as f64) * f64::from(scale);
        Some((real(low), real(high)))
    }

    /// The real values, with quantisation undone.
    pub fn decode(self, bytes: &[u8]) -> Vec<f64> {
        macro_rules! read {
            ($type:ty, $to_real:expr) => {{
                let stored = bytes.as_chunks().0.iter();
                (stored.map(|&word| $to_real(<$type>::from_le_bytes(word)))).collect()
            }};
        }
        let mut values: Vec<f64> = match self.element {
            Float64 => read!(f64, f64::from),
            Float32 => read!(f32, f64::from),
            Float16 => read!(f16, f64::from),
            Bfloat16 => read!(bf16, f64::from),
            Int64 => read!(i64, |value| value as f64),
            Int32 => read!(i32, f64::from),
            Int16 => read!(i16, f64::from),
            Int8 => read!(i8, f64::from),
            Uint64 => read!(u64, |value| value as f64),
            Uint32 => read!(u32, f64::from),
            Uint16 => read!(u16, f64::from),
            Uint8 | Bool | String | Opaque => read!(u8, f64::from),
        };
        if let Some((scale, zero_point)) = self.quantization {
            for value in &mut values {
                *value = (*value - zero_point as f64) * f64::from(scale);
            }
        }
        values
    }

    /// Quantisation rounds and saturates. A value that a plain integer cannot hold is an error.
    pub fn encode(self, mut values: Vec<f64>) -> Result<Vec<u8>> {
        if let Some((scale, zero_point)) = self.quantization {
            for value in &mut values {
                // In single precision and with ties to even, as numpy does it.
                *value = f64::from((*value as f32 / scale).round_ties_even()) + zero_point as f64;
            }
        } else if let Some((low, high)) = self.stored_range()
            && let Some(value) = values.iter().find(|value| !(low..=high).contains(*value))
        {
            bail!("it holds {value}, which does not fit in {self}");
        }
        macro_rules! write {
            ($from_real:expr) => {
                (values.iter().copied().map($from_real))
                    .flat_map(|stored| stored.to_le_bytes())
                    .collect()
            };
        }
        Ok(match self.element {
            Float64 => write!(f64::from),
            Float32 => write!(|value| value as f32),
            Float16 => write!(f16::from_f64),
            Bfloat16 => write!(bf16::from_f64),
            Int64 => write!(|value| value as i64),
            Int32 => write!(|value| value as i32),
            Int16 => write!(|value| value as i16),
            Int8 => write!(|value| value as i8),
            Uint64 => write!(|value| value as u64),
            Uint32 => write!(|value| value as u32),
            Uint16 => write!(|value| value as u16),
            Uint8 | Bool | String | Opaque => write!(|value| value as u8),
        })
    }

    /// A NaN in an input would make the model look broken.
    pub(super) fn refuse_nan(self, bytes: &[u8]) -> Result<()> {
        let has_nan = match self.element {
            // The usual case, without a copy.
            Float32 => (bytes.as_chunks().0.iter())
                .fold(false, |any, &word| any | f32::from_le_bytes(word).is_nan()),
            _ => self.is_float() && self.decode(bytes).into_iter().any(f64::is_nan),
        };
        ensure!(!has_nan, "it holds NaN, where numbers were expected");
        Ok(())
    }
}

fn element_of(data_type: DataType) -> Element {
    match data_type {
        DataType::Float(64) => Float64,
        DataType::Float(32) => Float32,
        DataType::Float(16) => Float16,
        DataType::BFLOAT16 => Bfloat16,
        DataType::Int(64) => Int64,
        DataType::Int(32) => Int32,
        DataType::Int(16) => Int16,
        DataType::Int(8) => Int8,
        DataType::UInt(64) => Uint64,
        DataType::UInt(32) => Uint32,
        DataType::UInt(16) => Uint16,
        DataType::UInt(8) => Uint8,
        DataType::Bool => Bool,
        DataType::STRING => String,
        _ => Opaque,
    }
}

/// The type's name in numpy: `float32`, `quantised int8`.
impl std::fmt::Display for Encoding {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let quantized = self.quantization.map_or("", |_| "quantised ");
        write!(formatter, "{quantized}{}", self.element)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantization_rounds_and_saturates_but_an_index_must_fit() {
        let quantized = Encoding {
            element: Int8,
            quantization: Some((0.5, -10)),
        };
        let stored = quantized.encode(vec![0.0, 1.3, -1e6, 1e6]).unwrap();
        assert_eq!(quantized.decode(&stored), [0.0, 1.5, -59.0, 68.5]);
        assert_eq!(quantized.quantized_range(), Some((-59.0, 68.5)));
        let too_large = Encoding::plain(Int32).encode(vec![1.0, 3e9]);
        assert_eq!(
            too_large.unwrap_err().to_string(),
            "it holds 3000000000, which does not fit in int32"
        );
    }
}
