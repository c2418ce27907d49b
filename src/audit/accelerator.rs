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
    let proven = proven(facts);
    match proven.zip(given) {
        Some((shown, given)) if accelerated(shown) && !serves(shown, given) => {
            Err(WrongAccelerator { shown, given })
        }
        _ => Ok(given.or(proven).or_else(|| likely(facts))),
    }
}

/// The accelerator that the program says it was asked for, or whose delegate reports its nodes.
fn proven(facts: &Facts) -> Option<Accelerator> {
    let taker = (facts.claims.iter().filter_map(Claim::accelerator))
        .chain(facts.coverage.iter().map(|coverage| coverage.accelerator))
        .chain(facts.providers.iter().map(|provider| provider.accelerator))
        .chain(
            (!facts.refusals.is_empty() && facts.providers.is_empty()).then_some(Accelerator::Gpu),
        )
        .find(|taker| accelerated(*taker));
    match facts.stated.accelerator {
        // The classic program states the CPU only by naming no delegate that we know.
        Some(Accelerator::Cpu) if facts.runtime == Some(Runtime::Litert) => taker,
        stated => stated.or(taker),
    }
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
