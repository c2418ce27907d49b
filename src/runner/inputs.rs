//! Seeded inputs that suit a tensor's type.

use half::{bf16, f16};

use super::wire::Element;

/// Fills the signature's input number `position`, the same way on every device and in every launch.
pub fn fill(bytes: &mut [u8], element: Element, position: usize) {
    let mut random = fastrand::Rng::with_seed(position as u64);
    let mut real = || random.f32() * 2.0 - 1.0;
    match element {
        Element::Float64 => each(bytes, || f64::from(real()).to_le_bytes()),
        Element::Float32 => each(bytes, || real().to_le_bytes()),
        Element::Float16 => each(bytes, || f16::from_f32(real()).to_le_bytes()),
        Element::Bfloat16 => each(bytes, || bf16::from_f32(real()).to_le_bytes()),
        // Wide integers are indices, lengths or masks: only 0 and 1 are valid as all three.
        Element::Int64 | Element::Uint64 => each(bytes, || u64::from(random.bool()).to_le_bytes()),
        Element::Int32 | Element::Uint32 => each(bytes, || u32::from(random.bool()).to_le_bytes()),
        Element::Bool => each(bytes, || [u8::from(random.bool())]),
        // Narrow integers are quantised values or pixels, and use their whole range.
        Element::Int16 | Element::Uint16 | Element::Int8 | Element::Uint8 => random.fill(bytes),
        Element::String | Element::Opaque => bytes.fill(0),
    }
}

fn each<const WIDTH: usize>(bytes: &mut [u8], mut value: impl FnMut() -> [u8; WIDTH]) {
    bytes.as_chunks_mut().0.fill_with(&mut value);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(element: Element, position: usize) -> Vec<u8> {
        let mut bytes = vec![0xff; 4096];
        fill(&mut bytes, element, position);
        bytes
    }

    #[test]
    fn floats_span_minus_one_to_one_and_repeat() {
        let bytes = filled(Element::Float32, 0);
        let values = || {
            bytes
                .as_chunks()
                .0
                .iter()
                .map(|&word| f32::from_le_bytes(word))
        };
        assert!(values().all(|value| value.abs() <= 1.0));
        assert!(values().any(|value| value < -0.9) && values().any(|value| value > 0.9));
        assert_eq!(bytes, filled(Element::Float32, 0));
        assert_ne!(bytes, filled(Element::Float32, 1));
    }

    #[test]
    fn indices_stay_inside_any_table() {
        let bytes = filled(Element::Int64, 0);
        let values = bytes
            .as_chunks()
            .0
            .iter()
            .map(|&word| i64::from_le_bytes(word));
        assert_eq!((values.clone().min(), values.max()), (Some(0), Some(1)));
    }
}
