//! Judges the trials of a rewritten model: against the original on the CPU, and then on the GPU.

use schemars::JsonSchema;
use serde::Serialize;

use crate::record::display::number;
use crate::record::{Audit, Quality, Verdict};
use crate::result::CellResult;

/// A difference of one part in ten thousand. Reordered float arithmetic stays far below it.
const MIN_SQNR_DB: f64 = 80.0;
/// With quantised weights the CPU rounds activations to 8 bits, so a tiny change can move one by a whole step.
const MIN_QUANTIZED_SQNR_DB: f64 = 35.0;
/// The largest relative change of the perplexity on the CPU, and on the GPU.
const MAX_PERPLEXITY_CHANGE: f64 = 0.001;
const MAX_GPU_PERPLEXITY_CHANGE: f64 = 0.05;

/// How close the new model is to the original, with both on the CPU.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CpuProof {
    /// Every output, or the perplexity, is exactly the original's.
    pub identical: bool,
    /// One entry for each signature.
    pub quality: Vec<Quality>,
}

/// Why a model fails a proof. The text completes the sentence "The model …".
#[derive(Clone, Debug, thiserror::Error)]
pub enum Rejection {
    #[error("cannot be run: {0}")]
    Unplannable(String),
    #[error("does not run on the {0}: {1}")]
    DoesNotRun(&'static str, String),
    #[error("could not be compared with the original on the CPU: {0}")]
    UncheckedOnCpu(String),
    #[error("differs from the original on the CPU: {0}")]
    DiffersOnCpu(String),
    #[error("could not be checked on the GPU: {0}")]
    UncheckedOnGpu(String),
    #[error("gives a wrong output on the GPU{0}")]
    WrongOnGpu(String),
    #[error("breaks a limit on the GPU: {0}")]
    OverLimitOnGpu(String),
}

/// `cells` ran on the CPU, with the original as their reference.
pub fn on_cpu(cells: &[CellResult], is_quantized: bool) -> Result<CpuProof, Rejection> {
    let min_sqnr_db = if is_quantized {
        MIN_QUANTIZED_SQNR_DB
    } else {
        MIN_SQNR_DB
    };
    let mut proof = CpuProof {
        identical: true,
        quality: Vec::new(),
    };
    for CellResult { audit, .. } in cells {
        if !audit.runs {
            return Err(Rejection::DoesNotRun("CPU", error_of(audit)));
        }
        let quality = audit.quality.clone().unwrap_or_default();
        match perplexity_change(audit) {
            Some(change) if change <= MAX_PERPLEXITY_CHANGE => proof.identical &= change == 0.0,
            Some(change) => {
                let how = format!("its perplexity is off by {}%", number(change * 100.0));
                return Err(Rejection::DiffersOnCpu(how));
            }
            None if quality.outputs.is_empty() => {
                return Err(Rejection::UncheckedOnCpu(audit.caveats.join("; ")));
            }
            None => {}
        }
        for output in &quality.outputs {
            let is_identical = output.max_abs_diff == Some(0.0);
            if !is_identical && !output.sqnr_db.is_some_and(|db| db >= min_sqnr_db) {
                return Err(Rejection::DiffersOnCpu(match output.max_abs_diff {
                    Some(most) => {
                        format!("output {} is off by up to {}", output.name, number(most))
                    }
                    None => format!("output {} is not comparable", output.name),
                }));
            }
            proof.identical &= is_identical;
        }
        proof.quality.push(quality);
    }
    Ok(proof)
}

/// Judges a model's cells on the GPU.
#[derive(Clone, Copy)]
pub struct GpuJudge {
    /// The original's replies are poor on the CPU too, as with random weights. They then say
    /// nothing about the GPU, and the perplexity alone decides.
    ignores_replies: bool,
}

impl GpuJudge {
    /// `on_cpu` are the original's cells on the CPU.
    pub fn after(on_cpu: &[CellResult]) -> Self {
        let mut replies = on_cpu.iter().flat_map(|cell| &cell.audit.generation);
        Self {
            ignores_replies: replies.any(|replies| replies.problem.is_some()),
        }
    }

    pub fn all(self, cells: &[CellResult]) -> Result<(), Rejection> {
        cells.iter().try_for_each(|cell| self.one(cell))
    }

    /// Passes if the cell ran, and its output was compared with the CPU's and is right.
    pub fn one(self, cell: &CellResult) -> Result<(), Rejection> {
        let audit = &cell.audit;
        let verdict = cell.verdict();
        let is_right = match perplexity_change(audit) {
            Some(change) if self.ignores_replies => change <= MAX_GPU_PERPLEXITY_CHANGE,
            _ if !verdict.works() && verdict != Verdict::WrongOutput => {
                return Err(Rejection::DoesNotRun("GPU", error_of(audit)));
            }
            None if verdict.works() && audit.parity.is_none() => {
                return Err(Rejection::UncheckedOnGpu(audit.caveats.join("; ")));
            }
            _ => verdict.works(),
        };
        match cell.broken_budgets().first() {
            _ if !is_right => Err(Rejection::WrongOnGpu(details_of_wrong_output(audit))),
            Some(limit) => Err(Rejection::OverLimitOnGpu(limit.to_string())),
            None => Ok(()),
        }
    }
}

fn details_of_wrong_output(audit: &Audit) -> String {
    let parity = audit.parity.clone().unwrap_or_default();
    let mut reason = String::new();
    let detail = parity.worst_output.as_ref().or(audit.error.as_ref());
    reason.extend(detail.map(|detail| format!(" ({detail})")));
    let first_wrong = parity.first_divergence.iter();
    reason.extend(first_wrong.map(|node| format!(", first at node {} ({})", node.node, node.op)));
    if parity.fp32_cures == Some(true) {
        reason += "; it is right with --precision fp32";
    }
    reason
}

fn perplexity_change(audit: &Audit) -> Option<f64> {
    let quality = audit.quality.as_ref()?;
    Some((quality.perplexity? / quality.reference_perplexity? - 1.0).abs())
}

pub fn error_of(audit: &Audit) -> String {
    let error = audit.error.as_deref();
    error.unwrap_or("the runtime gave no reason").to_owned()
}
