//! The verdict on one launch, from its log and its result together.

use std::collections::BTreeMap;

use super::advice::Findings;
use super::scope::Scope;
use super::{accelerator, causes, caveats, evidence, outcome, placement, share};
use crate::model::Model;
use crate::parse::{Claim, Facts};
use crate::record::{Accelerator, Audit, Conditions, FailureClass, Metric, Subgraph};

/// An excerpt that shows no outcome gets neither `runs` nor a `failure_class`.
pub fn judge(facts: &Facts, conditions: &Conditions, model: Option<&Model>) -> Audit {
    let scope = Scope::new(facts, conditions, model);
    let failure = outcome::failure(&scope);
    let class = failure.as_ref().map(|failure| failure.class);
    let gave_output = outcome::gave_output(facts);
    let stopped_early = failure
        .as_ref()
        .is_some_and(outcome::Failure::is_before_running);
    let loads = !stopped_early
        && (gave_output || facts.loaded == Some(true) || class == Some(FailureClass::InvokeFailed));
    let (mut delegated_ops, mut total_ops) = share::counts(&scope);
    let mut full_delegation = share::is_full(&scope, loads || failure.is_none());
    if class == Some(FailureClass::SilentCpuFallback) {
        full_delegation = Some(false);
        // What the delegate claimed, it gave back or claimed of a helper.
        if delegated_ops != Some(0) {
            (delegated_ops, total_ops) = (None, None);
        }
    }
    let on_gpu = conditions.accelerator == Accelerator::Gpu;
    let mut audit = Audit {
        loads,
        runs: gave_output && failure.is_none(),
        full_delegation,
        delegated_ops,
        total_ops,
        subgraphs: subgraphs(&scope),
        causes: causes::group(scope.refusals().flat_map(|list| &list.lines)),
        gpu_adapter: facts
            .adapter
            .as_ref()
            .filter(|_| on_gpu)
            .map(|(adapter, _)| adapter.clone()),
        profile: facts.profile.clone(),
        evidence: evidence::gather(&scope, failure.as_ref()),
        ..Audit::default()
    };
    if let Some(failure) = failure {
        audit.fail(failure.class, failure.error);
    }
    audit.caveats = caveats::gather(&scope, &audit, model);
    if let Some(model) = model {
        placement::place(model, &scope, conditions.signature.as_deref(), &mut audit);
    }
    // A log that names no accelerator is judged as a CPU run, which the advice must not claim.
    let is_known = facts.live
        || conditions.accelerator != Accelerator::Cpu
        || matches!(accelerator(facts, None), Ok(Some(_)));
    let findings = Findings {
        audit: &audit,
        facts,
        accelerator: is_known.then_some(conditions.accelerator),
        model,
    };
    audit.advice = findings.advice();
    audit
}

/// The launch's figures that may be kept: none after a failure, and none that mislead.
pub fn figures(facts: &Facts, conditions: &Conditions, audit: &Audit) -> BTreeMap<Metric, f64> {
    let submission_only = caveats::times_submission_only(facts, conditions.accelerator);
    let is_sound = |metric: &Metric| !submission_only || *metric == Metric::InitReportedMs;
    let kept = facts
        .figures
        .iter()
        .filter(|(metric, value)| audit.runs && value.is_finite() && is_sound(metric));
    kept.map(|(metric, value)| (*metric, *value)).collect()
}

fn subgraphs(scope: &Scope) -> Vec<Subgraph> {
    let claimed = scope.all().map(|claim: &Claim| Subgraph {
        index: claim.index,
        name: claim.name.clone(),
        delegate: claim.delegate.clone(),
        delegated: claim.delegated,
        total: claim.total,
        partitions: claim.partitions,
    });
    let providers = &scope.facts.providers;
    let total = share::counts(scope).1;
    let placed = providers.iter().map(|provider| Subgraph {
        delegate: provider.name.clone(),
        delegated: provider.nodes - provider.transfers,
        total,
        ..Subgraph::default()
    });
    let mut seen = std::collections::HashSet::new();
    let key = |graph: &Subgraph| {
        (
            graph.index,
            graph.name.clone(),
            graph.delegate.clone(),
            graph.delegated,
            graph.total,
        )
    };
    claimed
        .chain(placed)
        .filter(|graph| seen.insert(key(graph)))
        .collect()
}
