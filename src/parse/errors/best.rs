//! The error line that says most, among those seen so far.

use super::phrase::Detail;
use crate::parse::message::Message;
use crate::record::Evidence;

#[derive(Default)]
pub struct BestLine(Option<(Detail, Evidence)>);

impl BestLine {
    /// Of two lines that say as much the first is kept, since effects follow their causes. A
    /// wrapped error is offered again as it grows, and then replaces its own parts.
    pub fn offer(&mut self, detail: Detail, line: &Message) {
        let is_better = self.0.as_ref().is_none_or(|(best, earlier)| {
            let is_a_part = earlier.line.is_some_and(|number| number >= line.number);
            detail > *best || (detail == *best && is_a_part)
        });
        if is_better {
            self.0 = Some((detail, line.evidence()));
        }
    }

    /// For a line that has no rank, and is better only than nothing.
    pub fn offer_as_last_resort(&mut self, line: &Message) {
        (self.0).get_or_insert_with(|| (Detail::Harmless, line.evidence()));
    }

    pub fn says_at_least(&self, detail: Detail) -> bool {
        self.0.as_ref().is_some_and(|(best, _)| *best >= detail)
    }

    pub fn line(&self) -> Option<Evidence> {
        self.0.as_ref().map(|(_, line)| line.clone())
    }
}
