//! Whether the requested accelerator worked at all, or the model ran on the CPU instead.

use super::scope::Scope;
use crate::parse::Extent;
use crate::record::Accelerator::{Cpu, Gpu};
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
    let on_cpu = scope.of_signatures.iter().find(|claim| claim.is_on_cpu());
    let mut signatures = scope.of_signatures.iter();
    let took_a_signature = signatures.any(|claim| scope.is_own(claim) && claim.delegated > 0);
    // The accelerator may have been at work for a helper model or another signature only.
    let is_passed_over = on_cpu.is_some() && !took_a_signature && !summary_shows_work(scope);
    if is_shown_at_work(scope) && !is_passed_over {
        return None;
    }
    let unavailable = facts.unavailable.get(&scope.accelerator);
    let compiled_nothing = facts.compiled.iter().all(|claim| claim.delegated == 0);
    let compiler = facts.compiled.first().filter(|_| compiled_nothing);
    let cpu_provider = facts.providers.iter().find(|it| it.accelerator == Cpu);
    let line = (on_cpu.map(|claim| &claim.line))
        .or(unavailable.filter(|_| facts.active.contains_key(&Cpu)))
        .or(compiler.map(|claim| &claim.line))
        .or(cpu_provider.map(|provider| &provider.line));
    let in_our_words = match line {
        Some(line) => return Some(line.clone()),
        None if facts.stated.accelerator == Some(Cpu) => {
            "the log says that the program was started on the CPU"
        }
        None if facts.all_off_cpu == Some(false) => {
            "the runtime says that ops stayed on the CPU, and no delegate claimed any"
        }
        None => return None,
    };
    Some(crate::parse::evidence(in_our_words.into(), None))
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
