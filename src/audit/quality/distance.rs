//! How far each output is from its reference, summed up one sample at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::kind::OutputKind;
use super::parts::{Parts, Sums};
use super::summary::describe;
use super::values::{ValueSummary, mark_undefined_rows, top_score};
use crate::data::{Outputs, Transposition};
use crate::record::OutputQuality;

/// A result with a larger relative error has little to do with its reference.
pub const UNRELATED: f64 = 0.5;
/// The floor under `|ref|` in the published format's relative difference.
const MIN_REFERENCE: f64 = 1e-9;
/// Attention masks and masked logits are at most this, and fp16 turns them into [`FP16_MASK`] or less.
const MASK: f64 = -9e8;
const FP16_MASK: f64 = -6e4;

#[derive(Default)]
pub struct Distance {
    pub name: String,
    pub kind: OutputKind,
    /// The output is one row of two or more values.
    is_row: bool,
    /// It is one value, as all the model's outputs are. The cosine of two values is only their
    /// sign, so the samples are compared as one vector.
    is_lone_value: bool,
    /// The larger of the two sides' quantisation steps.
    pub step: f64,
    pub samples: u64,
    /// The pairs of values that were compared, and those that differ. Where the reference is NaN,
    /// nothing is compared.
    pub values: u64,
    pub unequal_values: u64,
    /// The samples for which the reference holds NaN, or a row with no finite value.
    pub undefined_samples: BTreeSet<u64>,
    /// Empty unless [`Compared::by_part`] asks for them.
    pub(super) parts: Parts,
    /// Sums of squares: of our side, of the reference, and of the difference.
    power: f64,
    signal: f64,
    noise: f64,
    dot: f64,
    cosine_sum: f64,
    same_top_class: u64,
    pub max_abs: f64,
    pub max_rel: f64,
    /// One side is NaN or infinite where the other is not.
    pub is_unbounded: bool,
    /// The two sides hold different numbers of values.
    pub sizes_differ: bool,
    /// Of our side.
    pub(super) summary: ValueSummary,
    /// The number and the squared error of the sample that differs most.
    pub worst_sample: (u64, f64),
}

/// What to compare.
#[derive(Clone, Copy)]
pub struct Compared<'a> {
    /// The reference's name for an output, if it differs.
    pub names: &'a BTreeMap<String, String>,
    /// The reference's samples that our side has, in their order. `None` is all of them.
    pub samples: Option<&'a [u64]>,
    pub by_part: bool,
}

/// Compares every output of `ours`.
pub fn distances(
    ours: &Outputs,
    reference: &Outputs,
    compared: Compared,
) -> io::Result<Vec<Distance>> {
    let names = compared.names;
    let mut distances = Vec::new();
    let mut transpositions = Vec::new();
    let mut counterparts = Vec::new();
    let is_lone_value = (ours.tensors.iter()).all(|it| it.shape.iter().all(|&size| size == 1));
    for tensor in &ours.tensors {
        let other = reference.position(names.get(&tensor.name).unwrap_or(&tensor.name));
        let sides = [Some(tensor), other.map(|other| &reference.tensors[other])];
        let steps = sides.into_iter().filter_map(|side| side?.quantization);
        distances.push(Distance {
            name: tensor.name.clone(),
            is_row: matches!(&tensor.shape[..], [ones @ .., last] if *last > 1 && ones.iter().all(|&size| size == 1)),
            is_lone_value,
parts: Parts::of_shape(if compared.by_part { &tensor.shape } else { &[] }),
            step: steps.fold(0.0, |step, (scale, _)| step.max(scale.into())),
            sizes_differ: other.is_none(),
            ..Distance::default()
        });
        counterparts.push(other);
        // A picture may have its channels last in one model, and first in the other.
        transpositions.push(other.and_then(|other| {
            Transposition::between(&reference.tensors[other].shape, &tensor.shape)
        }));
    }
    let is_selected = |number: &u64| {
        compared
            .samples
            .is_none_or(|samples| samples.contains(number))
    };
    let theirs = (0..)
        .zip(reference.read()?)
        .filter(|(number, _)| is_selected(number));
    for (ours, (number, theirs)) in ours.read()?.zip(theirs) {
        let ours = ours?;
        let theirs = theirs?;
        for (position, distance) in distances.iter_mut().enumerate() {
            if let Some(other) = counterparts[position] {
                let values = ours.values(position);
                let mut expected = theirs.values(other);
                mark_undefined_rows(&mut expected, &reference.tensors[other].shape);
                if let Some(transposition) = &transpositions[position] {
                    expected = transposition.apply(&expected, 1);
                }
                distance.add(number, &values, &expected);
                if compared.by_part && values.len() == expected.len() {
                    let each = values
                        .iter()
                        .zip(&expected)
                        .map(|(value, expected)| sums_of(*value, *expected));
                    distance.parts.add(number, &Vec::from_iter(each));
                }
            }
        }
    }
    Ok(distances)
}

