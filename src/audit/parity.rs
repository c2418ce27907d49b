//! A graph's outputs against the CPU's.

use half::{bf16, f16};

use crate::record::display::percent;
use crate::record::{Accelerator, Conditions, Parity, Precision};
use crate::runner::wire::{Element, Port};

/// Rounding at each of several quantised layers moves a result by this many steps.
const QUANTISATION_STEPS: f64 = 3.0;
/// The floor under `|ref|` in the published format's relative difference.
const SMALLEST_REFERENCE: f64 = 1e-9;

/// The output tensors of one inference.
#[derive(Debug)]
pub struct Outputs {
    pub tensors: Vec<Port>,
    /// Their bytes, end to end.
    pub bytes: Vec<u8>,
}

/// The greatest difference allowed, as a share of an output's largest value on the CPU.
/// A share of each element would fail every healthy value that happens to be near zero.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    share: f64,
    suits: &'static str,
}

impl Tolerance {
    pub fn of(conditions: &Conditions, is_quantised: bool) -> Self {
        let (share, suits) = match (conditions.accelerator, conditions.precision) {
            // The CPU rounds activations to 8 bits where a GPU keeps them as floats.
            _ if is_quantised => (0.10, "quantised weights"),
            (Accelerator::Gpu, Some(Precision::Fp32)) => (0.001, "fp32"),
            (Accelerator::Gpu, _) => (0.03, "fp16"),
            _ => (0.05, "an NPU"),
        };
        Self { share, suits }
    }
}

/// What is wrong with a tensor, whatever it is compared with.
type Oddity = &'static str;

impl Outputs {
    fn each(&self) -> impl Iterator<Item = Tensor<'_>> {
        let mut rest = self.bytes.as_slice();
        self.tensors.iter().map(move |about| {
            let bytes;
            let (size, after) = rest.split_first_chunk().unwrap_or((&[0; 8], &[]));
            (bytes, rest) = after.split_at((u64::from_le_bytes(*size) as usize).min(after.len()));
            Tensor { about, bytes }
        })
    }

    /// NaN, infinite and all-zero outputs, by name.
    pub fn oddities(&self) -> Vec<String> {
        self.each()
            .filter_map(|tensor| tensor.describe_oddity())
            .collect()
    }

    pub fn first_oddity(&self) -> Option<Oddity> {
        self.each().find_map(|tensor| tensor.oddity())
    }

    /// Not one output holds anything of use. Infinity may be a mask's honest value.
    pub fn is_degenerate(&self) -> bool {
        let is_useless = |tensor: Tensor| {
            tensor.oddity().is_some()
                && tensor
                    .values()
                    .all(|value| value == 0.0 || !value.is_finite())
        };
        !self.tensors.is_empty() && self.each().all(is_useless)
    }
}

struct Tensor<'a> {
    about: &'a Port,
    bytes: &'a [u8],
}

impl Tensor<'_> {
    /// The real values, with quantisation undone.
    fn values(&self) -> impl Iterator<Item = f64> + '_ {
        macro_rules! from {
            ($type:ty, $to_real:expr) => {
                (size_of::<$type>(), |bytes| {
                    $to_real(<$type>::from_le_bytes(bytes.try_into().unwrap_or_default()))
                })
            };
        }
        let (width, read): (usize, fn(&[u8]) -> f64) = match self.about.element {
            Element::Float64 => from!(f64, f64::from),
            Element::Float32 => from!(f32, f64::from),
            Element::Float16 => from!(f16, f64::from),
            Element::Bfloat16 => from!(bf16, f64::from),
            Element::Int64 => from!(i64, |value| value as f64),
            Element::Int32 => from!(i32, f64::from),
            Element::Int16 => from!(i16, f64::from),
            Element::Int8 => from!(i8, f64::from),
            Element::Uint64 => from!(u64, |value| value as f64),
            Element::Uint32 => from!(u32, f64::from),
            Element::Uint16 => from!(u16, f64::from),
            Element::Uint8 | Element::Bool | Element::String | Element::Opaque => {
                from!(u8, f64::from)
            }
        };
        let (scale, zero_point) = self.about.quantization.unwrap_or((1.0, 0));
        self.bytes
            .chunks_exact(width)
            .map(move |bytes| (read(bytes) - zero_point as f64) * f64::from(scale))
    }

    /// Indices, counts and flags, as against measures.
    fn is_discrete(&self) -> bool {
        let is_float = matches!(
            self.about.element,
            Element::Float64 | Element::Float32 | Element::Float16 | Element::Bfloat16
        );
        !is_float && self.about.quantization.is_none()
    }

    fn oddity(&self) -> Option<Oddity> {
        if self.values().any(f64::is_nan) {
            Some("holds NaN")
        } else if self.values().any(f64::is_infinite) {
            Some("holds infinity")
        } else {
            // Class 0 and a single zero are ordinary answers.
            let could_vary = !self.is_discrete() && self.values().nth(1).is_some();
            (could_vary && self.values().all(|value| value == 0.0)).then_some("is all zeros")
        }
    }

    fn describe_oddity(&self) -> Option<String> {
        Some(format!("output {} {}", self.about.name, self.oddity()?))
    }
}

