//! Seeded inputs that suit a tensor's type.

use half::{bf16, f16};

use super::wire::{Element, RuntimePort, Seeding};

/// Stands in every element of a string input.
pub const TEXT: &str = "The quick brown fox jumps over the lazy dog.";

/// Fills the input at `position` for one sample, in the same way on every device and runtime.
pub fn fill(bytes: &mut [u8], port: &RuntimePort, position: usize, sample: u64, seeding: Seeding) {
    let mut random = fastrand::Rng::with_seed(position as u64 + (sample << 32));
    let is_positive = seeding == Seeding::Positive;
    let mut real = || match random.f32() {
        share if is_positive => 0.1 + share * 0.9,
        share => share * 2.0 - 1.0,
    };
    // Wide integers are indices, lengths or masks, and only 0 and 1 are valid as all three. A mask
    // that hides a row's first token leaves that token nothing to attend to, which gives NaN.
    let is_all_ones = is_positive || port.name.to_lowercase().contains("mask");
    let row = port.shape.last().map_or(1, |&length| length.max(1));
    let mut bits = fastrand::Rng::with_seed(position as u64 + (sample << 32));
    let mut columns = (0..row).cycle();
    let mut bit = || bits.bool() | (columns.next() == Some(0)) | is_all_ones;
    match port.element {
        Element::Float64 => each(bytes, || f64::from(real()).to_le_bytes()),
        Element::Float32 => each(bytes, || real().to_le_bytes()),
        Element::Float16 => each(bytes, || f16::from_f32(real()).to_le_bytes()),
        Element::Bfloat16 => each(bytes, || bf16::from_f32(real()).to_le_bytes()),
        Element::Int64 | Element::Uint64 => each(bytes, || u64::from(bit()).to_le_bytes()),
        Element::Int32 | Element::Uint32 => each(bytes, || u32::from(bit()).to_le_bytes()),
        Element::Bool => each(bytes, || [u8::from(bit())]),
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

    /// 128 rows of 8 values.
    fn words(name: &str, element: Element, at: (usize, u64), seeding: Seeding) -> Vec<[u8; 4]> {
        let port = RuntimePort {
            name: name.to_owned(),
            element,
            shape: vec![128, 8],
            quantization: None,
        };
        let mut words = vec![[0xff; 4]; 1024];
        fill(words.as_flattened_mut(), &port, at.0, at.1, seeding);
        words
    }

    #[test]
    fn floats_span_their_range_and_differ_only_by_input_and_sample() {
        let floats = |at, seeding| words("x", Element::Float32, at, seeding);
        for (seeding, least) in [(Seeding::Signed, -1.0), (Seeding::Positive, 0.1)] {
            let values = floats((0, 0), seeding).into_iter().map(f32::from_le_bytes);
            let low = values.clone().fold(f32::MAX, f32::min);
            let high = values.fold(f32::MIN, f32::max);
            assert!((least..least + 0.05).contains(&low) && (0.95..=1.0).contains(&high));
        }
        let first = floats((0, 0), Seeding::Signed);
        assert_eq!(first, floats((0, 0), Seeding::Signed));
        assert_ne!(first, floats((1, 0), Seeding::Signed));
        assert_ne!(first, floats((0, 1), Seeding::Signed));
    }

    #[test]
    fn indices_fit_any_table_and_no_mask_hides_a_first_token() {
        let integers = |name| -> Vec<i32> {
            let words = words(name, Element::Int32, (1, 0), Seeding::Signed);
            words.into_iter().map(i32::from_le_bytes).collect()
        };
        let unnamed = integers("args_1");
        assert_eq!(
            (unnamed.iter().min(), unnamed.iter().max()),
            (Some(&0), Some(&1))
        );
        assert!(unnamed.chunks(8).all(|row| row[0] == 1));
        assert_eq!(integers("Attention_Mask"), [1; 1024]);
    }
}
