//! Which rules of `bench fix` apply to what was found. It is suggested only if some do.

use super::suspects::refusals_caused_it;
use crate::parse::contains_any;
use crate::record::{Audit, Cause, Conditions, Precision, Verdict};
use crate::rewrite::{Change, Rule, When, rules};
use crate::target::{self, Cure, GPU, Target};

/// LiteRT.js gives this error on the CPU too.
const OPEN_SHAPE_IN_BROWSER: &str = "does not match expected ranked tensor type";

/// What went wrong in a run, as far as a rewrite could cure it.
pub struct Symptoms {
    pub target: &'static Target,
    /// The target refused nodes, and that was not a side issue of another failure.
    is_refused: bool,
    has_graph_error: bool,
    is_wrong: bool,
    may_be_fp16: bool,
    is_not_finite: bool,
    has_unfilled_ports: bool,
}

impl Symptoms {
    /// `None` where no rewrite could help.
    pub fn of(audit: &Audit, conditions: &Conditions) -> Option<Self> {
        let error = audit.error.as_deref().unwrap_or_default();
        let has_open_shape = error.contains(OPEN_SHAPE_IN_BROWSER);
        let target = if has_open_shape {
            &GPU
        } else {
            target::of(conditions.accelerator)?
        };
        let mismatch = audit.parity.as_ref();
        let mismatch = mismatch.filter(|parity| parity.output_match == Some(false));
        let has_failed = audit.verdict() == Verdict::Failed;
        Some(Self {
            target,
            is_refused: audit.causes.iter().any(|cause| cause.must_fix)
                && (!has_failed || refusals_caused_it(audit)),
            has_graph_error: has_open_shape || contains_any(error, target.graph_errors),
            // No rewrite makes a model agree with another one.
            is_wrong: audit.verdict() == Verdict::WrongOutput
                && mismatch.is_none_or(|parity| parity.reference.is_none()),
            may_be_fp16: conditions.precision != Some(Precision::Fp32)
                && mismatch.is_none_or(|parity| parity.fp32_cures != Some(false)),
            is_not_finite: mismatch.is_some_and(|parity| parity.max_abs_diff.is_none()),
            has_unfilled_ports: mismatch.is_some_and(|parity| !parity.quantized_ports.is_empty()),
        })
    }

    /// The names of the helpful rules among those that would change the model.
    pub fn rules_among(&self, find_changes: impl FnOnce() -> Vec<Change>) -> Vec<String> {
        if self.has_unfilled_ports {
            return vec![rules::float_ports::RULE.name.to_owned()];
        }
        if !self.is_refused && !self.has_graph_error && !self.is_wrong {
            return Vec::new();
        }
        let found = find_changes().into_iter().map(|change| change.rule);
        let helpful = found.filter(|rule| self.is_helped_by(rule));
        helpful.map(|rule| rule.name.to_owned()).collect()
    }

    /// Without the model, only the rules that cure a refusal in any graph can be named.
    pub fn rules_by_the_log(&self, causes: &[Cause]) -> Vec<String> {
        if !self.is_refused {
            return self.rules_among(Vec::new);
        }
        let mut cures = Vec::new();
        for known in self.target.refusals {
            let own = causes
                .iter()
                .filter(|cause| known.reason == Some(&cause.reason));
            let lines = Vec::from_iter(own.flat_map(|cause| &cause.lines));
            let fits = |cure: &&Cure| lines.iter().any(|line| contains_any(line, cure.words));
            cures.extend(known.cures.iter().filter(fits).map(|cure| cure.rule));
        }
        let in_order = Rule::matching(|rule| cures.contains(&rule));
        in_order.iter().map(|rule| rule.name.to_owned()).collect()
    }

    fn is_helped_by(&self, rule: &Rule) -> bool {
        match rule.when {
            When::Always => {
                let mut kernels = self.target.wrong_kernels.iter();
                let cures_output =
                    rule.cures_output || kernels.any(|kernel| kernel.rule == Some(rule));
                self.is_refused || self.has_graph_error || (self.is_wrong && cures_output)
            }
            When::Fp16Fails => {
                // The delegate's SOFTMAX turns a mask into NaN in fp32 too.
                let may_be_mask = *rule == rules::fp16_masks::RULE && self.is_not_finite;
                self.is_wrong && (self.may_be_fp16 || may_be_mask)
            }
            When::CpuFails | When::Faster | When::OnRequest => false,
        }
    }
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
