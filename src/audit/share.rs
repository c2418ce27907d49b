//! How much of the model the requested accelerator took, and whether it took any.

use std::cmp::Reverse;

use super::scope::{Scope, accelerated, serves};
use crate::parse::{Claim, Coverage, Extent, Provider, Refusals};
use crate::record::{Accelerator, Evidence};

/// Delegated and total ops, from the one line with the largest total. Lines are never summed.
pub fn counts(scope: &Scope) -> (Option<u32>, Option<u32>) {
    let facts = scope.facts;
    if !facts.providers.is_empty() {
        return provider_counts(scope).unzip();
    }
    // Where a delegate counts compiled partitions, only the compiler's line counts ops.
    let compiled = facts
        .compiled
        .iter()
        .filter(|_| scope.accelerator == Accelerator::Npu);
    let claims = scope
        .own()
        .filter(|claim| claim.delegated == 0 || !claim.counts_partitions())
        .chain(compiled);
    let splits = (scope.refusals())
        .filter_map(|list| list.split.as_ref())
        .filter(|_| scope.accelerator == Accelerator::Gpu)
        .map(|split| (split.on_gpu, Some(split.on_gpu + split.on_cpu)));
    let lines = claims
        .map(|claim| (claim.delegated, claim.total))
        .chain(splits);
    // Of equal totals the smaller share is given; of lines without a total, the largest.
    let largest = lines
        .max_by_key(|&(delegated, total)| (total, Reverse(total.map(|_| delegated)), delegated));
    largest.map_or((None, None), |(delegated, total)| (Some(delegated), total))
}

/// Transfers are not ops, and a fused partition stands for an unknown number of them.
fn provider_counts(scope: &Scope) -> Option<(u32, u32)> {
    let providers = &scope.facts.providers;
    let ops = |provider: &Provider| u64::from(provider.nodes - provider.transfers);
    let own = providers
        .iter()
        .filter(|provider| serves(provider.accelerator, scope.accelerator));
    let counts = (
        own.map(ops).sum::<u64>().try_into().ok()?,
        providers.iter().map(ops).sum::<u64>().try_into().ok()?,
    );
    (!providers.iter().any(|provider| provider.fuses)).then_some(counts)
}

/// Whether every signature was taken whole. `got_through`: loading is not known to have failed.
pub fn is_full(scope: &Scope, got_through: bool) -> Option<bool> {
    let facts = scope.facts;
    if !facts.providers.is_empty() {
        let mut working = facts
            .providers
            .iter()
            .filter(|provider| provider.nodes > provider.transfers);
        return Some(working.all(|provider| serves(provider.accelerator, scope.accelerator)));
    }
    let is_part = |claim: &Claim| claim.total.is_some_and(|total| claim.delegated < total);
    let signatures: Vec<_> = scope.of_signatures().collect();
    let own: Vec<_> = signatures
        .iter()
        .filter(|claim| scope.is_own(claim))
        .collect();
    let coverage = coverage(scope).map(|coverage| coverage.extent);
    let refused = scope.accelerator == Accelerator::Gpu
        && scope.refusals().any(|list| match list.claim {
            None => own.is_empty(),
            // An old `Replacing` line has no total, so only the list tells of the rest.
            Some(position) => own
                .iter()
                .any(|claim| claim.total.is_none() && facts.claims.get(position) == Some(**claim)),
        });
    if own.iter().any(|claim| is_part(claim))
        || (accelerated(scope.accelerator) && own.len() < signatures.len())
        || refused
        || coverage.is_some_and(|extent| extent != Extent::Whole)
        || (accelerated(scope.accelerator) && facts.plan_restored.is_some())
        || (own.is_empty() && facts.all_delegated.as_ref().is_some_and(|(all, _)| !all))
    {
        return Some(false);
    }
    if !got_through {
        return None;
    }
    // A signature of which the delegate took nothing has no line.
    let has_line = |name: &String| own.iter().any(|claim| claim.name.as_ref() == Some(name));
    let some_signature_lacks_a_line = scope.is_whole_model()
        && facts.signatures.iter().any(has_line)
        && !facts.signatures.iter().all(has_line);
    let by_lines = !own.is_empty()
        && own.iter().all(|claim| claim.total.is_some())
        && !some_signature_lacks_a_line;
    let by_runtime = if accelerated(scope.accelerator) {
        facts.all_off_cpu
    } else {
        facts.all_delegated.as_ref().map(|(all, _)| *all)
    };
    if by_lines || coverage == Some(Extent::Whole) {
        Some(true)
    } else {
        by_runtime
    }
}

