//! Which rules of `bench fix` apply to what was found. It is suggested only if some do.

use super::failure::refusals_caused_it;
use crate::model::Model;
use crate::parse::contains_any;
use crate::record::{Accelerator, Audit, Cause, CauseKind, Conditions, Precision, Verdict};
use crate::rewrite::{self, Rule, When};

/// LiteRT.js gives this error on the CPU too.
const OPEN_SHAPE_IN_BROWSER: &str = "does not match expected ranked tensor type";
/// Words of the errors that the graph itself causes, so that a rewrite may cure them.
const GRAPH_ERRORS: [&str; 5] = [
    "dynamic-sized tensors",
    OPEN_SHAPE_IN_BROWSER,
    "Delegate Init:",
    "Failed to create litert::ml_drift",
    "CanReadValue(",
];

/// Ops that a rule always brings down to rank 4.
const MERGEABLE: [&str; 8] = [
    "RESHAPE",
    "TRANSPOSE",
    "ADD",
    "SUB",
    "MUL",
    "DIV",
    "CONCATENATION",
    "SUM",
];

pub fn rules(audit: &Audit, conditions: &Conditions, model: Option<&Model>) -> Vec<String> {
    let error = audit.error.as_deref().unwrap_or_default();
    if conditions.accelerator != Accelerator::Gpu && !error.contains(OPEN_SHAPE_IN_BROWSER) {
        return Vec::new();
    }
    let parity = audit
        .parity
        .as_ref()
        .filter(|parity| parity.output_match == Some(false));
    if parity.is_some_and(|parity| !parity.quantized_ports.is_empty()) {
        return vec!["float_ports".to_owned()];
    }
    // No rewrite makes a model agree with another one.
    let is_wrong = audit.verdict() == Verdict::WrongOutput
        && parity.is_none_or(|parity| parity.reference.is_none());
    let failed = audit.verdict() == Verdict::Failed;
    let is_refused =
        audit.causes.iter().any(|cause| cause.must_fix) && (!failed || refusals_caused_it(audit));
    let is_blocked = is_refused || contains_any(error, &GRAPH_ERRORS);
    let may_be_fp16 = conditions.precision != Some(Precision::Fp32)
        && parity.is_none_or(|parity| parity.fp32_cures != Some(false));
    let helps = |rule: &&Rule| match rule.when {
        When::Always => is_blocked || (is_wrong && rule.cures_output),
        When::Fp16Fails => is_wrong && may_be_fp16,
        When::OnRequest => false,
    };
    let found = match model {
        Some(model) if is_blocked || is_wrong => rewrite::applicable(model),
        None if is_refused => by_the_log(&audit.causes),
        _ => Vec::new(),
    };
    let helpful = found.into_iter().filter(helps);
    helpful.map(|rule| rule.name.to_owned()).collect()
}

/// Without the model, only the rules that cure a refusal in any graph can be named.
fn by_the_log(causes: &[Cause]) -> Vec<&'static Rule> {
    let applies = |rule: &Rule, cause: &Cause| {
        let has_op = |ops: &[&str]| cause.ops.iter().any(|op| ops.contains(&op.as_str()));
        let says = |words| cause.lines.iter().any(|line| line.contains(words));
        match (rule.name, cause.kind()) {
            ("high_rank", CauseKind::TensorRank) => has_op(&MERGEABLE),
            ("int64", CauseKind::DataType) => says("type(INT64)"),
            ("broadcast_to", CauseKind::UnsupportedOp) => has_op(&["BROADCAST_TO"]),
            ("reshape_ops", CauseKind::UnsupportedOp) => has_op(&["EXPAND_DIMS", "SQUEEZE"]),
            ("sparse_weights", CauseKind::UnsupportedOp) => has_op(&["DENSIFY"]),
            ("same_operands", CauseKind::Other) => says("identical inputs"),
            _ => false,
        }
    };
    Rule::matching(|rule| causes.iter().any(|cause| applies(rule, cause)))
}

/// `bench fix` if it can help, and then the remedy by hand, which starts in lower case.
pub fn or_by_hand(rules: &[String], remedy: &str) -> String {
    match suggestion(rules) {
        Some(suggestion) => format!("{suggestion} Otherwise, {remedy}."),
        None => format!("To fix this, {remedy}."),
    }
}

/// `None` where no rule applies.
pub fn suggestion(rules: &[String]) -> Option<String> {
    let names = rules.join(", ");
    (!rules.is_empty())
        .then(|| format!("Try `bench fix`, which has rules for this model: {names}."))
}
