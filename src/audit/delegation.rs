//! How much of the model the requested accelerator took.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::scope::Scope;
use crate::parse::{Claim, Extent, Provider, Refusals};
use crate::record::Accelerator::{Cpu, Gpu, Npu};
use crate::record::Subgraph;

/// Delegated and total ops, from the one line with the largest total. Lines are never summed.
pub fn counts(scope: &Scope) -> (Option<u32>, Option<u32>) {
    if !scope.facts.providers.is_empty() {
        return provider_counts(scope).unzip();
    }
    let of_claim = |claim: &Claim| (claim.delegated, claim.total);
    let counts_ops = |claim: &&Claim| claim.delegated == 0 || !claim.counts_partitions();
    let mut lines = Vec::from_iter(scope.own.iter().copied().filter(counts_ops).map(of_claim));
    match scope.accelerator {
        // Where a delegate counts compiled partitions, only the compiler's line counts ops.
        Npu => {
            let is_about_cell = |compiled: &&Claim| {
                scope.is_whole_model || scope.claims.iter().any(|it| it.index == compiled.index)
            };
            let compiled = scope.facts.compiled.iter().filter(is_about_cell);
            lines.extend(compiled.map(of_claim));
        }
        Gpu => lines.extend(scope.splits().map(|it| (it.on_gpu, Some(it.total)))),
        _ => {}
    }
    // Of equal totals the smaller share is given; of lines without a total, the largest.
    let largest = (lines.into_iter())
        .max_by_key(|&(delegated, total)| (total, Reverse(total.map(|_| delegated)), delegated));
    largest.map_or((None, None), |(delegated, total)| (Some(delegated), total))
}

/// `None` where a provider fuses partitions, since each stands for an unknown number of ops.
fn provider_counts(scope: &Scope) -> Option<(u32, u32)> {
    let providers = &scope.facts.providers;
    let add = |sum: u32, provider: &Provider| sum.checked_add(provider.ops());
    let mut own = providers.iter().filter(|it| scope.is_own_provider(it));
    let counts = (own.try_fold(0, add)?, providers.iter().try_fold(0, add)?);
    (!providers.iter().any(|provider| provider.fuses)).then_some(counts)
}

/// Whether every signature was taken whole. `may_have_loaded`: loading is not known to have failed.
pub fn is_full(scope: &Scope, may_have_loaded: bool) -> Option<bool> {
    let facts = scope.facts;
    if !facts.providers.is_empty() {
        let mut working = facts.providers.iter().filter(|it| it.ops() > 0);
        return Some(working.all(|provider| scope.is_own_provider(provider)));
    }
    let mut own = scope.of_signatures.clone();
    own.retain(|claim| scope.is_own(claim));
    if left_some_ops(scope, &own) {
        return Some(false);
    }
    if !may_have_loaded {
        return None;
    }
    // A signature of which the delegate took nothing has no line.
    let has_line = |name: &String| own.iter().any(|claim| claim.name.as_ref() == Some(name));
    let lacks_a_line = scope.is_whole_model
        && facts.signatures.iter().any(has_line)
        && !facts.signatures.iter().all(has_line);
    let has_totals = !own.is_empty() && own.iter().all(|claim| claim.total.is_some());
    let is_summed_up = scope.coverage.is_some_and(|it| it.extent == Extent::Whole);
    if (has_totals && !lacks_a_line) || is_summed_up {
        Some(true)
    } else if scope.accelerator == Cpu {
        facts.all_delegated.as_ref().map(|(all, _)| *all)
    } else {
        facts.all_off_cpu
    }
}

/// Whether some line shows that the delegate left ops. `own` are its lines about signatures.
fn left_some_ops(scope: &Scope, own: &[&Claim]) -> bool {
    let facts = scope.facts;
    let is_off_cpu = scope.accelerator != Cpu;
    let is_partial = |claim: &&Claim| claim.total.is_some_and(|total| claim.delegated < total);
    let is_the_only_sign = |list: &&Refusals| match facts.claim_of(list) {
        None => own.is_empty(),
        // An old `Replacing` line has no total, so only the list tells of the rest.
        Some(claim) => claim.total.is_none() && own.contains(&claim),
    };
    own.iter().any(is_partial)
        || (is_off_cpu && own.len() < scope.of_signatures.len())
        || (is_off_cpu && facts.plan_restored.is_some())
        || (scope.accelerator == Gpu && scope.refusals.iter().any(is_the_only_sign))
        || scope.coverage.is_some_and(|it| it.extent != Extent::Whole)
        || (own.is_empty() && matches!(facts.all_delegated, Some((false, _))))
}

/// What each delegate or execution provider took of each subgraph, without repeats.
pub fn subgraphs(scope: &Scope) -> Vec<Subgraph> {
    let claimed = scope.claims.iter().map(|claim| Subgraph {
        index: claim.index,
        name: claim.name.clone(),
        delegate: claim.delegate.clone(),
        delegated: claim.delegated,
        total: claim.total,
        partitions: claim.partitions,
    });
    let total = provider_counts(scope).map(|(_, total)| total);
    let placed = scope.facts.providers.iter().map(|provider| Subgraph {
        delegate: provider.name.clone(),
        delegated: provider.ops(),
        total,
        ..Subgraph::default()
    });
    let mut seen = HashSet::new();
    let is_new = |graph: &Subgraph| {
        let names = (graph.name.clone(), graph.delegate.clone());
        seen.insert((graph.index, names, graph.delegated, graph.total))
    };
    claimed.chain(placed).filter(is_new).collect()
}
