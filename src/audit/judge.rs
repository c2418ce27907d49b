//! The verdict on one launch, from its log and its result together.

use std::collections::BTreeMap;

use super::advice::AuditedRun;
use super::scope::Scope;
use super::{accelerator, causes, caveats, delegation, evidence, outcome, placement};
use crate::model::Model;
use crate::parse::Facts;
use crate::record::FailureClass::*;
use crate::record::{Accelerator, Audit, Conditions, Metric};

/// An excerpt that shows no outcome gets neither `runs` nor a `failure_class`.
pub fn judge(facts: &Facts, conditions: &Conditions, model: Option<&Model>) -> Audit {
    let scope = Scope::new(facts, conditions, model);
    let failure = outcome::failure(&scope);
    let class = failure.as_ref().map(|failure| failure.class);
    let mut audit = where_it_ran(&scope, conditions);
    audit.loads = match class {
        Some(LoadFailed | CompileFailed | EngineCreateFailed) => false,
        Some(InvokeFailed) => true,
        _ => facts.gave_output() || facts.loaded == Some(true),
    };
    audit.runs = facts.gave_output() && class.is_none();
    (audit.delegated_ops, audit.total_ops) = delegation::counts(&scope);
    audit.full_delegation = delegation::is_full(&scope, audit.loads || class.is_none());
    if class == Some(SilentCpuFallback) {
        audit.full_delegation = Some(false);
        // The delegate gave back the nodes that it claimed, or they were a helper model's.
        if audit.delegated_ops != Some(0) {
            audit.delegated_ops = None;
            audit.total_ops = None;
        }
    }
    // What the compiler had selected before it failed runs nowhere.
    if class.is_some() && npu_compile_failed(&scope) {
        audit.delegated_ops = None;
        audit.total_ops = None;
        audit.full_delegation = Some(false);
        audit.placement = None;
    }
    audit.profile = facts.profile.clone();
    audit.evidence = evidence::gather(&scope, failure.as_ref());
    if let Some(failure) = failure {
        audit.fail(failure.class, failure.error);
    }
    audit.caveats.splice(..0, caveats::gather(&scope, &audit));

    // A log that names no accelerator is judged as a CPU run, which the advice must not claim.
    let is_known =
        facts.live || scope.accelerator != Accelerator::Cpu || accelerator::of_log(facts).is_some();
    let run = AuditedRun {
        audit: &audit,
        facts,
        accelerator: is_known.then_some(scope.accelerator),
        model,
    };
    audit.advice = run.advice();
    audit
}

/// For a failed run. A compiler that crashes or hangs prints no error, and no delegate follows it.
fn npu_compile_failed(scope: &Scope) -> bool {
    let facts = scope.facts;
    let has_selected = facts.compiled.iter().any(|claim| claim.delegated > 0);
    let left_nothing = has_selected && scope.working().next().is_none() && !facts.gave_output();
    scope.accelerator == Accelerator::Npu
        && (facts.errors.npu_compile_failed.is_some() || left_nothing)
}

/// The part of an audit that does not depend on the outcome: subgraphs, causes, GPU and placement.
pub(super) fn where_it_ran(scope: &Scope, conditions: &Conditions) -> Audit {
    let mut audit = Audit {
        subgraphs: delegation::subgraphs(scope),
        causes: causes::group(scope.refusals.iter().flat_map(|list| &list.lines)),
        ..Audit::default()
    };
    if scope.accelerator == Accelerator::Gpu {
        audit.gpu_adapter = scope.facts.adapter.clone().map(|(adapter, _)| adapter);
    }
    if scope.accelerator == Accelerator::Npu {
        audit.causes.extend(placement::npu_causes(scope));
    }
    if let Some(model) = scope.model {
        placement::place(model, scope, conditions.signature.as_deref(), &mut audit);
    }
    audit
}

/// The launch's figures that may be kept: none after a failure, and none that mislead.
pub fn figures(facts: &Facts, conditions: &Conditions, audit: &Audit) -> BTreeMap<Metric, f64> {
    if facts.npu.on_cpu_device.is_some() {
        return BTreeMap::new();
    }
    let submission_only = caveats::times_submission_only(facts, conditions.accelerator);
    let is_sound = |metric: &Metric| !submission_only || *metric == Metric::InitReportedMs;
    let mut figures = facts.figures.clone();
    figures.retain(|metric, value| audit.runs && value.is_finite() && is_sound(metric));
    figures
}
