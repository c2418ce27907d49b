//! The results block of LiteRT's `benchmark_model`, and the Python command `litert-benchmark`.

use super::lm_report::accelerator_named;
use super::message::{Message, clipped};
use super::numbers::{count, count_after, number, quantity};
use super::{Facts, Program};
use crate::record::Metric;

const FIGURES: [(&str, Metric, &str); 10] = [
    ("Model initialization", Metric::InitReportedMs, "ms"),
    ("Warmup (first)", Metric::FirstInferenceMs, "ms"),
    ("Warmup (avg)", Metric::WarmupAvgMs, "ms"),
    ("Inference (avg)", Metric::LatencyAvgMs, "ms"),
    ("Inference (min)", Metric::LatencyMinMs, "ms"),
    ("Inference (max)", Metric::LatencyMaxMs, "ms"),
    ("Inference (median)", Metric::LatencyP50Ms, "ms"),
    ("Inference (p95)", Metric::LatencyP95Ms, "ms"),
    ("Overall footprint", Metric::MemDeltaMb, "MB"),
    ("Peak memory", Metric::PeakMemMb, "MB"),
];

pub fn read(message: &Message, facts: &mut Facts) -> Option<()> {
    if facts.program == Some(Program::LitertBenchmarkCommand)
        && read_command(message, facts).is_some()
    {
        return Some(());
    }
    if let Some((value, metric, unit)) = FIGURES
        .iter()
        .find_map(|(label, metric, unit)| Some((message.field(label)?, *metric, unit)))
    {
        // Two decimals round a fast model's time to zero, which is no time.
        let figure = quantity(value, unit).filter(|figure| *figure > 0.0);
        if let Some(figure) = figure {
            facts.set_figure(metric, figure, message.evidence());
        }
        if metric == Metric::LatencyAvgMs
            && let Some(runs) = count_after(value, "(")
        {
            facts.set_figure(Metric::Inferences, runs.into(), message.evidence());
            facts.produced_output = Some(runs > 0);
        }
        // Only the Python command prints a median here.
        if metric == Metric::LatencyP50Ms {
            facts.program = Some(Program::LitertBenchmarkCommand);
        }
    } else if let Some(spread) = message.field("Inference (std)") {
        facts.set_figure(Metric::LatencyStdMs, number(spread)?.0, message.evidence());
    } else if let Some(name) = message.field("Signature name") {
        facts.stated.signature = Some(clipped(name));
    } else if let Some(path) = message.field("Loading model from") {
        facts.stated.model_path = Some(clipped(path));
        return None;
    } else {
        return None;
    }
    if facts.program != Some(Program::LitertBenchmarkCommand) {
        facts.program = Some(Program::LitertBenchmarkModel);
    }
    Some(())
}

fn read_command(message: &Message, facts: &mut Facts) -> Option<()> {
    let text = message.text;
    if let Some(path) = message.field("Model") {
        facts.stated.model_path = Some(clipped(path));
    } else if let Some(names) = message.field("Accelerators") {
        facts.stated.accelerator = accelerator_named(names);
    } else if let Some(threads) = message.field("Num threads") {
        facts.stated.threads = Some(count(threads)?.0);
    } else if let Some(name) = message.field("Using signature") {
        facts.stated.signature = Some(clipped(name));
    } else if let Some(answer) = message.field("Fully accelerated") {
        facts.all_delegated = Some((answer == "True", message.evidence()));
    } else if text.starts_with("Model loaded (") {
        facts.loaded = Some(true);
    } else if text.starts_with("Running ") && text.ends_with(" iterations...") {
        facts.began_running = true;
    } else {
        return None;
    }
    Some(())
}
