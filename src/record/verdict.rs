//! One word for how a cell went, the same in the terminal, the site and every export.

use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

use super::{Audit, FailureClass};

/// How a cell went. Ordered from best to worst.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    schemars::JsonSchema,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// The requested delegate took every node.
    Full,
    /// It ran, and nothing says how much of it the delegate took.
    Ran,
    /// It ran, and the delegate left some nodes to the CPU's kernels.
    Partial,
    /// The record shows neither output nor a failure, as a log that was cut short does.
    #[strum(serialize = "no result")]
    NoResult,
    #[strum(serialize = "wrong output")]
    WrongOutput,
    /// It was asked for on an accelerator and ran on the CPU.
    #[strum(serialize = "fell back")]
    FellBack,
    Failed,
}

impl Verdict {
    /// Every verdict, from best to worst.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The verdict that follows from the fields of a published run.
    pub fn from_fields(
        runs: bool,
        failure_class: Option<&str>,
        output_match: Option<bool>,
        full_delegation: Option<bool>,
    ) -> Self {
        match failure_class.and_then(FailureClass::from_name) {
            Some(FailureClass::SilentCpuFallback) => return Self::FellBack,
            Some(FailureClass::DegenerateOutput) => return Self::WrongOutput,
            _ => {}
        }
        if output_match == Some(false) && (runs || failure_class.is_none()) {
            return Self::WrongOutput;
        }
        if failure_class.is_some() {
            return Self::Failed;
        }
        if !runs {
            return Self::NoResult;
        }
        match full_delegation {
            Some(true) => Self::Full,
            Some(false) => Self::Partial,
            None => Self::Ran,
        }
    }

    /// The verdict in words: `wrong output`.
    pub fn label(self) -> &'static str {
        self.into()
    }

    /// It failed, fell back or gave wrong output.
    pub fn is_failure(self) -> bool {
        self >= Self::WrongOutput
    }

    /// It ran where it was asked to, and no check found its output wrong.
    pub fn works(self) -> bool {
        self <= Self::Partial
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self.label())
    }
}

impl Audit {
    /// The audit in one word.
    pub fn verdict(&self) -> Verdict {
        Verdict::from_fields(
            self.runs,
            self.failure_class.as_deref(),
            self.output_check().output_match(),
            self.full_delegation,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Generation;

    #[test]
    fn the_worst_fact_decides() {
        use Verdict::*;
        for (runs, class, matches, full, verdict) in [
            (true, None, Some(true), Some(true), Full),
            (true, None, None, Some(false), Partial),
            (true, None, None, None, Ran),
            (false, None, None, Some(true), NoResult),
            (true, None, Some(false), Some(true), WrongOutput),
            (true, Some("miscompute"), Some(false), None, WrongOutput),
            (false, Some("degenerate_output"), None, None, WrongOutput),
            (true, Some("silent_cpu_fallback"), None, None, FellBack),
            (false, Some("run_error"), None, Some(true), Failed),
            (false, Some("timeout"), Some(false), None, Failed),
            (true, Some("a_later_class"), None, Some(true), Failed),
        ] {
            assert_eq!(Verdict::from_fields(runs, class, matches, full), verdict);
        }
    }

    #[test]
    fn a_bad_answer_is_wrong_output() {
        let audit = Audit {
            runs: true,
            full_delegation: Some(true),
            generation: Some(Generation {
                problem: Some("the reply is empty".into()),
                ..Generation::default()
            }),
            ..Audit::default()
        };
        assert_eq!(audit.verdict(), Verdict::WrongOutput);
        assert!(audit.is_failure() && audit.verdict().is_failure());
    }
}
