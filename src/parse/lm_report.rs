//! The `BenchmarkInfo` blocks of `litert_lm_main` and `litert_lm_advanced_main`.

use crate::record::display::tidy;
use std::collections::BTreeMap;

use super::message::{Message, clipped};
use super::numbers::{count, count_after, milliseconds, quantity};
use super::{Facts, Program};
use crate::record::{Accelerator, Estimate, Metric, Runtime};

pub type Iteration = BTreeMap<Metric, f64>;

/// A turn's count of tokens, and its rate.
pub const PREFILL: (Metric, Metric) = (Metric::PrefillTokens, Metric::PrefillTokensPerS);
pub const DECODE: (Metric, Metric) = (Metric::DecodeTokens, Metric::DecodeTokensPerS);

#[derive(Default)]
pub struct Reader {
    iterations: Vec<Iteration>,
    /// Opened by a heading; filled lazily, since the block may turn out to be the next process's.
    fresh: bool,
    aggregated: Option<Iteration>,
    /// Later turns follow the reply; only the first is the prompt.
    in_later_turn: bool,
}

impl Reader {
    pub fn read(&mut self, message: &Message, facts: &mut Facts) -> Option<()> {
        let text = message.text;
        if text.starts_with("BenchmarkInfo:") {
            self.fresh = true;
            self.in_later_turn = false;
            facts.program.get_or_insert(Program::LitertLmMain);
        } else if text.starts_with("Aggregated BenchmarkInfo") {
            self.aggregated = Some(Iteration::new());
            facts.program = Some(Program::LitertLmAdvancedMain);
        } else if let Some(init) = init_ms(message) {
            self.set(Metric::InitReportedMs, init, message, facts);
        } else if let Some(time) = message.field("Time to first token") {
            self.set(Metric::TtftMs, milliseconds(time)?, message, facts);
        } else if let Some(turn) = text.strip_prefix("Prefill Turn ") {
            self.turn(turn, PREFILL, message, facts)?;
        } else if let Some(turn) = text.strip_prefix("Decode Turn ") {
            self.turn(turn, DECODE, message, facts)?;
        } else if let Some(rate) = message.field("Prefill Speed") {
            self.rate(Metric::PrefillTokensPerS, rate, message, facts)?;
        } else if let Some(rate) = message.field("Decode Speed") {
            self.rate(Metric::DecodeTokensPerS, rate, message, facts)?;
        } else if let Some(peak) = message.field("Peak system ram usage") {
            let peak = quantity(peak, "MB").filter(|peak| *peak > 0.0)?;
            let before = facts.figures.get(&Metric::PeakMemMb).copied();
            let peak = peak.max(before.unwrap_or(0.0));
            facts.set_figure(Metric::PeakMemMb, peak, message.evidence());
        } else if let Some(backend) = message.field("Choose backend") {
            facts.stated.accelerator = accelerator_named(backend);
        } else if let Some(path) =
            (message.field("Model path")).or(message.field("model_assets: model_path"))
        {
            facts.stated.model_path = Some(clipped(path));
        } else if text == "Creating engine" {
            facts.began_engine = true;
        } else if matches!(text, "Creating conversation" | "Creating session")
            || text.starts_with("input_prompt:")
        {
            facts.loaded = Some(true);
        } else {
            return None;
        }
        facts.runtime = Some(Runtime::LitertLm);
        Some(())
    }

    pub fn has_figures(&self) -> bool {
        !self.iterations.is_empty()
    }

    /// Every iteration repeats the one start-up, so another value means another process.
    #[inline]
    pub fn is_other_init(&self, message: &Message) -> bool {
        let known = (self.iterations.first()).and_then(|first| first.get(&Metric::InitReportedMs));
        known.is_some_and(|known| {
            self.aggregated.is_none() && init_ms(message).is_some_and(|init| init != *known)
        })
    }

    pub fn finish(self, facts: &mut Facts) {
        summarise(&self.iterations, facts);
        for (metric, value) in self.aggregated.unwrap_or_default() {
            if facts.figures.get(&metric) != Some(&0.0) {
                facts.figures.insert(metric, value);
            }
        }
    }

    fn turn(
        &mut self,
        turn: &str,
        (tokens, rate): (Metric, Metric),
        message: &Message,
        facts: &mut Facts,
    ) -> Option<()> {
        self.in_later_turn = count(turn)?.0 > 1;
        if !self.in_later_turn
            && let Some((head, duration)) = turn.split_once(" tokens in ")
        {
            let processed = f64::from(count_after(head, "Processed ")?);
            self.set(tokens, processed, message, facts);
            // The printed rate replaces this one, unless the excerpt ends here.
            let duration = milliseconds(duration).filter(|ms| *ms > 1e-6)?;
            self.current()
                .insert(rate, tidy(processed * 1e3 / duration));
        }
        Some(())
    }

    fn rate(
        &mut self,
        metric: Metric,
        rate: &str,
        message: &Message,
        facts: &mut Facts,
    ) -> Option<()> {
        if !self.in_later_turn {
            self.set(metric, quantity(rate, "tok")?, message, facts);
        }
        Some(())
    }

    fn set(&mut self, metric: Metric, value: f64, message: &Message, facts: &mut Facts) {
        self.current().insert(metric, value);
        facts.cite(message.evidence());
    }

    fn current(&mut self) -> &mut Iteration {
        if let Some(aggregated) = &mut self.aggregated {
            return aggregated;
        }
        if std::mem::take(&mut self.fresh) || self.iterations.is_empty() {
            self.iterations.push(Iteration::new());
        }
        let last = self.iterations.len() - 1;
        &mut self.iterations[last]
    }
}

fn init_ms(message: &Message) -> Option<f64> {
    let time = (message.field("- Init Total")).or(message.field("Total init time"))?;
    milliseconds(time)
}

/// Medians over the iterations, but the highest peak, and zero if any iteration's rate was.
pub fn summarise(iterations: &[Iteration], facts: &mut Facts) {
    let mut values: BTreeMap<Metric, Vec<f64>> = BTreeMap::new();
    for (metric, value) in iterations.iter().flatten() {
        values.entry(*metric).or_default().push(*value);
    }
    for (metric, values) in values {
        let value = match metric {
            Metric::PeakMemMb => values.iter().copied().reduce(f64::max),
            Metric::PrefillTokensPerS | Metric::DecodeTokensPerS if values.contains(&0.0) => {
                Some(0.0)
            }
            _ => Estimate::of(&values).map(|estimate| estimate.median),
        };
        facts.figures.extend(value.map(|value| (metric, value)));
    }
}

/// `gpu`, `GPU_ARTISAN`, `NPU | CPU`: the first name decides, since the CPU is the fall-back.
pub fn accelerator_named(text: &str) -> Option<Accelerator> {
    let text = text.to_ascii_lowercase();
    let named = [Accelerator::Npu, Accelerator::Gpu, Accelerator::Cpu];
    named
        .into_iter()
        .find(|accelerator| text.contains(accelerator.name()))
}
