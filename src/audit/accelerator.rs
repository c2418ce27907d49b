//! Which accelerator the run in a log was asked to use.

use super::scope::{Scope, serves};
use crate::parse::{Claim, Facts};
use crate::record::Accelerator::{self, Cpu, External, Gpu, Hexagon, Nnapi, Npu};
use crate::record::{Conditions, Runtime};

/// The run's figures would be published under the wrong accelerator.
#[derive(Debug, thiserror::Error)]
#[error("the log shows a run on the {}, but --accelerator says {given}; leave the option out", title(*shown))]
pub struct WrongAccelerator {
    pub shown: Accelerator,
    pub given: Accelerator,
}

/// Only proof in the log overrules the user. `given` is what was asked for, so a log that shows
/// only the CPU does not contradict it: that run is a fall-back.
pub fn check_given(facts: &Facts, given: Accelerator) -> Result<(), WrongAccelerator> {
    let mut proven = Vec::from_iter(proven(facts));
    // An external delegate may be anything, unless its own lines say what it is.
    if proven.iter().any(|shown| *shown != External) {
        proven.retain(|shown| *shown != External);
    }
    let agrees = proven.iter().any(|shown| serves(*shown, given));
    match proven.first() {
        Some(&shown) if shown != Cpu && !agrees => Err(WrongAccelerator { shown, given }),
        _ => Ok(()),
    }
}

/// The accelerator that the log proves, or else the one that was being set up, or else the CPU if
/// only its delegate is seen at work.
pub fn of_log(facts: &Facts) -> Option<Accelerator> {
    let named = proven(facts).next().or(facts.attempted);
    named.or(facts.stated.accelerator).or_else(|| {
        let claims = Scope::new(facts, &Conditions::on(Gpu), None).of_signatures;
        let is_silent = claims.is_empty() && facts.coverage.is_empty();
        (!is_silent || !facts.providers.is_empty()).then_some(Cpu)
    })
}

/// What the program says it was asked for, and then each delegate that reports on its nodes.
fn proven(facts: &Facts) -> impl Iterator<Item = Accelerator> {
    let refused_by_gpu = !facts.refusals.is_empty() && facts.providers.is_empty();
    let delegates = (facts.claims.iter().filter_map(Claim::accelerator))
        .chain(facts.coverage.iter().map(|coverage| coverage.accelerator))
        .chain(facts.providers.iter().map(|provider| provider.accelerator))
        .chain(refused_by_gpu.then_some(Gpu));
    // The classic `benchmark_model` states the CPU only by naming no delegate that we know.
    let is_certain = |stated: &_| *stated != Cpu || facts.runtime != Some(Runtime::Litert);
    (facts.stated.accelerator.filter(is_certain).into_iter())
        .chain(delegates.filter(|delegate| *delegate != Cpu))
}

/// The accelerator's name within a sentence.
pub fn title(accelerator: Accelerator) -> &'static str {
    match accelerator {
        Cpu => "CPU",
        Gpu => "GPU",
        Npu => "NPU",
        Nnapi => "NNAPI delegate",
        Hexagon => "Hexagon DSP",
        External => "external delegate",
    }
}
