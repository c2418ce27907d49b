//! Judges the trials of a rewritten model: against the original on the CPU, and then on the GPU.

use schemars::JsonSchema;
use serde::Serialize;

use crate::record::display::number;
use crate::record::{Audit, Quality, Verdict};
use crate::result::CellResult;

/// A difference of one part in ten thousand. Reordered float arithmetic stays far below it.
const MIN_SQNR_DB: f64 = 80.0;
/// With quantised weights the CPU rounds activations to 8 bits, so a last digit can move a step.
const MIN_QUANTISED_SQNR_DB: f64 = 35.0;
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

/// Why a rewritten model is not written.
#[derive(Clone, Debug)]
pub struct Rejection {
    /// Completes the sentence "The rewritten model …".
    pub reason: String,
    /// It ran on the GPU, but with a wrong output.
    pub is_wrong_on_gpu: bool,
}

impl Rejection {
    pub fn because(reason: String) -> Self {
        Self {
            reason,
            is_wrong_on_gpu: false,
        }
    }
}

/// `cells` ran on the CPU, with the original as their reference.
pub fn on_cpu(cells: &[CellResult], is_quantised: bool) -> Result<CpuProof, Rejection> {
    let min_sqnr_db = if is_quantised {
        MIN_QUANTISED_SQNR_DB
    } else {
        MIN_SQNR_DB
    };
    let mut proof = CpuProof {
        identical: true,
        quality: Vec::new(),
    };
    for CellResult { audit, .. } in cells {
        let reject = |reason| Err(Rejection::because(reason));
        if !audit.runs {
            return reject(format!("does not run on the CPU: {}", error_of(audit)));
        }
        let quality = audit.quality.clone().unwrap_or_default();
        match perplexity_change(audit) {
            Some(change) if change <= MAX_PERPLEXITY_CHANGE => proof.identical &= change == 0.0,
            Some(change) => {
                let percent = number(change * 100.0);
                return reject(format!(
                    "differs from the original on the CPU: its perplexity is off by {percent}%"
                ));
            }
            None if quality.outputs.is_empty() => {
                let caveats = audit.caveats.join("; ");
                return reject(format!(
                    "could not be compared with the original on the CPU: {caveats}"
                ));
            }
            None => {}
        }
        for output in &quality.outputs {
            let is_identical = output.max_abs_diff == Some(0.0);
            if !is_identical && !output.sqnr_db.is_some_and(|db| db >= min_sqnr_db) {
                let amount = (output.max_abs_diff).map_or("not comparable".to_owned(), |most| {
                    format!("off by up to {}", number(most))
                });
                let name = &output.name;
                return reject(format!(
                    "differs from the original on the CPU: output {name} is {amount}"
                ));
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
        let (audit, verdict) = (&cell.audit, cell.verdict());
        let is_right = match perplexity_change(audit) {
            Some(change) if self.ignores_replies => change <= MAX_GPU_PERPLEXITY_CHANGE,
            _ if !verdict.works() && verdict != Verdict::WrongOutput => {
                let reason = format!("does not run on the GPU: {}", error_of(audit));
                return Err(Rejection::because(reason));
            }
            None if verdict.works() && audit.parity.is_none() => {
                let reason = format!(
                    "could not be checked on the GPU: {}",
                    audit.caveats.join("; ")
                );
                return Err(Rejection::because(reason));
            }
            _ => verdict.works(),
        };
        let reason = match cell.broken_budgets().first() {
            _ if !is_right => wrong_output(audit),
            Some(limit) => format!("breaks a limit on the GPU: {limit}"),
            None => return Ok(()),
        };
        Err(Rejection {
            reason,
            is_wrong_on_gpu: true,
        })
    }
}

fn wrong_output(audit: &Audit) -> String {
    let parity = audit.parity.clone().unwrap_or_default();
    let mut reason = "gives a wrong output on the GPU".to_owned();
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

pub fn error_of(audit: &Audit) -> &str {
    (audit.error.as_deref()).unwrap_or("the runtime gave no reason")
}
