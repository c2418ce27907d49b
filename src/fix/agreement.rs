//! How far a model's outputs are from a reference's, input by input.
//!
//! One figure for all inputs would let the large ones hide a small one that went wrong.

use std::io;

use crate::audit::quality::mark_undefined_rows;
use crate::data::Outputs;

/// A reference value at or below this is an attention mask. Any value below [`MASKED`] does its job.
const MASK: f64 = -9e8;
const MASKED: f64 = -3e4;
/// An output that is nearly zero for one input is measured against this share of its usual size,
/// since its own size then says nothing about the rounding in it.
const LEAST_SHARE_OF_USUAL_SIZE: f64 = 0.01;

#[derive(Debug, Default)]
pub struct Agreement {
    /// For each input, its worst output. `None` if the reference gave no finite value.
    pub inputs: Vec<Option<OutputError>>,
    pub max_abs_diff: f64,
    /// The values that were not compared, because the reference is NaN there.
    pub skipped_values: u64,
}

#[derive(Clone, Debug)]
pub struct OutputError {
    pub output: String,
    /// The norm of the difference over the norm of the reference. It may be infinite.
    pub relative: f64,
}

/// Sums of squares over one output for one input.
#[derive(Clone, Copy, Default)]
struct Sums {
    reference: f64,
    difference: f64,
    is_compared: bool,
}

impl Agreement {
    pub fn of(outputs: &Outputs, reference: &Outputs) -> io::Result<Self> {
        let mut agreement = Self::default();
        let mut sums_by_output = vec![Vec::new(); reference.tensors.len()];
        for (found, expected) in outputs.read()?.zip(reference.read()?) {
            let found = found?;
            let expected = expected?;
            for (position, tensor) in reference.tensors.iter().enumerate() {
                let values = outputs.position(&tensor.name).map(|own| found.values(own));
                let mut expected = expected.values(position);
                mark_undefined_rows(&mut expected, &tensor.shape);
                let sums = agreement.add(&values.unwrap_or_default(), &expected);
                sums_by_output[position].push(sums);
            }
            agreement.inputs.push(None);
        }
        for (tensor, sums) in reference.tensors.iter().zip(sums_by_output) {
            agreement.note_errors(&tensor.name, &sums);
        }
        Ok(agreement)
    }

    /// The worst output of all, with the number of its input.
    pub fn worst(&self) -> Option<(usize, &OutputError)> {
        let numbered = self.inputs.iter().enumerate();
        let errors = numbered.filter_map(|(number, error)| Some((number, error.as_ref()?)));
        errors.max_by(|(_, one), (_, other)| one.relative.total_cmp(&other.relative))
    }

    fn add(&mut self, values: &[f64], reference: &[f64]) -> Sums {
        let mut sums = Sums::default();
        if values.len() != reference.len() {
            sums.difference = f64::INFINITY;
            sums.is_compared = true;
        }
        for (&value, &expected) in values.iter().zip(reference) {
            if expected.is_nan() {
                self.skipped_values += 1;
                continue;
            }
            sums.is_compared = true;
            let is_same_mask = expected <= MASK && value <= MASKED;
            if is_same_mask || (expected.is_infinite() && value == expected) {
                continue;
            }
            if !value.is_finite() || !expected.is_finite() {
                sums.difference = f64::INFINITY;
                continue;
            }
            sums.reference += expected * expected;
            sums.difference += (value - expected).powi(2);
            self.max_abs_diff = self.max_abs_diff.max((value - expected).abs());
        }
        sums
    }

    /// `all` holds one output's sums for each input.
    fn note_errors(&mut self, output: &str, all: &[Sums]) {
        let mut sizes = Vec::from_iter(all.iter().map(|sums| sums.reference.sqrt()));
        sizes.sort_by(f64::total_cmp);
        let usual_size = sizes.get(sizes.len() / 2).copied().unwrap_or_default();
        for (worst, sums) in self.inputs.iter_mut().zip(all) {
            if !sums.is_compared {
                continue;
            }
            let size = sums.reference.sqrt();
            let relative = if sums.difference == 0.0 {
                0.0
            } else {
                sums.difference.sqrt() / size.max(usual_size * LEAST_SHARE_OF_USUAL_SIZE)
            };
            if worst.as_ref().is_none_or(|worst| relative > worst.relative) {
                let output = output.to_owned();
                *worst = Some(OutputError { output, relative });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn errors(found: &[&[f32]], expected: &[&[f32]]) -> Vec<Option<f64>> {
        let agreement = Agreement::of(&Outputs::of_rows(found), &Outputs::of_rows(expected));
        let inputs = agreement.unwrap().inputs.into_iter();
        inputs.map(|error| Some(error?.relative)).collect()
    }

    #[test]
    fn a_large_input_does_not_hide_a_small_one() {
        let found = errors(&[&[1e6], &[1.5], &[2.0]], &[&[1e6], &[1.0], &[2.0]]);
        assert_eq!(found, [Some(0.0), Some(0.5), Some(0.0)]);
    }

    #[test]
    fn only_the_references_nan_is_skipped() {
        let nan = f32::NAN;
        let found = errors(
            &[&[1.0, 7.0], &[1.0, nan], &[1.0, 2.0]],
            &[&[1.0, nan], &[1.0, 2.0], &[nan, f32::INFINITY]],
        );
        assert_eq!(found, [Some(0.0), Some(f64::INFINITY), None]);
    }

    #[test]
    fn a_row_that_the_original_fills_with_infinities_may_be_mended() {
        let mut original = Outputs::of_rows(&[&[f32::NEG_INFINITY, f32::NEG_INFINITY, 1.0, 2.0]]);
        original.tensors[0].shape = vec![2, 2];
        let mended = Outputs::of_rows(&[&[0.5, 0.7, 1.0, 2.0]]);
        let agreement = Agreement::of(&mended, &original).unwrap();
        assert_eq!(agreement.worst().unwrap().1.relative, 0.0);
        assert_eq!(agreement.skipped_values, 2);
    }

    #[test]
    fn a_mask_hides_no_error_beside_it() {
        assert_eq!(errors(&[&[-3e4, 3.0]], &[&[f32::MIN, 2.0]]), [Some(0.5)]);
    }
}