pub fn coverage<'a>(scope: &Scope<'a>) -> Option<&'a Coverage> {
    // The program's summary comes last, and knows best.
    let mut coverage = scope.facts.coverage.iter().rev();
    coverage.find(|coverage| serves(coverage.accelerator, scope.accelerator))
}

/// By a summary line, where the `Replacing` line may be missing.
fn took_a_part(scope: &Scope) -> bool {
    let split = |list: &Refusals| list.split.as_ref().is_some_and(|split| split.on_gpu > 0);
    coverage(scope).is_some_and(|coverage| coverage.extent != Extent::Nothing)
        || (scope.accelerator == Accelerator::Gpu && scope.refusals().any(split))
}

/// Whether anything shows the requested accelerator at work.
pub fn is_shown_at_work(scope: &Scope) -> bool {
    let facts = scope.facts;
    scope.working().next().is_some()
        || took_a_part(scope)
        || facts.all_off_cpu == Some(true)
        || facts
            .providers
            .iter()
            .any(|provider| serves(provider.accelerator, scope.accelerator))
        || (facts.active.contains_key(&scope.accelerator)
            && !facts.unavailable.contains_key(&scope.accelerator))
}

/// The line in which the delegate says that it took no node, unless another says that it took some.
fn took_nothing<'a>(scope: &Scope<'a>) -> Option<&'a Evidence> {
    if scope.working().next().is_some() || took_a_part(scope) {
        return None;
    }
    let splits = scope.refusals().filter_map(|list| list.split.as_ref());
    (scope.own().map(|claim| &claim.line))
        .chain(
            splits
                .filter(|split| split.on_gpu == 0)
                .map(|split| &split.line),
        )
        .chain(coverage(scope).map(|coverage| &coverage.line))
        .next()
}

/// What proves that a run asked for on an accelerator ran on the CPU. A missing line never does.
pub fn fallback_proof(scope: &Scope) -> Option<Evidence> {
    let (facts, accelerator) = (scope.facts, scope.accelerator);
    if !accelerated(accelerator) {
        return None;
    }
    if let Some(restored) = &facts.plan_restored {
        return Some(restored.clone());
    }
    if let Some(line) = took_nothing(scope) {
        return Some(line.clone());
    }
    let on_cpu = scope.of_signatures().find(|claim| claim.is_on_cpu());
    let own_signature = scope
        .of_signatures()
        .any(|claim| scope.is_own(claim) && claim.delegated > 0);
    // The accelerator may have been at work for a helper model or another signature only.
    let passed_over = on_cpu.is_some() && !own_signature && !took_a_part(scope);
    if is_shown_at_work(scope) && !passed_over {
        return None;
    }
    let in_our_words = |text: &str| Evidence {
        text: text.into(),
        count: 1,
        ..Evidence::default()
    };
    let unavailable = facts.unavailable.get(&accelerator);
    let selected_none = facts.compiled.iter().all(|claim| claim.delegated == 0);
    let proofs = [
        on_cpu.map(|claim| claim.line.clone()),
        unavailable
            .filter(|_| facts.active.contains_key(&Accelerator::Cpu))
            .cloned(),
        facts
            .compiled
            .first()
            .filter(|_| selected_none)
            .map(|claim| claim.line.clone()),
        facts
            .providers
            .iter()
            .find(|provider| !accelerated(provider.accelerator))
            .map(|provider| provider.line.clone()),
        (facts.stated.accelerator == Some(Accelerator::Cpu))
            .then(|| in_our_words("the log says that the program was started on the CPU")),
        (facts.all_off_cpu == Some(false)).then(|| {
            in_our_words("the runtime says that ops stayed on the CPU, and no delegate claimed any")
        }),
    ];
    proofs.into_iter().flatten().next()
}
