//! The metrics file of `litert_lm_advanced_main`, decoded to protobuf's text format.

use super::lm_report::{Iteration, summarise};
use super::message::Message;
use super::numbers::number;
use super::{Facts, Program};
use crate::record::Metric;
use crate::record::display::tidy;

#[derive(Default)]
pub struct Reader {
    done: Vec<Iteration>,
    open: Option<Iteration>,
    /// The nested message being read.
    within: Option<String>,
    key: String,
}

impl Reader {
    pub fn read(&mut self, message: &Message, facts: &mut Facts) -> Option<()> {
        let text = message.text;
        if text == "metrics {" {
            self.open = Some(Iteration::new());
            self.within = None;
            return None;
        }
        let iteration = self.open.as_mut()?;
        if let Some(name) = text.strip_suffix(" {") {
            self.within = Some(name.to_owned());
            return None;
        }
        if text == "}" {
            if self.within.take().is_none() {
                self.done.extend(self.open.take());
            }
            return None;
        }
        let (field, value) = text.split_once(": ")?;
        if field == "key" {
            value.trim_matches('"').clone_into(&mut self.key);
            return None;
        }
        let value = number(value)?.0;
        let (metric, value) = match (self.within.as_deref(), field) {
            (Some("init_phase_durations_us"), "value") if self.key == "Init Total" => {
                (Metric::InitReportedMs, tidy(value / 1e3))
            }
            (Some("prefill_turns"), "num_tokens") => (Metric::PrefillTokens, value),
            (Some("prefill_turns"), "tokens_per_second") => (Metric::PrefillTokensPerS, value),
            (Some("decode_turns"), "num_tokens") => (Metric::DecodeTokens, value),
            (Some("decode_turns"), "tokens_per_second") => (Metric::DecodeTokensPerS, value),
            (None, "time_to_first_token_seconds") if value < 1e9 => {
                (Metric::TtftMs, tidy(value * 1e3))
            }
            (None, "peak_mem_mb") if value > 0.0 => (Metric::PeakMemMb, value),
            _ => return None,
        };
        // The first turn is the prompt.
        iteration.entry(metric).or_insert_with(|| {
            facts.cite(message.evidence());
            value
        });
        facts.program = Some(Program::LitertLmAdvancedMain);
        Some(())
    }

    pub fn finish(self, facts: &mut Facts) {
        summarise(&self.done, facts);
    }
}