pub fn compare(outputs: &Outputs, reference: &Outputs, tolerance: Tolerance) -> Parity {
    let mut output_match = outputs.bytes.len() == reference.bytes.len();
    let (mut max_abs, mut max_rel, mut oddities) = (0.0_f64, 0.0_f64, Vec::new());
    for (ours, cpu) in outputs.each().zip(reference.each()) {
        let (mut worst, mut largest) = (0.0_f64, 0.0_f64);
        for (value, expected) in ours.values().zip(cpu.values()) {
            let difference = match (value - expected).abs() {
                _ if value == expected || (value.is_nan() && expected.is_nan()) => 0.0,
                difference if difference.is_nan() => f64::INFINITY,
                difference => difference,
            };
            worst = worst.max(difference);
            max_rel = max_rel.max(difference / expected.abs().max(SMALLEST_REFERENCE));
            largest = if expected.is_finite() {
                largest.max(expected.abs())
            } else {
                largest
            };
        }
        let steps = cpu
            .about
            .quantization
            .map_or(0.0, |(scale, _)| QUANTISATION_STEPS * f64::from(scale));
        let allowed = if cpu.is_discrete() {
            0.0
        } else {
            (tolerance.share * largest).max(steps)
        };
        let is_newly_odd = ours.oddity().is_some() && ours.oddity() != cpu.oddity();
        output_match &= worst <= allowed && !is_newly_odd;
        max_abs = max_abs.max(worst);
        oddities.extend(ours.describe_oddity().map(|oddity| {
            if is_newly_odd {
                oddity
            } else {
                format!("{oddity}, as on the CPU")
            }
        }));
    }
    let mut rule = format!(
        "within {} of each output's largest value, as suits {}",
        percent(tolerance.share),
        tolerance.suits
    );
    if reference
        .tensors
        .iter()
        .any(|tensor| tensor.quantization.is_some())
    {
        rule += &format!(", or {QUANTISATION_STEPS} quantisation steps");
    }
    if reference.each().any(|tensor| tensor.is_discrete()) {
        rule += "; integers exactly";
    }
    Parity {
        output_match,
        max_abs_diff: max_abs.is_finite().then_some(max_abs),
        max_rel_diff: max_abs.is_finite().then_some(max_rel),
        tolerance: rule,
        oddities,
        ..Parity::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(element: Element, quantization: Option<(f32, i64)>, bytes: Vec<u8>) -> Outputs {
        Outputs {
            tensors: vec![Port {
                name: "y".into(),
                element,
                shape: Vec::new(),
                quantization,
            }],
            bytes: [&(bytes.len() as u64).to_le_bytes()[..], &bytes].concat(),
        }
    }

    fn floats(values: &[f32]) -> Outputs {
        one(
            Element::Float32,
            None,
            values
                .iter()
                .flat_map(|value| value.to_le_bytes())
                .collect(),
        )
    }

    fn in_fp16(outputs: &Outputs, reference: &Outputs) -> Parity {
        compare(
            outputs,
            reference,
            Tolerance::of(&Conditions::on(Accelerator::Gpu), false),
        )
    }

    #[test]
    fn rounding_near_zero_matches_and_a_real_error_does_not() {
        let reference = floats(&[8.0, 0.0625]);
        let close = in_fp16(&floats(&[8.0, 0.1875]), &reference);
        assert_eq!(
            (close.output_match, close.max_abs_diff, close.max_rel_diff),
            (true, Some(0.125), Some(2.0))
        );
        assert!(!in_fp16(&floats(&[7.5, 0.0625]), &reference).output_match);
    }

    #[test]
    fn nan_infinity_and_zeros_are_named() {
        let reference = floats(&[1.0, 2.0]);
        for (values, words) in [
            ([1.0, f32::NAN], "holds NaN"),
            ([1.0, f32::INFINITY], "holds infinity"),
            ([0.0, 0.0], "is all zeros"),
        ] {
            let parity = in_fp16(&floats(&values), &reference);
            assert!(!parity.output_match);
            assert_eq!(parity.oddities, [format!("output y {words}")]);
            assert_eq!(parity.max_abs_diff, (values == [0.0, 0.0]).then_some(2.0));
        }
        let masked = floats(&[1.0, f32::NEG_INFINITY]);
        assert!(in_fp16(&masked, &masked).output_match && !masked.is_degenerate());
        assert!(floats(&[0.0, 0.0]).is_degenerate());
    }

    #[test]
    fn quantised_values_may_move_three_steps_and_indices_not_at_all() {
        let quantised = |level| one(Element::Uint8, Some((0.5, 10)), vec![10, level]);
        let near = in_fp16(&quantised(23), &quantised(20));
        assert_eq!((near.output_match, near.max_abs_diff), (true, Some(1.5)));
        assert!(!in_fp16(&quantised(24), &quantised(20)).output_match);
        assert!(!in_fp16(&quantised(10), &quantised(12)).output_match);
        let class = |index: i32| one(Element::Int32, None, index.to_le_bytes().to_vec());
        assert!(!in_fp16(&class(501), &class(500)).output_match);
        assert!(!class(0).is_degenerate());
    }
}