/// fp16 cannot hold a mask's value, and any huge negative one does the same job.
fn is_masked(value: f64, expected: f64) -> bool {
    expected <= MASK && value <= FP16_MASK
}

/// The sums of one value. They are empty where it is not a number on both sides.
fn sums_of(value: f64, expected: f64) -> Sums {
    if is_masked(value, expected) || !value.is_finite() || !expected.is_finite() {
        return Sums::default();
    }
    Sums {
        signal: expected * expected,
        noise: (value - expected).powi(2),
        values: 1,
        nonzero: u64::from(expected != 0.0),
    }
}

impl Distance {
    fn add(&mut self, sample: u64, values: &[f64], reference: &[f64]) {
        self.summary.add(values);
        self.sizes_differ |= values.len() != reference.len();
        if !reference.is_empty() && !reference.iter().any(|value| value.is_finite()) {
            self.undefined_samples.insert(sample);
            return;
        }
        let mut dot = 0.0;
        let mut power = 0.0;
        let mut signal = 0.0;
        let mut noise = 0.0;
        for (&value, &expected) in values.iter().zip(reference) {
            if expected.is_nan() {
                self.undefined_samples.insert(sample);
                continue;
            }
            let is_masked = is_masked(value, expected);
            let is_equal = value == expected || is_masked;
            self.values += 1;
            self.unequal_values += u64::from(!is_equal);
            if is_masked || !value.is_finite() || !expected.is_finite() {
                noise += if is_equal { 0.0 } else { f64::INFINITY };
                continue;
            }
            let error = (value - expected).abs();
            dot += value * expected;
            power += value * value;
            signal += expected * expected;
            noise += error * error;
            self.max_abs = self.max_abs.max(error);
            self.max_rel = self.max_rel.max(error / expected.abs().max(MIN_REFERENCE));
        }
        self.cosine_sum += cosine(dot, power, signal, noise);
        if self.is_row || self.is_lone_value {
            let top = top_score(values);
            self.same_top_class += u64::from(top.is_some() && top == top_score(reference));
        }
        if noise > self.worst_sample.1 {
            self.worst_sample = (sample, noise);
        }
        self.is_unbounded |= !noise.is_finite();
        self.dot += dot;
        self.power += power;
        self.signal += signal;
        self.noise += noise;
        self.samples += 1;
    }

    /// The sizes agree, and neither side is NaN or infinite where the other is not.
    pub fn is_finite(&self) -> bool {
        !self.sizes_differ && !self.is_unbounded
    }

    /// Both sides are all zeros, which an accelerator that computes nothing would give too.
    pub fn is_blank(&self) -> bool {
        self.is_finite() && self.signal == 0.0 && self.power == 0.0
    }

    pub fn unequal_share(&self) -> f64 {
        self.unequal_values as f64 / self.values.max(1) as f64
    }

    pub(super) fn whole(&self) -> Sums {
        Sums {
            signal: self.signal,
            noise: self.noise,
            values: self.values,
            nonzero: self.values,
        }
    }

    /// The norm of our side over the norm of the reference.
    pub fn scale(&self) -> Option<f64> {
        Some((self.power / self.signal).sqrt()).filter(|scale| scale.is_normal())
    }

    /// `output logits: cosine 0.47629, SQNR -1.4 dB, max difference 227`
    pub fn in_words(&self) -> String {
        let name = &self.name;
        if self.sizes_differ {
            return format!("output {name} has another size");
        }
        match self.summary.oddity() {
            Some(oddity) if self.relative_error() >= 1.0 => format!("output {name} {oddity}"),
            _ => format!("output {name}: {}", describe(&self.figures())),
        }
    }

    /// The norm of the difference over the norm of the reference. It may be infinite.
    pub fn relative_error(&self) -> f64 {
        if !self.is_finite() {
            f64::INFINITY
        } else if self.noise == 0.0 {
            0.0
        } else {
            (self.noise / self.signal).sqrt()
        }
    }

