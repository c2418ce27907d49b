//! Judges outputs against another model's: a `--reference`, or the base of `--against`.
//!
//! Quantisation may cost much, and how much is too much is for the user's limits to say. So only an
//! output that cannot be that model's in any precision is wrong.

use super::closeness::{Closeness, ENOUGH_VALUES};
use super::distance::Distance;
use super::kind::OutputKind;

/// Quantising to 8 bits usually costs less than this (20 dB).
const USUAL_LOSS: f64 = 0.1;
const QUANTIZATION_STEPS: f64 = 3.0;
/// Below this cosine, two outputs are unrelated.
const MIN_COSINE: f64 = 0.5;
/// Noise lowers the cosine before it changes the length. So a length that is off by this factor
/// shows a wrong scale, and a smaller factor does where the directions agree.
const MAX_SCALE: f64 = 2.0;
const MAX_SCALE_IF_ALIGNED: f64 = 1.25;
const ALIGNED_COSINE: f64 = 0.99;

#[derive(Clone, Copy)]
pub struct OtherModel {
    /// The user's own limit, which may allow more.
    pub min_cosine: Option<f64>,
}

impl OtherModel {
    pub fn judge(self, output: &Distance) -> Closeness {
        let is_usual = match output.kind {
            OutputKind::Class => output.unequal_share() <= USUAL_LOSS,
            _ => output.relative_error() <= USUAL_LOSS,
        };
        if output.is_finite() && (is_usual || output.max_abs <= QUANTIZATION_STEPS * output.step) {
            Closeness::Close
        } else if self.is_unrelated(output) || wrong_scale(output).is_some() {
            Closeness::Wrong
        } else {
            Closeness::Doubtful
        }
    }

    fn is_unrelated(self, output: &Distance) -> bool {
        let points_elsewhere = (output.figures().cosine).is_none_or(|it| it < self.lowest_cosine());
        match output.kind {
            OutputKind::Selection => output.is_unbounded,
            _ if !output.is_finite() => true,
            OutputKind::Class => output.unequal_share() > 0.5 && output.values >= ENOUGH_VALUES,
            // A softmax turns one near tie into an unrelated sample.
            OutputKind::Probability => {
                points_elsewhere && output.samples > 1 && output.max_abs > USUAL_LOSS
            }
            OutputKind::Continuous => points_elsewhere && output.values > 1,
        }
    }

    pub fn keeps_cosine_limit(self, output: &Distance) -> bool {
        let cosine = output.figures().cosine;
        (self.min_cosine).is_none_or(|limit| cosine.is_some_and(|cosine| cosine >= limit))
    }

    fn lowest_cosine(self) -> f64 {
        self.min_cosine
            .map_or(MIN_COSINE, |own| own.min(MIN_COSINE))
    }

    pub fn rule(self) -> String {
        let cosine = self.lowest_cosine();
        format!("a cosine of at least {cosine} and the same scale, for each output")
    }
}

/// How many times as large as the other's the output is, if no loss of precision explains that.
pub fn wrong_scale(output: &Distance) -> Option<f64> {
    let scale = output.scale()?;
    let cosine = output.figures().cosine?;
    let limit = match output.kind {
        OutputKind::Selection | OutputKind::Class => return None,
        OutputKind::Continuous if output.values >= ENOUGH_VALUES && cosine >= ALIGNED_COSINE => {
            MAX_SCALE_IF_ALIGNED
        }
        OutputKind::Continuous if output.values >= ENOUGH_VALUES => MAX_SCALE,
        // Small probabilities move by large factors.
        OutputKind::Probability if output.max_abs <= 0.5 => return None,
        // A few values may be near zero by chance.
        OutputKind::Continuous | OutputKind::Probability => MAX_SCALE.powi(3),
    };
    (scale.max(scale.recip()) > limit && cosine >= MIN_COSINE).then_some(scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(change: impl Fn(usize, f32) -> f32) -> Closeness {
        let theirs = Vec::from_iter((0..64).map(|at| (at as f32).sin()));
        let ours = Vec::from_iter((0..).zip(&theirs).map(|(at, value)| change(at, *value)));
        let other = OtherModel {
            min_cosine: Some(0.999),
        };
        other.judge(&Distance::of_rows(&[&ours], &[&theirs]))
    }

    #[test]
    fn a_wrong_scale_is_wrong_although_its_cosine_is_1() {
        for scale in [100.0, 0.01, 1.5, -1.0] {
            assert_eq!(judge(|_, value| value * scale), Closeness::Wrong, "{scale}");
        }
        assert_eq!(judge(|_, value| value * 1.05), Closeness::Close);
        let noisy = |at: usize, value| value + 0.4 * (at as f32 * 2.7).cos();
        assert_eq!(judge(noisy), Closeness::Doubtful);
    }
}
