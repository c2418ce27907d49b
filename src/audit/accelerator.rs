//! Which accelerator the run in a log was asked to use.

use super::scope::{Scope, accelerated, serves};
use super::title;
use crate::parse::{Claim, Facts};
use crate::record::{Accelerator, Conditions, Runtime};

/// The run's figures would be published under the wrong accelerator.
#[derive(Debug, thiserror::Error)]
#[error("the log shows a run on the {}, but --accelerator says {given}; leave the option out", title(*shown))]
pub struct WrongAccelerator {
    pub shown: Accelerator,
    pub given: Accelerator,
}

/// What the user says, or else what the log shows. Only proof in the log overrules the user.
///
/// `given` is what was asked for, so a log that shows only the CPU is then a fall-back.
pub fn accelerator(
    facts: &Facts,
    given: Option<Accelerator>,
) -> Result<Option<Accelerator>, WrongAccelerator> {
    let mut proven = Vec::from_iter(proven(facts));
    let Some(given) = given else {
        return Ok(proven.first().copied().or_else(|| likely(facts)));
    };
    // An external delegate may be anything, unless its own lines say what it is.
    if proven.iter().any(|shown| *shown != Accelerator::External) {
        proven.retain(|shown| *shown != Accelerator::External);
    }
    match proven.first() {
        Some(&shown) if accelerated(shown) && !proven.iter().any(|one| serves(*one, given)) => {
            Err(WrongAccelerator { shown, given })
        }
        _ => Ok(Some(given)),
    }
}

/// What the program says it was asked for, and then each delegate that reports on its nodes.
fn proven(facts: &Facts) -> impl Iterator<Item = Accelerator> {
    let refused_by_gpu = !facts.refusals.is_empty() && facts.providers.is_empty();
    let delegates = (facts.claims.iter().filter_map(Claim::accelerator))
        .chain(facts.coverage.iter().map(|coverage| coverage.accelerator))
        .chain(facts.providers.iter().map(|provider| provider.accelerator))
        .chain(refused_by_gpu.then_some(Accelerator::Gpu));
    // The classic program states the CPU only by naming no delegate that we know.
    let is_certain =
        |stated: &Accelerator| accelerated(*stated) || facts.runtime != Some(Runtime::Litert);
    (facts.stated.accelerator.filter(is_certain).into_iter())
        .chain(delegates.filter(|delegate| accelerated(*delegate)))
}

/// The accelerator that was being set up, or the CPU if only its delegate is seen at work.
fn likely(facts: &Facts) -> Option<Accelerator> {
    let conditions = Conditions::on(Accelerator::Gpu);
    let scope = Scope::new(facts, &conditions, None);
    let on_cpu = scope.of_signatures().next().is_some()
        || !facts.coverage.is_empty()
        || !facts.providers.is_empty();
    (facts.attempted.or(facts.stated.accelerator)).or(on_cpu.then_some(Accelerator::Cpu))
}
