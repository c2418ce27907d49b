//! The finding, and what to do about it, in a few sentences.

mod audited_run;
mod failure;
mod fix;
mod known_errors;
mod output;
mod refusals;
mod suspects;

pub(super) use audited_run::AuditedRun;
pub use audited_run::some_of;
pub use failure::missing_opencl;
pub use fix::suggestion as fix_suggestion;

use crate::data::{PortSpec, Shape};
use crate::model::Model;
use crate::parse::{self};
use crate::record::FailureClass::{CompileFailed, InvokeFailed, RunError};
use crate::record::{Accelerator, Audit, Conditions};
use crate::rewrite::Change;
use crate::target::Target;
use fix::Symptoms;

/// Completes the advice after the output has been checked, or for a published run. The advice from
/// `judge`, which had the whole log, is kept unless a check has failed or `bench fix` can help.
pub fn advise(audit: &mut Audit, conditions: &Conditions, model: Option<&Model>) {
    audit.fix_rules = match (Symptoms::of(audit, conditions), model) {
        (Some(symptoms), None) => symptoms.rules_by_the_log(&audit.causes),
        _ => Vec::new(),
    };
    write_advice(audit, conditions, model);
}

/// After [`advise`], names the rules of `bench fix` that would help this model. `find_changes` tries
/// the rules, as [`Target::possible_changes`] does, and is called only if something went wrong.
pub fn suggest_fix(
    audit: &mut Audit,
    conditions: &Conditions,
    model: &Model,
    find_changes: impl FnOnce(&Target, &Model) -> Vec<Change>,
) {
    if let Some(symptoms) = Symptoms::of(audit, conditions) {
        audit.fix_rules = symptoms.rules_among(|| find_changes(symptoms.target, model));
        write_advice(audit, conditions, Some(model));
    }
}

fn write_advice(audit: &mut Audit, conditions: &Conditions, model: Option<&Model>) {
    let from_the_error_alone = || {
        let run = AuditedRun {
            audit,
            facts: &parse::read_evidence(audit.error.as_slice()),
            accelerator: Some(conditions.accelerator),
            model,
        };
        run.advice()
    };
    // The earlier advice could not name any rules.
    let earlier = if audit.fix_rules.is_empty() {
        audit.advice.clone()
    } else {
        None
    };
    audit.advice = (output::advice(audit, conditions, model))
        .or(earlier)
        .or_else(from_the_error_alone);
    if let Some(advice) = &mut audit.advice
        && conditions.accelerator == Accelerator::Npu
        && !audit.fix_rules.is_empty()
    {
        advice.push_str(
            " For this NPU, give `bench fix` the same `--emulate CHIP` or `--accelerator npu`.",
        );
    }
}

/// An open dimension that nothing has sized is 1, which is too small for many models.
pub fn suggest_shapes<'a>(audit: &mut Audit, seeded_inputs: impl Iterator<Item = &'a PortSpec>) {
    let mut open = seeded_inputs.filter(|port| port.lacks_a_size());
    let Some(port) = open.next() else { return };
    if matches!(
        audit.failure(),
        Some(CompileFailed | InvokeFailed | RunError)
    ) {
        let name = &port.name;
        let sizes = port.default_shape();
        let mut sentences = vec![format!(
            "Input {name:?} has open dimensions, and ran with the shape {}. If the model needs another size, give it with `--shape {name}=SIZES`.",
            Shape(&sizes)
        )];
        sentences.extend(audit.advice.take());
        audit.advice = Some(sentences.join(" "));
    }
}

impl AuditedRun<'_> {
    pub fn advice(&self) -> Option<String> {
        if self.audit.failure_class.is_some() {
            return Some(failure::advice(self));
        }
        let unavailable = (!self.audit.runs).then(|| failure::of_unavailable(self));
        refusals::advice(self).or(unavailable.flatten())
    }
}
