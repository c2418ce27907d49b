//! How far each output is from its reference, summed up one sample at a time.

use std::collections::BTreeMap;
use std::io;

use super::kind::OutputKind;
use super::values::{ValueSummary, top_score};
use crate::data::Outputs;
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
    /// The pairs of values that were compared, and those that were equal.
    pub values: u64,
    equal_values: u64,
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
    pub summary: ValueSummary,
    /// The number and the squared error of the sample that differs most.
    pub worst_sample: (u64, f64),
}

/// Compares every output of `ours`. `names` gives the reference's name for an output, if it differs.
pub fn distances(
    ours: &Outputs,
    reference: &Outputs,
    names: &BTreeMap<String, String>,
) -> io::Result<Vec<Distance>> {
    let mut distances = Vec::new();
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
            step: steps.fold(0.0, |step, (scale, _)| step.max(scale.into())),
            sizes_differ: other.is_none(),
            ..Distance::default()
        });
        counterparts.push(other);
    }
    for (ours, theirs) in ours.read()?.zip(reference.read()?) {
        let ours = ours?;
        let theirs = theirs?;
        for (position, distance) in distances.iter_mut().enumerate() {
            if let Some(other) = counterparts[position] {
                distance.add(&ours.values(position), &theirs.values(other));
            }
        }
    }
    Ok(distances)
}

impl Distance {
    fn add(&mut self, values: &[f64], reference: &[f64]) {
        self.summary.add(values);
        self.sizes_differ |= values.len() != reference.len();
        let mut dot = 0.0;
        let mut power = 0.0;
        let mut signal = 0.0;
        let mut noise = 0.0;
        for (&value, &expected) in values.iter().zip(reference) {
            let is_masked = expected <= MASK && value <= FP16_MASK;
            let is_equal = value == expected || is_masked || (value.is_nan() && expected.is_nan());
            self.equal_values += u64::from(is_equal);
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
            self.worst_sample = (self.samples, noise);
        }
        self.is_unbounded |= !noise.is_finite();
        self.dot += dot;
        self.power += power;
        self.signal += signal;
        self.noise += noise;
        self.values += values.len().min(reference.len()) as u64;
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

    pub fn equal_share(&self) -> f64 {
        self.equal_values as f64 / self.values.max(1) as f64
    }

    /// The norm of the difference over the norm of the reference. It may be infinite.
    pub fn relative_error(&self) -> f64 {
        match self.noise {
            _ if !self.is_finite() => f64::INFINITY,
            0.0 => 0.0,
            noise => (noise / self.signal).sqrt(),
        }
    }

    /// A figure that could not be computed is `None`.
    pub fn figures(&self) -> OutputQuality {
        let is_compared = !self.sizes_differ && self.samples > 0;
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
    match power.sqrt() * signal.sqrt() {
        _ if noise == 0.0 => 1.0,
        0.0 => 0.0,
        lengths => (dot / lengths).clamp(-1.0, 1.0),
    }
}

#[cfg(test)]
impl Distance {
    pub fn of_rows(ours: &[&[f32]], reference: &[&[f32]]) -> Self {
        let ours = Outputs::of_rows(ours);
        let reference = Outputs::of_rows(reference);
        let distances = distances(&ours, &reference, &BTreeMap::new());
        distances.unwrap().remove(0)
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
    fn a_mask_that_overflows_is_still_a_mask() {
        let masked = Distance::of_rows(&[&[1.0, f32::NEG_INFINITY]], &[&[1.0, f32::MIN]]);
        assert_eq!(masked.relative_error(), 0.0);
    }
}
