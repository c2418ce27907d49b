//! Noise in place of weights that cannot be shared.

use crate::model::{DataType, Tensor};
use crate::rewrite::values::{Values, encode};

/// `None` for a constant that is no weight, and that the graph needs as it is: sizes, axes and
/// positions, a single number, or a mask.
pub fn in_place_of(tensor: &Tensor, bytes: &[u8], seed: u64) -> Option<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let is_narrow = matches!(tensor.data_type, DataType::Int(..=8) | DataType::UInt(..=8));
    let is_real =
        matches!(tensor.data_type, DataType::Float(_)) || tensor.data_type == DataType::BFLOAT16;
    if !(is_real || is_narrow || tensor.quantization.is_some()) || tensor.elements() == Some(1) {
        return None;
    }
    let Some(values) = Values::new(tensor.data_type, bytes) else {
        // Every pattern of bits is a valid packed integer. Of other types only zero is safe.
        let mut noise = vec![0; bytes.len()];
        if is_narrow {
            random.fill(&mut noise);
        }
        return Some(noise);
    };
    // Masks are huge, and keep their places.
    let is_plain = |value: &f64| value.abs() < 1e4 || !is_real;
    let plain = || values.iter().filter(is_plain);
    let count = plain().count() as f64;
    let lowest = plain().reduce(f64::min)?;
    let highest = plain().reduce(f64::max)?;
    let mean = plain().sum::<f64>() / count;
    let variance = plain().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
    // Uniform noise has this variance if it reaches this far from its mean.
    let reach = (3.0 * variance).sqrt();
    let noise = values.iter().map(|value| {
        if !is_plain(&value) {
            return value;
        }
        (mean + reach * (2.0 * random.f64() - 1.0)).clamp(lowest, highest)
    });
    encode(tensor.data_type, noise)
}
