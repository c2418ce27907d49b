//! A result's verdict as the pages show it, together with what the suite expected of it.

use std::collections::BTreeMap;

use crate::record::{OutputCheck, Verdict};
use crate::result::CellResult;

/// A verdict, and whatever changes how a reader should take it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Badge {
    verdict: Verdict,
    remark: Option<Remark>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Remark {
    UsualOnCpu,
    Unsettled,
    ExpectedFailure,
    OverBudget,
    UnlikeBase,
}

impl CellResult {
    pub(super) fn badge(&self) -> Badge {
        let mut badge = Badge::of(self.verdict(), self.audit.output_check());
        if self.is_unlike_base() {
            badge.remark = Some(Remark::UnlikeBase);
        } else if !self.broken_budgets().is_empty() {
            badge.remark = Some(Remark::OverBudget);
        } else if self.expected_failure().is_some() {
            badge.remark = Some(Remark::ExpectedFailure);
        } else if self.audit.is_usual_on_cpu(self.conditions.accelerator) {
            badge.remark.get_or_insert(Remark::UsualOnCpu);
        }
        badge
    }
}

impl Badge {
    pub fn of(verdict: Verdict, check: OutputCheck) -> Self {
        let is_unsettled = verdict.works() && check == OutputCheck::Unsettled;
        Self {
            verdict,
            remark: is_unsettled.then_some(Remark::Unsettled),
        }
    }

    /// Whether it says that the output is wrong or unsettled.
    pub fn states_output_check(self) -> bool {
        self.verdict == Verdict::WrongOutput || self.remark == Some(Remark::Unsettled)
    }

    /// The CSS class that gives its colour and symbol.
    pub fn class(self) -> String {
        match self.remark {
            Some(Remark::OverBudget | Remark::UnlikeBase) => "worse".into(),
            Some(Remark::ExpectedFailure) => "neutral".into(),
            Some(Remark::UsualOnCpu) => "ran".into(),
            Some(Remark::Unsettled) => "unsettled".into(),
            None => self.verdict.label().replace(' ', "-"),
        }
    }

    /// The overview's verdict filters that select it, in words.
    pub fn filters(self) -> impl Iterator<Item = &'static str> {
        let works = self.verdict.works().then_some("works");
        let remark = match self.remark {
            Some(Remark::OverBudget) => Some("over budget"),
            Some(Remark::Unsettled) => Some("unsettled"),
            _ => None,
        };
        works
            .into_iter()
            .chain([self.verdict.label()])
            .chain(remark)
    }

    pub fn meaning(self) -> &'static str {
        match (self.remark, self.verdict) {
            (Some(Remark::OverBudget), _) => "it breaks a limit that was set for it",
            (Some(Remark::UnlikeBase), _) => "its outputs are too far from those of its base",
            (Some(Remark::ExpectedFailure), _) => "the suite expects this failure",
            (Some(Remark::UsualOnCpu), _) => {
                "some ops are outside XNNPACK, which is normal on a CPU"
            }
            (Some(Remark::Unsettled), _) => {
                "the check could not decide whether its output is right"
            }
            (None, Verdict::Full) => "the delegate took every node",
            (None, Verdict::Ran) => "it works, and its placement is not recorded",
            (None, Verdict::Partial) => "some nodes were left on the CPU",
            (None, Verdict::NoResult) => "the record shows neither output nor a failure",
            (None, Verdict::WrongOutput) => "it ran, but its output cannot be used",
            (None, Verdict::FellBack) => "it ran on the CPU instead",
            (None, Verdict::Failed) => "it gave no output",
        }
    }
}

impl std::fmt::Display for Badge {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let remark = match self.remark {
            Some(Remark::OverBudget) => ", over budget",
            Some(Remark::UnlikeBase) => ", unlike its base",
            Some(Remark::ExpectedFailure) => ", as expected",
            Some(Remark::UsualOnCpu) => ", as usual",
            Some(Remark::Unsettled) => ", unsettled",
            None => "",
        };
        write!(formatter, "{}{remark}", self.verdict)
    }
}

/// How many results have each badge, best first.
pub fn tally(results: &[&CellResult]) -> Vec<(Badge, usize)> {
    let mut counts = BTreeMap::new();
    for result in results {
        *counts.entry(result.badge()).or_default() += 1;
    }
    counts.into_iter().collect()
}