    /// A figure that could not be computed is `None`.
    pub fn figures(&self) -> OutputQuality {
        let is_compared = !self.sizes_differ && self.values > 0;
        let is_finite = is_compared && !self.is_unbounded;
        let sqnr_db = 20.0 * self.relative_error().recip().log10();
        let has_classes =
            self.is_row || (self.is_lone_value && self.kind == OutputKind::Probability);
        OutputQuality {
            name: self.name.clone(),
            cosine: is_finite.then(|| {
                if self.is_lone_value {
                    cosine(self.dot, self.power, self.signal, self.noise)
                } else {
                    self.cosine_sum / self.samples as f64
                }
            }),
            sqnr_db: sqnr_db.is_finite().then_some(sqnr_db),
            max_abs_diff: is_finite.then_some(self.max_abs),
            top1_agreement: (is_compared && has_classes)
                .then(|| self.same_top_class as f64 / self.samples as f64),
        }
    }
}

fn cosine(dot: f64, power: f64, signal: f64, noise: f64) -> f64 {
    let lengths = power.sqrt() * signal.sqrt();
    if noise == 0.0 {
        1.0
    } else if lengths == 0.0 {
        0.0
    } else {
        (dot / lengths).clamp(-1.0, 1.0)
    }
}

#[cfg(test)]
impl Distance {
    pub fn of_rows(ours: &[&[f32]], reference: &[&[f32]]) -> Self {
        Self::between(&Outputs::of_rows(ours), &Outputs::of_rows(reference))
    }

    /// One sample of this shape.
    pub fn of_values(shape: &[usize], ours: &[f32], reference: &[f32]) -> Self {
        let mut ours = Outputs::of_rows(&[ours]);
        ours.tensors[0].shape = shape.to_vec();
        Self::between(&ours, &Outputs::of_rows(&[reference]))
    }

    fn between(ours: &Outputs, reference: &Outputs) -> Self {
        let compared = Compared {
            names: &BTreeMap::new(),
            samples: None,
            by_part: true,
        };
        distances(ours, reference, compared).unwrap().remove(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cosine_is_a_mean_over_samples_and_the_ratio_is_pooled() {
        let ours: [&[f32]; 2] = [&[3.0, 4.0], &[0.0, 5.0]];
        let figures = Distance::of_rows(&ours, &[&[3.0, 4.0], &[5.0, 0.0]]).figures();
        assert_eq!(figures.cosine, Some(0.5));
        assert_eq!(figures.sqnr_db, Some(0.0));
        assert_eq!(figures.max_abs_diff, Some(5.0));
        assert_eq!(figures.top1_agreement, Some(0.5));
    }

    #[test]
    fn single_scores_are_compared_across_the_samples() {
        let mut scores = Distance::of_rows(&[&[1.0], &[1.0]], &[&[1.0], &[0.0]]);
        assert!((scores.figures().cosine.unwrap() - 0.5_f64.sqrt()).abs() < 1e-12);
        assert_eq!(scores.figures().top1_agreement, None);
        scores.kind = OutputKind::Probability;
        assert_eq!(scores.figures().top1_agreement, Some(0.5));
    }

    #[test]
    fn what_cannot_be_compared_has_no_figure() {
        for ours in [&[1.0, f32::NAN][..], &[1.0, f32::INFINITY], &[1.0]] {
            let figures = Distance::of_rows(&[ours], &[&[1.0, 2.0]]).figures();
            assert_eq!(
                (figures.cosine, figures.sqnr_db, figures.max_abs_diff),
                (None, None, None)
            );
        }
    }

    #[test]
    fn a_row_of_infinities_is_skipped_like_one_of_nan() {
        let infinity = f32::NEG_INFINITY;
        let against = |reference: &[f32]| {
            let mut reference = Outputs::of_rows(&[reference]);
            reference.tensors[0].shape = vec![2, 2];
            let ours = Outputs::of_rows(&[&[f32::NAN, 7.0, 1.0, 2.0]]);
            Distance::between(&ours, &reference).relative_error()
        };
        assert_eq!(against(&[infinity, infinity, 1.0, 2.0]), 0.0);
        assert!(!against(&[infinity, 7.0, 1.0, 2.0]).is_finite());
    }

    #[test]
    fn a_mask_that_overflows_is_still_a_mask() {
        let masked = Distance::of_rows(&[&[1.0, f32::NEG_INFINITY]], &[&[1.0, f32::MIN]]);
        assert_eq!(masked.relative_error(), 0.0);
    }
}
