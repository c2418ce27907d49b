//! Gives the CPU's kernels the inputs that the accelerator's had, and compares their results.

use std::collections::BTreeMap;

use super::compare::{self, FP16_MAX, Scores};
use super::tensors::{self, Tensors};
use crate::runner::Result;
use crate::runner::graph::Session;
use crate::runner::values::{Values, write_reals};
use crate::runner::wire::{NodeTask, PieceModel, ResultFinding};

/// Each run follows an overflow one node further. A mask takes about five to reach its softmax.
const MAX_OVERFLOW_RUNS: usize = 24;

/// A piece for the CPU, in which no node is connected to another.
pub struct Reference<'a> {
    pub session: &'a dyn Session,
    pub model: &'a PieceModel,
    pub task: &'a NodeTask,
}

impl Reference<'_> {
    /// The findings for one sample, by tensor.
    pub fn check(&self, all: &mut Tensors) -> Result<BTreeMap<usize, ResultFinding>> {
        let mut wanted = self.run(all, None)?;
        let is_out_of_range = |number: &usize| {
            let values = all.get(number).and_then(|tensor| tensor.values.reals());
            values.is_some_and(|values| !self.is_in_range(values))
        };
        let out_of_range = Vec::from_iter(wanted.keys().copied().filter(is_out_of_range));
        for _ in 0..MAX_OVERFLOW_RUNS {
            if !self.undo_overflows(&out_of_range, &wanted, all) {
                break;
            }
            wanted = self.run(all, None)?;
        }

        let mut findings = BTreeMap::new();
        for &number in wanted.keys() {
            findings.insert(number, self.compare(number, all, &wanted, &[]));
        }
        if findings.values().any(|finding| finding.excess > 1.0) {
            let probes = [self.run(all, Some(1.0))?, self.run(all, Some(-1.0))?];
            for (&number, finding) in findings.iter_mut().filter(|(_, it)| it.excess > 1.0) {
                *finding = self.compare(number, all, &wanted, &probes);
            }
        }
        for (&number, finding) in &mut findings {
            if finding.excess > 1.0 || finding.unequal > 0 {
                self.allow_for_inputs(number, all, finding);
            }
        }
        for number in out_of_range {
            findings.entry(number).or_default().is_out_of_range = true;
        }
        Ok(findings)
    }

    /// Completes the finding for a result that differs, by what its node was given.
    fn allow_for_inputs(&self, result: usize, all: &Tensors, finding: &mut ResultFinding) {
        let inputs = self.real_inputs(result, all);
        // Kernels differ in what they make of NaN, and the fault lies where it arose.
        if inputs.iter().copied().flatten().any(|value| value.is_nan()) {
            *finding = ResultFinding::default();
            return;
        }
        finding.was_given_out_of_range = !inputs.iter().all(|values| self.is_in_range(values));
        if finding.unequal > 0 && finding.was_given_out_of_range && finding.excess <= 1.0 {
            finding.spreads_overflow = true;
        } else if finding.unequal > 0 {
            finding.excess = f32::MAX;
        }
    }

    fn is_in_range(&self, values: &[f32]) -> bool {
        let limit = if self.task.is_fp16 {
            FP16_MAX
        } else {
            f32::INFINITY
        };
        // Without an early exit, this loop is vectorised.
        (values.iter()).fold(true, |is_in_range, value| {
            is_in_range & (value.abs() < limit)
        })
    }

    /// Returns whether an input of the piece has changed.
    fn undo_overflows(&self, results: &[usize], wanted: &Tensors, all: &mut Tensors) -> bool {
        let mut has_changed = false;
        for number in results.iter().filter(|_| self.task.is_fp16) {
            if let Some(tensor) = all.get_mut(number)
                && let Some(wanted) = wanted[number].values.reals()
                && tensor.undo_overflow(wanted)
            {
                has_changed |= self.model.feeds.values().any(|feed| feed.tensor == *number);
            }
        }
        has_changed
    }

    /// What the accelerator gave the node that computes `result`.
    fn real_inputs<'t>(&self, result: usize, all: &'t Tensors) -> Vec<&'t [f32]> {
        let check = self.task.checks.get(&result);
        let inputs = check.into_iter().flat_map(|check| &check.inputs);
        inputs
            .filter_map(|input| all.get(input)?.values.reals())
            .collect()
    }

    /// `nudge` moves every real input away from zero if it is 1, and towards zero if it is -1.
    fn run(&self, all: &Tensors, nudge: Option<f32>) -> Result<Tensors> {
        tensors::infer(self.session, self.model, &|port, bytes| {
            let tensor = tensors::feeding(port, self.model, all)?;
            let Some(mut values) = tensor.for_reference(self.task.is_fp16) else {
                return tensor.values.write(port, bytes);
            };
            if let Some(direction) = nudge {
                let feed = &self.model.feeds[&port.name];
                let seed = 2 * feed.tensor as u64 + u64::from(direction > 0.0);
                let mut random = fastrand::Rng::with_seed(seed);
                for value in values.to_mut().iter_mut() {
                    // The part that all values share shows a bias that cancels a sum.
                    let roundings = 1.0 + 2.0 * random.f32();
                    let nudged = *value * (1.0 + direction * self.task.unit() * roundings);
                    if nudged.is_finite() {
                        *value = nudged;
                    }
                }
                if feed.may_be_quantized {
                    add_quantization_noise(values.to_mut(), &port.shape, &mut random);
                }
            }
            write_reals(&values, port, bytes)
        })
    }

    fn compare(
        &self,
        number: usize,
        all: &Tensors,
        wanted: &Tensors,
        probes: &[Tensors],
    ) -> ResultFinding {
        let (Some(found), Some(check)) = (all.get(&number), self.task.checks.get(&number)) else {
            return ResultFinding::default();
        };
        let shape = &found.port.shape;
        let probes = probes.iter().map(|probe| &probe[&number].values);
        let finding = match (&found.values, &wanted[&number].values) {
            (Values::Real(values), Values::Real(wanted)) if values.len() == wanted.len() => {
                let values = found.without_overflow.as_ref().unwrap_or(values);
                let row = shape.last().copied().unwrap_or(1);
                let probes = Vec::from_iter(probes.filter_map(Values::reals));
                compare::reals(values, wanted, row, check.error, &probes)
            }
            (Values::Whole(values), Values::Whole(wanted)) if values.len() == wanted.len() => {
                if check.is_position {
                    let scores = check.inputs.first().and_then(|input| all.get(input));
                    let is_tie = |at: usize| {
                        let positions = [values[at], wanted[at]];
                        scores.is_some_and(|scores| self.are_tied(scores, shape, at, positions))
                    };
                    compare::integers(values, wanted, &[], is_tie)
                } else {
                    let probes = Vec::from_iter(probes.filter_map(Values::integers));
                    compare::integers(values, wanted, &probes, |_| false)
                }
            }
            _ => return ResultFinding::default(),
        };
        ResultFinding {
            samples: 1,
            ..finding
        }
    }

    fn are_tied(
        &self,
        scores: &tensors::Tensor,
        shape: &[usize],
        at: usize,
        positions: [i64; 2],
    ) -> bool {
        let value_at = &|at: usize| match &scores.values {
            Values::Real(values) => {
                let values = scores.without_overflow.as_ref().unwrap_or(values);
                values.get(at).copied().map(f64::from)
            }
            Values::Whole(values) => values.get(at).map(|value| *value as f64),
            Values::Raw(_) => None,
        };
        let is_rounded = scores.values.reals().is_some();
        let scores = Scores {
            shape: &scores.port.shape,
            value_at,
            unit: if is_rounded {
                2.0 * self.task.unit()
            } else {
                0.0
            },
        };
        scores.are_tied(shape, at, positions)
    }
}

/// A kernel with quantised weights rounds its input to 255 steps: each row of a matrix by its own
/// range, and a picture as a whole.
fn add_quantization_noise(values: &mut [f32], shape: &[usize], random: &mut fastrand::Rng) {
    let group = match shape {
        [_, _, _, _, ..] | [] => values.len(),
        [.., row] => *row,
    };
    for values in values.chunks_mut(group.max(1)) {
        let sizes = values.iter().map(|value| value.abs());
        let step = sizes.filter(|size| size.is_finite()).fold(0.0, f32::max) / 127.0;
        for value in values {
            *value += step * (random.f32() - 0.5);
        }
    }
}
