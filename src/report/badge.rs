//! A result's verdict as the pages show it, together with what the suite expected of it.

use std::collections::BTreeMap;

use crate::record::Verdict;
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
    ExpectedFailure,
    OverBudget,
}

impl From<Verdict> for Badge {
    fn from(verdict: Verdict) -> Self {
        let remark = None;
        Self { verdict, remark }
    }
}

impl CellResult {
    pub(super) fn badge(&self) -> Badge {
        let remark = if !self.broken_budgets().is_empty() {
            Some(Remark::OverBudget)
        } else if self.expected_failure().is_some() {
            Some(Remark::ExpectedFailure)
        } else {
            let is_usual = self.audit.is_usual_on_cpu(self.conditions.accelerator);
            is_usual.then_some(Remark::UsualOnCpu)
        };
        let verdict = self.verdict();
        Badge { verdict, remark }
    }
}

impl Badge {
    /// The CSS class that gives its colour and symbol.
    pub fn class(self) -> String {
        match self.remark {
            Some(Remark::OverBudget) => "worse".into(),
            Some(Remark::ExpectedFailure) => "neutral".into(),
            Some(Remark::UsualOnCpu) => "ran".into(),
            None => self.verdict.label().replace(' ', "-"),
        }
    }

    /// The overview's verdict filters that select it, in words.
    pub fn filters(self) -> impl Iterator<Item = &'static str> {
        let works = self.verdict.works().then_some("works");
        let over_budget = (self.remark == Some(Remark::OverBudget)).then_some("over budget");
        let label = self.verdict.label();
        works.into_iter().chain([label]).chain(over_budget)
    }

    pub fn meaning(self) -> &'static str {
        match (self.remark, self.verdict) {
            (Some(Remark::OverBudget), _) => "it breaks a limit that was set for it",
            (Some(Remark::ExpectedFailure), _) => "the suite expects this failure",
            (Some(Remark::UsualOnCpu), _) => {
                "some ops are outside XNNPACK, which is normal on a CPU"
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
            Some(Remark::ExpectedFailure) => ", as expected",
            Some(Remark::UsualOnCpu) => ", as usual",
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
