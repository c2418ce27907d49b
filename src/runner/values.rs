//! A tensor's values, apart from the type of any port that they pass through.

use half::f16;

use crate::runner::Result;
use crate::runner::wire::{Element, RuntimePort};

#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Floats, and quantised values with their quantisation undone.
    Real(Vec<f32>),
    /// Integers and booleans.
    Whole(Vec<i64>),
    /// Any other type. It can be passed on, but not compared.
    Raw(Vec<u8>),
}

impl Values {
    pub fn read(port: &RuntimePort, bytes: &[u8]) -> Self {
        let whole = match port.element {
            Element::Float32 => return Self::Real(bytemuck::pod_collect_to_vec(bytes)),
            Element::Float16 => {
                return Self::Real(decode(bytes, |word| f16::from_le_bytes(word).to_f32()));
            }
            Element::Int64 => decode(bytes, i64::from_le_bytes),
            Element::Int32 => decode(bytes, |word| i32::from_le_bytes(word).into()),
            Element::Uint32 => decode(bytes, |word| u32::from_le_bytes(word).into()),
            Element::Int16 => decode(bytes, |word| i16::from_le_bytes(word).into()),
            Element::Uint16 => decode(bytes, |word| u16::from_le_bytes(word).into()),
            Element::Int8 => decode(bytes, |word| i8::from_le_bytes(word).into()),
            Element::Uint8 => decode(bytes, |[byte]| byte.into()),
            Element::Bool => decode(bytes, |[byte]| i64::from(byte != 0)),
            _ => return Self::Raw(bytes.to_vec()),
        };
        let Some((scale, zero_point)) = port.quantization else {
            return Self::Whole(whole);
        };
        let real = |stored: i64| (stored - zero_point) as f32 * scale;
        Self::Real(whole.into_iter().map(real).collect())
    }

    pub fn write(&self, port: &RuntimePort, bytes: &mut [u8]) -> Result {
        match self {
            Self::Real(values) => write_reals(values, port, bytes),
            Self::Whole(values) => write_integers(values, port, bytes),
            Self::Raw(values) => copy(values, bytes),
        }
    }

    /// The element type that holds these values without loss, and the bytes that they then take.
    pub fn plain_type(&self, original: Element) -> (Element, usize) {
        match self {
            Self::Real(values) => (Element::Float32, size_of_val(values.as_slice())),
            Self::Whole(values) => (Element::Int64, size_of_val(values.as_slice())),
            Self::Raw(bytes) => (original, bytes.len()),
        }
    }

    pub fn reals(&self) -> Option<&[f32]> {
        match self {
            Self::Real(values) => Some(values),
            _ => None,
        }
    }

    pub fn integers(&self) -> Option<&[i64]> {
        match self {
            Self::Whole(values) => Some(values),
            _ => None,
        }
    }
}

pub fn write_reals(values: &[f32], port: &RuntimePort, bytes: &mut [u8]) -> Result {
    if let Some((scale, zero_point)) = port.quantization {
        let stored = |value: &f32| ((value / scale).round() as i64).saturating_add(zero_point);
        return write_integers(&Vec::from_iter(values.iter().map(stored)), port, bytes);
    }
    match port.element {
        Element::Float16 => encode(values, bytes, |value| f16::from_f32(value).to_le_bytes()),
        _ => copy(bytemuck::cast_slice(values), bytes),
    }
}

fn write_integers(values: &[i64], port: &RuntimePort, bytes: &mut [u8]) -> Result {
    macro_rules! saturating {
        ($type:ty) => {
            encode(values, bytes, |value| {
                (value.clamp(<$type>::MIN.into(), <$type>::MAX.into()) as $type).to_le_bytes()
            })
        };
    }
    match port.element {
        Element::Int32 => saturating!(i32),
        Element::Uint32 => saturating!(u32),
        Element::Int16 => saturating!(i16),
        Element::Uint16 => saturating!(u16),
        Element::Int8 => saturating!(i8),
        Element::Uint8 | Element::Bool => saturating!(u8),
        _ => encode(values, bytes, i64::to_le_bytes),
    }
}

fn decode<T, const WIDTH: usize>(bytes: &[u8], value: impl Fn([u8; WIDTH]) -> T) -> Vec<T> {
    let words = bytes.as_chunks().0;
    words.iter().map(|word| value(*word)).collect()
}

fn encode<T: Copy, const WIDTH: usize>(
    values: &[T],
    bytes: &mut [u8],
    word: impl Fn(T) -> [u8; WIDTH],
) -> Result {
    check_size(values.len() * WIDTH, bytes)?;
    for (place, value) in bytes.as_chunks_mut().0.iter_mut().zip(values) {
        *place = word(*value);
    }
    Ok(())
}

fn copy(values: &[u8], bytes: &mut [u8]) -> Result {
    check_size(values.len(), bytes)?;
    bytes.copy_from_slice(values);
    Ok(())
}

fn check_size(needed: usize, bytes: &[u8]) -> Result {
    if bytes.len() != needed {
        return Err("a tensor has another size than the input that it feeds".into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantized_values_are_read_as_reals_and_written_back_within_their_range() {
        let port = RuntimePort {
            name: String::new(),
            element: Element::Int8,
            shape: vec![2],
            quantization: Some((0.5, -3)),
        };
        assert_eq!(
            Values::read(&port, &[1, 0xff]),
            Values::Real(vec![2.0, 1.0])
        );
        let mut bytes = [0; 2];
        write_reals(&[2.1, 1e9], &port, &mut bytes).unwrap();
        assert_eq!(bytes, [1, 127]);
        assert!(write_reals(&[2.0], &port, &mut bytes).is_err());
    }
}
