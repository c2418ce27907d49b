//! Tells garbage from rounding.

use super::distance::Distance;
use super::kind::OutputKind;
use crate::record::display::percent;
use crate::record::{Accelerator, Conditions, Precision};

/// Rounding at each of several quantised layers moves a result by this many steps.
const QUANTIZATION_STEPS: f64 = 3.0;
/// With fewer values or samples than this, one near tie or cancellation decides the whole figure.
const ENOUGH: u64 = 8;
/// A probability that moves less than this is not wrong, however small it was.
const PROBABILITY_NOISE: f64 = 0.1;
/// Swapping two classes gives a relative error of at most √2, so no near tie explains more than this.
const MAX_TIE_ERROR: f64 = 2.0;
/// Beyond that error, a probability may move only this far, however coarse the arithmetic.
const MAX_UNTIED_MOVE: f64 = 0.3;
/// Below this cosine, an output is not that of the reference model in any precision.
const MIN_REFERENCE_COSINE: f64 = 0.5;

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closeness {
    Rounding,
    /// More than rounding usually gives, but no proof of a fault.
    Inconclusive,
    Wrong,
}

/// Bounds on the relative error of a whole output: the norm of the difference over that of the CPU's.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    pub(super) rounding: f64,
    pub(super) wrong: f64,
    /// What the bounds are meant for, in words.
    suits: &'static str,
    /// The user's own limit, which may allow more.
    min_cosine: Option<f64>,
    /// The runtime is known to be faulty here, so all that is more than rounding is wrong.
    has_known_fault: bool,
}

impl Tolerance {
    pub fn of(conditions: &Conditions, is_quantized: bool, min_cosine: Option<f64>) -> Self {
        let (rounding, wrong, suits) = match (conditions.accelerator, conditions.precision) {
            // The CPU rounds activations to 8 bits where a GPU keeps them as floats.
            _ if is_quantized => (0.10, 0.35, "quantised weights"),
            (Accelerator::Gpu, Some(Precision::Fp32)) => (0.001, 0.02, "fp32"),
            (Accelerator::Gpu, _) => (0.03, 0.15, "fp16"),
            _ => (0.05, 0.25, "an NPU"),
        };
        // The error of two vectors of one length that have this cosine.
        let allowed = min_cosine.map_or(0.0, |cosine| (2.0 * (1.0 - cosine)).sqrt());
        Self {
            rounding,
            wrong: allowed.max(wrong),
            suits: if allowed > wrong {
                "the limit on the cosine"
            } else {
                suits
            },
            min_cosine,
            has_known_fault: false,
        }
    }

    pub fn with_known_fault(mut self, has_known_fault: bool) -> Self {
        self.has_known_fault = has_known_fault;
        self
    }

    /// Judges an accelerator's output against the CPU's.
    pub(super) fn against_cpu(self, output: &Distance) -> Closeness {
        if self.is_rounding(output) {
            Closeness::Rounding
        } else if self.has_known_fault || self.is_wrong(output) {
            Closeness::Wrong
        } else {
            Closeness::Inconclusive
        }
    }

    fn is_rounding(self, output: &Distance) -> bool {
        let error = output.relative_error();
        let is_close = match output.kind {
            OutputKind::Class => error == 0.0 || output.equal_share() >= 1.0 - self.rounding,
            _ => error <= self.rounding,
        };
        output.is_finite() && (is_close || output.max_abs <= QUANTIZATION_STEPS * output.step)
    }

    fn is_wrong(self, output: &Distance) -> bool {
        let error = output.relative_error();
        match output.kind {
            _ if output.is_unbounded => true,
            OutputKind::Selection => false,
            _ if output.sizes_differ => true,
            OutputKind::Class => output.equal_share() < 0.5 && output.values >= ENOUGH,
            OutputKind::Probability => {
                // A softmax turns a near tie into a large difference.
                let allowed = 2.0 * self.wrong;
                let allowed_move = if error > MAX_TIE_ERROR {
                    allowed.min(MAX_UNTIED_MOVE)
                } else {
                    allowed
                };
                error > allowed && output.max_abs > allowed_move.max(PROBABILITY_NOISE)
            }
            OutputKind::Continuous if output.values < ENOUGH => error > 2.0 * self.wrong,
            OutputKind::Continuous => error > self.wrong,
        }
    }

