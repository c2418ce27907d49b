//! The verdict on each signature of the main model, from the scores of its probe.
//!
//! A prefill signature gives no scores itself. It fills the cache, and `decode` scores the tokens
//! that follow. So a fault in `decode` shows in every probe, and one in a prefill only in its own.

use super::observed::{Other, Sides};
use crate::record::OutputCheck;
use crate::record::display::percent;

/// Bounds on [`super::scores::Gap::error`]. With quantised weights, the CPU rounds each activation to
/// 8 bits and a GPU does not.
const ROUNDING: f64 = 0.05;
const QUANTIZED_ROUNDING: f64 = 0.15;
/// No arithmetic takes the same weights this far from the CPU.
const WRONG_ON_ACCELERATOR: f64 = 0.5;
/// Another quantisation of the same model stays below this.
const UNRELATED: f64 = 0.9;
/// A prefill has the weights of `decode`, so quantisation cannot make it this many times worse.
const WORSE_THAN_DECODE: f64 = 5.0;

/// The verdict on one signature.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub answer: OutputCheck,
    /// Completes a sentence that begins with the signature's name.
    pub reason: String,
    /// The model that it differs from, unless that is itself on the CPU.
    pub reference: Option<String>,
    pub is_not_finite: bool,
}

impl Finding {
    pub fn new(answer: OutputCheck, reason: impl Into<String>) -> Self {
        Self {
            answer,
            reason: reason.into(),
            reference: None,
            is_not_finite: false,
        }
    }

    /// For an embedder, whose results go into `decode`.
    pub fn of_embedder(decode: OutputCheck) -> Self {
        if decode > OutputCheck::Right {
            Self::new(
                OutputCheck::Unsettled,
                format!("feeds decode, which is {}", decode.name()),
            )
        } else {
            Self::new(decode, "was checked through the scores of decode")
        }
    }

    /// For a signature whose results pass through a wrong one.
    pub fn hidden_by(culprit: &str) -> Self {
        let reason = format!("cannot be judged while {culprit} is wrong");
        Self::new(OutputCheck::Unsettled, reason)
    }
}

/// One finding for each probe. `accepts_loss` says that a limit, and not this check, judges the
/// distance from another model.
pub fn judge_probes(sides: &Sides, accepts_loss: bool) -> Vec<Finding> {
    let positions = 0..sides.probes.len();
    let mut findings = Vec::from_iter(positions.map(|it| judge(sides, it, accepts_loss)));
    if let [decode, prefills @ ..] = findings.as_mut_slice()
        && decode.answer == OutputCheck::Wrong
    {
        prefills.fill(Finding::hidden_by(&sides.probes[0].signature));
    }
    findings
}

fn judge(sides: &Sides, position: usize, accepts_loss: bool) -> Finding {
    let own = match sides.own.findings.probes.get(position) {
        Some(Ok(own)) => own,
        Some(Err(error)) => {
            return Finding::new(OutputCheck::Unsettled, format!("was not scored: {error}"));
        }
        None => return Finding::new(OutputCheck::Unchecked, "was not scored"),
    };
    if own.scores.is_none() {
        let on_cpu = sides.on_cpu().and_then(|cpu| cpu.probe(position));
        let is_alike = on_cpu.is_some_and(|probe| probe.scores.is_none());
        let also = if is_alike { ", on the CPU too" } else { "" };
        let reason = format!("gives scores that are NaN or infinite{also}");
        return Finding {
            is_not_finite: true,
            ..Finding::new(OutputCheck::Wrong, reason)
        };
    }
    let mut worst = Finding::new(OutputCheck::Unchecked, "gives finite scores");
    let mut add = |finding: Finding| {
        if finding.answer > worst.answer {
            worst = finding;
        }
    };
    if let Some(cpu) = sides.cpu {
        add(against_cpu(sides, cpu, position));
    }
    if let Some(reference) = sides.reference {
        add(against_model(sides, reference, position, accepts_loss));
    }
    worst
}

/// The first signature that no other quantisation of the base could give, with the reason.
pub(super) fn unlike_the_base(sides: &Sides) -> Option<String> {
    let base = sides.base?;
    sides
        .probes
        .iter()
        .enumerate()
        .find_map(|(position, probe)| {
            let finding = against_model(sides, base, position, true);
            let is_wrong = finding.answer == OutputCheck::Wrong;
            is_wrong.then(|| format!("the signature {} {}", probe.signature, finding.reason))
        })
}

pub(super) fn rounding_bound(sides: &Sides) -> f64 {
    if sides.is_quantized {
        QUANTIZED_ROUNDING
    } else {
        ROUNDING
    }
}

/// The error of a probe against the other side's, or why there is none.
fn error(sides: &Sides, other: Other, position: usize) -> Result<f64, String> {
    let theirs = other.observed.as_ref().map_err(String::clone)?;
    if let Some(gap) = sides.own.gap(theirs, position) {
        return Ok(gap.error());
    }
    let why = match theirs.probe(position) {
        None => "it gave no scores",
        Some(probe) if probe.scores.is_none() => "its scores are not finite",
        Some(_) => "it splits the text into other tokens",
    };
    Err(why.to_owned())
}

fn against_cpu(sides: &Sides, cpu: Other, position: usize) -> Finding {
    let error = match error(sides, cpu, position) {
        Ok(error) => error,
        Err(why) => return not_compared("the CPU", &why),
    };
    let answer = if error <= rounding_bound(sides) {
        OutputCheck::Right
    } else if error <= WRONG_ON_ACCELERATOR {
        OutputCheck::Unsettled
    } else {
        OutputCheck::Wrong
    };
    Finding::new(answer, differs("the CPU's", error))
}

fn against_model(sides: &Sides, other: Other, position: usize, accepts_loss: bool) -> Finding {
    let name = other.name;
    let of_decode = error(sides, other, 0).unwrap_or(f64::INFINITY);
    let error = match error(sides, other, position) {
        Ok(error) => error,
        Err(why) => return not_compared(name, &why),
    };
    let mut reason = differs(&format!("those of {name}"), error);
    let answer = if error > ROUNDING && error > of_decode * WORSE_THAN_DECODE {
        reason += &format!(", where decode's differ by {}", percent(of_decode));
        OutputCheck::Wrong
    } else if error >= UNRELATED {
        OutputCheck::Wrong
    } else if error <= rounding_bound(sides) || accepts_loss {
        OutputCheck::Right
    } else {
        reason += "; --max-kl or --min-agreement says how much is acceptable";
        OutputCheck::Unsettled
    };
    Finding {
        reference: Some(name.to_owned()),
        ..Finding::new(answer, reason)
    }
}

fn not_compared(name: &str, why: &str) -> Finding {
    let reason = format!("was not compared with {name}: {why}");
    Finding::new(OutputCheck::Unsettled, reason)
}

fn differs(whose: &str, error: f64) -> String {
    if error == 0.0 {
        return format!("gives scores that equal {whose}");
    }
    let share = percent(error);
    format!("gives scores that differ from {whose} by {share} of their spread")
}
