//! What the output check says of a result.

use super::CellResult;
use crate::record::OutputCheck;
use crate::record::display::capitalized;

impl CellResult {
    /// The answer of the output check. `None` if the cell failed before anything was checked.
    pub fn output_check(&self) -> Option<OutputCheck> {
        let answer = self.audit.output_check();
        (self.verdict().works() || answer != OutputCheck::Unchecked).then_some(answer)
    }

    pub fn is_unsettled(&self) -> bool {
        self.audit.output_check() == OutputCheck::Unsettled
    }

    /// `The output is unsettled.`, and then the reason if the record gives one.
    pub fn output_check_in_words(&self) -> Option<String> {
        let mut words = match self.output_check()? {
            OutputCheck::Unchecked => "The output was not checked.".to_owned(),
            answer => format!("The output is {}.", answer.name()),
        };
        if let Some(reason) = &self.audit.output_check_reason {
            words += &format!(" {}", capitalized(reason));
        }
        Some(words)
    }

    /// The reason for a wrong output, unless the advice gives it already.
    pub fn reason_beside_advice(&self) -> Option<&str> {
        let audit = &self.audit;
        let reason = audit.output_check_reason.as_deref()?;
        let is_in_advice = audit.advice.iter().any(|advice| advice.contains(reason));
        (audit.output_check() == OutputCheck::Wrong && !is_in_advice).then_some(reason)
    }

    /// Whether its outputs are so far from those of its base that they fail the gate.
    pub fn is_unlike_base(&self) -> bool {
        let mut agreement = self.audit.quality.iter().flat_map(|it| &it.base);
        agreement.any(|it| it.breach.is_some())
    }
}
