//! The first proof of a rewritten model: on the CPU, it computes what the original does.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::agreement::Agreement;
use super::checked::Checked;
use crate::record::display::{number, percent};
use crate::record::{Audit, OutputCheck, Quality};

/// The relative error that a rewrite may cause in each output, for each input. Reordered float
/// arithmetic stays far below one part in ten thousand, which is 80 dB.
const MAX_ERROR: f64 = 1e-4;
/// With quantised weights the CPU rounds activations to 8 bits, so a tiny change can move one by a
/// whole step. This is 35 dB.
const MAX_QUANTIZED_ERROR: f64 = 0.018;

/// How close the new model is to the original, with both on the CPU.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct CpuProof {
    /// Every value that was compared is exactly the original's.
    pub identical: bool,
    /// The different inputs that were compared, in all signatures together. 0 for a language model.
    pub inputs: usize,
    pub max_abs_diff: f64,
    /// The values that were not compared, because the original is NaN there.
    pub skipped_values: u64,
    /// One entry for each signature that was compared.
    pub quality: Vec<Quality>,
}

/// Why a model fails the proof. The text completes the sentence "The model …".
#[derive(Clone, Debug, thiserror::Error)]
pub enum Rejection {
    #[error("cannot be run: {0}")]
    Unplannable(String),
    #[error("does not run on the CPU: {0}")]
    DoesNotRun(String),
    #[error("could not be compared with the original on the CPU: {0}")]
    Unchecked(String),
    #[error("differs from the original on the CPU: {0}")]
    Differs(String),
}

/// `cells` ran on the CPU with the original as their reference, and `originals` are that model's
/// own cells there, in the same order. The outer error is a lab fault.
pub fn on_cpu(cells: &[Checked], originals: &[Checked]) -> Result<Result<CpuProof, Rejection>> {
    let mut proof = CpuProof {
        identical: true,
        ..CpuProof::default()
    };
    for (cell, original) in cells.iter().zip(originals) {
        // A signature that the original cannot run has nothing to lose.
        if !original.result.audit.runs {
            continue;
        }
        let audit = &cell.result.audit;
        if !audit.runs {
            return Ok(Err(Rejection::DoesNotRun(error_of(audit))));
        }
        let max_error = if original.model.has_quantized_weights() {
            MAX_QUANTIZED_ERROR
        } else {
            MAX_ERROR
        };
        let added = match cell
            .outputs
            .own
            .as_ref()
            .zip(cell.outputs.reference.as_ref())
        {
            Some((own, reference)) => {
                proof.add_graph(cell, &Agreement::of(own, reference)?, max_error)
            }
            None => proof.add_language_model(audit, &original.result.audit, max_error),
        };
        if let Err(rejection) = added {
            return Ok(Err(rejection));
        }
        proof.quality.extend(audit.quality.clone());
    }
    let is_graph = cells.iter().any(|cell| cell.outputs.own.is_some());
    if is_graph && proof.inputs == 0 {
        let why = "the original gives only NaN; give it real inputs with --data";
        return Ok(Err(Rejection::Unchecked(why.to_owned())));
    }
    Ok(Ok(proof))
}

impl CpuProof {
    fn add_graph(
        &mut self,
        cell: &Checked,
        agreement: &Agreement,
        max_error: f64,
    ) -> Result<(), Rejection> {
        if let Some((input, error)) = agreement.worst()
            && error.relative > max_error
        {
            let output = &error.output;
            let how = how_far_off(error.relative);
            let place = cell.place_of_input(input);
            return Err(Rejection::Differs(format!(
                "output {output} is {how} on {place}"
            )));
        }
        let compared = agreement.inputs.iter().flatten().count();
        self.inputs += if cell.has_one_input {
            compared.min(1)
        } else {
            compared
        };
        self.identical &= agreement.max_abs_diff == 0.0;
        self.max_abs_diff = self.max_abs_diff.max(agreement.max_abs_diff);
        self.skipped_values += agreement.skipped_values;
        Ok(())
    }

    fn add_language_model(
        &mut self,
        audit: &Audit,
        original: &Audit,
        max_error: f64,
    ) -> Result<(), Rejection> {
        let quality = audit.quality.clone().unwrap_or_default();
        if quality.outputs.is_empty() {
            return Err(Rejection::Unchecked(reason_of(audit)));
        }
        // A bundle has one entry for each of its signatures.
        for output in &quality.outputs {
            let error = match output.sqnr_db {
                Some(decibels) => 10_f64.powf(-decibels / 20.0),
                None if output.max_abs_diff == Some(0.0) => 0.0,
                None => f64::INFINITY,
            };
            if error > max_error {
                let how = format!("{} is {}", output.name, how_far_off(error));
                return Err(Rejection::Differs(how));
            }
            self.identical &= error == 0.0;
            let difference = output.max_abs_diff.unwrap_or_default();
            self.max_abs_diff = self.max_abs_diff.max(difference);
        }
        let is_wrong = |audit: &Audit| audit.output_check() == OutputCheck::Wrong;
        if is_wrong(audit) && !is_wrong(original) {
            return Err(Rejection::Differs(reason_of(audit)));
        }
        Ok(())
    }
}

/// `12% off`
pub fn how_far_off(relative_error: f64) -> String {
    if !relative_error.is_finite() {
        return "not finite or not comparable".to_owned();
    }
    if relative_error < 0.01 {
        return format!("{}% off", number(relative_error * 100.0));
    }
    format!("{} off", percent(relative_error))
}

pub fn error_of(audit: &Audit) -> String {
    let error = audit.error.as_deref();
    error.unwrap_or("the runtime gave no reason").to_owned()
}

/// Why the output check gave its answer, without a full stop.
pub fn reason_of(audit: &Audit) -> String {
    let worst_output = audit
        .parity
        .as_ref()
        .and_then(|it| it.worst_output.as_ref());
    let bad_reply = audit.generation.as_ref().and_then(|it| it.problem.as_ref());
    let reasons = [
        audit.output_check_reason.as_ref(),
        worst_output,
        bad_reply,
        audit.error.as_ref(),
        audit.caveats.first(),
    ];
    let reason = reasons.into_iter().flatten().next();
    let reason = reason.map_or("the check gave no reason", |it| it.trim_end_matches('.'));
    reason.to_owned()
}
