//! Whether the requested accelerator worked at all, or the model ran on the CPU instead.

use super::scope::Scope;
use crate::parse::{self, Extent, Facts};
use crate::record::Accelerator::{self, Cpu, Gpu, Npu};
use crate::record::Evidence;

/// Whether anything shows the requested accelerator at work.
pub fn is_shown_at_work(scope: &Scope) -> bool {
    let facts = scope.facts;
    let accelerator = &scope.accelerator;
    scope.working().next().is_some()
        || summary_shows_work(scope)
        || facts.all_off_cpu == Some(true)
        || facts.providers.iter().any(|it| scope.is_own_provider(it))
        || (facts.active.contains_key(accelerator) && !facts.unavailable.contains_key(accelerator))
}

/// The `Replacing` line may be missing from a log that still has a summary.
fn summary_shows_work(scope: &Scope) -> bool {
    (scope.coverage).is_some_and(|summary| summary.extent != Extent::Nothing)
        || (scope.accelerator == Gpu && scope.splits().any(|split| split.on_gpu > 0))
}

/// What proves that a run asked for on an accelerator ran on the CPU. A missing line never does.
pub fn proof(scope: &Scope) -> Option<Evidence> {
    let facts = scope.facts;
    if scope.accelerator == Cpu {
        return None;
    }
    if let Some(line) = facts.plan_restored.as_ref().or_else(|| took_nothing(scope)) {
        return Some(line.clone());
    }
    // The runtime carries on with the model as it was.
    if scope.accelerator == Npu
        && scope.working().next().is_none()
        && facts.errors.npu_compile_failed.is_some()
    {
        return facts.errors.npu_compile_failed.clone();
    }
    let on_cpu = scope.of_signatures.iter().find(|claim| claim.is_on_cpu());
    let mut signatures = scope.of_signatures.iter();
    let took_a_signature = signatures.any(|claim| scope.is_own(claim) && claim.delegated > 0);
    // The accelerator may have been at work for a helper model or another signature only.
    let is_passed_over = on_cpu.is_some() && !took_a_signature && !summary_shows_work(scope);
    if is_shown_at_work(scope) && !is_passed_over {
        return None;
    }
    if let Some(claim) = on_cpu {
        return Some(claim.line.clone());
    }
    proof_without_claims(scope)
}

/// Other proof, for a log in which no delegate claims a signature.
fn proof_without_claims(scope: &Scope) -> Option<Evidence> {
    let facts = scope.facts;
    if facts.active.contains_key(&Cpu)
        && let Some(line) = facts.unavailable.get(&scope.accelerator)
    {
        return Some(line.clone());
    }
    if facts.compiled.iter().all(|claim| claim.delegated == 0)
        && let Some(claim) = facts.compiled.first()
    {
        return Some(claim.line.clone());
    }
    if let Some(provider) = facts.providers.iter().find(|it| it.accelerator == Cpu) {
        return Some(provider.line.clone());
    }
    let in_our_words = if facts.stated.accelerator == Some(Cpu) {
        "the log says that the program was started on the CPU"
    } else if facts.all_off_cpu == Some(false) {
        "the runtime says that ops stayed on the CPU, and no delegate claimed any"
    } else {
        return None;
    };
    Some(parse::evidence(in_our_words.into(), None))
}

/// The error that says why the accelerator was not used.
pub fn error(facts: &Facts, accelerator: Accelerator) -> Option<&Evidence> {
    let errors = &facts.errors;
    if accelerator == Npu && errors.npu_error.is_some() {
        return errors.npu_error.as_ref();
    }
    // Another error belongs to the fall-back only if a delegate is known to have failed.
    let has_failed = facts.plan_restored.is_some() || errors.npu_compile_failed.is_some();
    if has_failed && errors.best_line != facts.plan_restored {
        return errors.best_line.as_ref();
    }
    facts.unavailable.get(&accelerator)
}

/// The line in which the delegate says that it took no node, unless another says that it took some.
fn took_nothing<'a>(scope: &Scope<'a>) -> Option<&'a Evidence> {
    if scope.working().next().is_some() || summary_shows_work(scope) {
        return None;
    }
    let empty_split = scope.splits().find(|split| split.on_gpu == 0);
    (scope.own.first().map(|claim| &claim.line))
        .or(empty_split.map(|split| &split.line))
        .or(scope.coverage.map(|summary| &summary.line))
}