    /// Judges an output against another model's. Quantisation may cost much, so only garbage is wrong.
    pub(super) fn against_reference(self, output: &Distance) -> Closeness {
        let quantized = Self::of(&Conditions::on(Accelerator::Cpu), true, None);
        let is_unrelated =
            (output.figures().cosine).is_none_or(|cosine| cosine < self.min_reference_cosine());
        let may_be_garbage = match output.kind {
            _ if !output.is_finite() => true,
            OutputKind::Class => true,
            OutputKind::Probability => is_unrelated && output.samples >= ENOUGH,
            _ => is_unrelated && output.values > 1,
        };
        match quantized.against_cpu(output) {
            Closeness::Wrong if !may_be_garbage => Closeness::Inconclusive,
            closeness => closeness,
        }
    }

    pub(super) fn keeps_cosine_limit(self, output: &Distance) -> bool {
        self.min_cosine <= output.figures().cosine
    }

    fn min_reference_cosine(self) -> f64 {
        (self.min_cosine).map_or(MIN_REFERENCE_COSINE, |own| own.min(MIN_REFERENCE_COSINE))
    }

    pub(super) fn rule_against_cpu(self) -> String {
        let bound = if self.has_known_fault {
            self.rounding
        } else {
            self.wrong
        };
        let wrong = percent(bound);
        let suits = self.suits;
        format!("a relative error of at most {wrong} over each whole output, as suits {suits}")
    }

    pub(super) fn rule_against_reference(self) -> String {
        let cosine = self.min_reference_cosine();
        format!("a cosine of at least {cosine} for each output")
    }
}

#[cfg(test)]
mod tests {
    use super::Closeness::*;
    use super::OutputKind::*;
    use super::*;

    fn judge(tolerance: Tolerance, kind: OutputKind, ours: &[f32], cpu: &[f32]) -> Closeness {
        let mut output = Distance::of_rows(&[ours], &[cpu]);
        output.kind = kind;
        tolerance.against_cpu(&output)
    }

    fn in_fp16(kind: OutputKind, change: fn(f32) -> f32, scale: f32) -> Closeness {
        let reference: Vec<f32> = (0..64).map(|step| scale * step as f32 / 64.0).collect();
        let ours: Vec<_> = reference.iter().copied().map(change).collect();
        let tolerance = Tolerance::of(&Conditions::on(Accelerator::Gpu), false, None);
        judge(tolerance, kind, &ours, &reference)
    }

    #[test]
    fn the_whole_output_decides() {
        let judge = |change| in_fp16(Continuous, change, 1.0);
        assert_eq!(judge(|value| value + 0.005), Rounding);
        assert_eq!(judge(|value| value + 0.05), Inconclusive);
        // The cosine alone would pass the first of these.
        for wrong in [
            |value| 2.0 * value,
            |value: f32| -value,
            |_| 0.0,
            |value| 1.0 / value,
        ] {
            assert_eq!(judge(wrong), Wrong);
        }
    }

    #[test]
    fn tiny_probabilities_settle_nothing_but_tiny_features_do() {
        assert_eq!(in_fp16(Probability, |_| 0.0, 0.004), Inconclusive);
        assert_eq!(in_fp16(Continuous, |_| 0.0, 0.004), Wrong);
        assert_eq!(in_fp16(Probability, |value| 1.0 - value, 1.0), Wrong);
    }

    #[test]
    fn unwritten_probabilities_are_wrong_but_a_near_tie_is_not() {
        let quantized = Tolerance::of(&Conditions::on(Accelerator::Gpu), true, None);
        let judge = |tolerance: Tolerance, ours: &[f32], cpu: &[f32]| {
            judge(tolerance, Probability, ours, cpu)
        };
        assert_eq!(judge(quantized, &[0.5; 10], &[0.1; 10]), Wrong);
        assert_eq!(judge(quantized, &[0.5, 0.5], &[0.8, 0.2]), Inconclusive);
        let on_opencl = quantized.with_known_fault(true);
        assert_eq!(judge(on_opencl, &[0.5, 0.5], &[0.8, 0.2]), Wrong);
        assert_eq!(judge(on_opencl, &[0.79, 0.21], &[0.8, 0.2]), Rounding);
    }

    #[test]
    fn a_selection_may_change_its_order_but_not_hold_nan() {
        assert_eq!(in_fp16(Selection, |value| 1.0 - value, 1.0), Inconclusive);
        assert_eq!(in_fp16(Selection, |_| f32::NAN, 1.0), Wrong);
        assert_eq!(in_fp16(Class, |value| value + 1.0, 64.0), Wrong);
    }
}
