//! The Python command `litert-lm benchmark`.

use super::lm_report::accelerator_named;
use super::message::{Message, clipped};
use super::numbers::{count, milliseconds, quantity};
use super::{Facts, Program};
use crate::record::{CacheState, Metric};

/// `Max number of tokens` is not read: it is printed whatever the model's limit. Nor are the
/// token counts taken as figures: they are what was asked for, not what was produced.
pub fn read(message: &Message, facts: &mut Facts) -> Option<()> {
    let text = message.text;
    let ours = facts.program == Some(Program::LitertLmCommand);
    let counted = |label| Some(count(message.field(label)?)?.0);
    if let Some(model) = message.field("Benchmarking model") {
        let path = model
            .strip_suffix(')')
            .and_then(|model| model.split_once(" ("));
        facts.stated.model_path = Some(clipped(path.map_or(model, |(_, path)| path)));
    } else if let Some(backend) = message.field("Backend").filter(|name| name.len() == 3) {
        facts.stated.accelerator = Some(accelerator_named(backend)?);
    } else if let Some(tokens) = counted("Number of tokens in prefill") {
        facts.stated.prefill_tokens = Some(tokens);
    } else if let Some(tokens) = counted("Number of tokens in decode") {
        facts.stated.decode_tokens = Some(tokens);
    } else if ours && let Some(threads) = counted("CPU thread count") {
        facts.stated.threads = Some(threads);
    } else if ours && message.field("Cache") == Some("no") {
        facts.stated.cache = Some(CacheState::Disabled);
    } else if text == "Running warmup.."
        || (text.starts_with("Running iteration ") && text.ends_with(".."))
    {
        facts.began_running = true;
    } else if let Some((metric, value)) = figure(message) {
        facts.set_figure(metric, value, message.evidence());
    } else if ours && let Some(time) = message.field("Time to first token") {
        facts.set_figure(Metric::TtftMs, milliseconds(time)?, message.evidence());
    } else if !(text.starts_with("File \"") && text.contains("litert_lm_cli")
        || text.starts_with("Could not find ") && text.contains(".litert-lm"))
    {
        return None;
    }
    facts.program = Some(Program::LitertLmCommand);
    // The search for a missing model is an error too, which the next reader notes.
    (!text.starts_with("Could not find ")).then_some(())
}

fn figure(message: &Message) -> Option<(Metric, f64)> {
    let rate = |label, metric| Some((metric, quantity(message.field(label)?, "tokens/s")?));
    let time = |label, metric| Some((metric, milliseconds(message.field(label)?)?));
    rate("Prefill speed", Metric::PrefillTokensPerS)
        .or_else(|| rate("Decode speed", Metric::DecodeTokensPerS))
        .or_else(|| time("Init time", Metric::InitReportedMs))
}
