//! Whether the ops that a delegate refused are what made a run fail.

use crate::parse::{self, contains_any};
use crate::record::{Audit, FailureClass};

/// Errors with which a runtime gives up because a delegate left ops to the CPU.
const NEEDS_EVERY_OP: [&str; 3] = [
    "Hint fully delegated",
    "Some ops are not accelerated",
    "Disallowed CPU fallback",
];

/// What the error says about the refused ops.
#[derive(Clone, Copy, PartialEq)]
pub enum Suspicion {
    Certain,
    /// The model did not load, and the error gives no reason.
    Possible,
    /// The error gives another reason, or the model loaded in spite of them.
    Unlikely,
}

pub fn of_refusals(audit: &Audit) -> Suspicion {
    let error = audit.error.as_deref().unwrap_or_default();
    if contains_any(error, &NEEDS_EVERY_OP) {
        return Suspicion::Certain;
    }
    if audit.loads || parse::names_a_cause(error) {
        return Suspicion::Unlikely;
    }
    match audit.failure() {
        // A language model's engine never starts on the GPU once an op has been refused.
        Some(FailureClass::EngineCreateFailed) => Suspicion::Certain,
        Some(FailureClass::CompileFailed | FailureClass::RunError) => Suspicion::Possible,
        _ => Suspicion::Unlikely,
    }
}

/// Whether a model without the refused ops may well run.
pub fn refusals_caused_it(audit: &Audit) -> bool {
    of_refusals(audit) != Suspicion::Unlikely
}
