//! The binary protobuf files in which Google's programs repeat their results, to full precision.

use crate::record::display::tidy;
use std::collections::BTreeMap;

use prost::Message;

use super::lm_report::{DECODE, Iteration, PREFILL, summarise};
use super::{Facts, Program, evidence};
use crate::record::{Metric, Runtime};

#[derive(Clone, PartialEq, Message)]
struct MetricsList {
    #[prost(message, repeated, tag = "1")]
    iterations: Vec<Metrics>,
}

#[derive(Clone, PartialEq, Message)]
struct Metrics {
    #[prost(btree_map = "string, int64", tag = "2")]
    init_us: BTreeMap<String, i64>,
    #[prost(message, repeated, tag = "4")]
    prefill: Vec<TurnMetrics>,
    #[prost(message, repeated, tag = "5")]
    decode: Vec<TurnMetrics>,
    #[prost(double, tag = "7")]
    first_token_s: f64,
    #[prost(float, tag = "8")]
    peak_mb: f32,
}

#[derive(Clone, PartialEq, Message)]
struct TurnMetrics {
    #[prost(int64, tag = "2")]
    tokens: i64,
    #[prost(double, tag = "3")]
    tokens_per_s: f64,
}

#[derive(Clone, PartialEq, Message)]
struct BenchmarkResult {
    #[prost(message, tag = "2")]
    latency: Option<Latency>,
    #[prost(message, tag = "3")]
    memory: Option<Memory>,
    #[prost(message, tag = "4")]
    counts: Option<RunCounts>,
}

/// In milliseconds.
#[derive(Clone, PartialEq, Message)]
struct Latency {
    #[prost(float, tag = "1")]
    average: f32,
    #[prost(float, tag = "2")]
    min: f32,
    #[prost(float, tag = "3")]
    max: f32,
    #[prost(float, tag = "4")]
    deviation: f32,
    #[prost(float, tag = "5")]
    median: f32,
    #[prost(float, tag = "7")]
    p95: f32,
    #[prost(float, tag = "8")]
    init: f32,
    #[prost(float, tag = "9")]
    first: f32,
    #[prost(float, tag = "10")]
    warm_up: f32,
}

#[derive(Clone, PartialEq, Message)]
struct Memory {
    #[prost(int64, tag = "2")]
    overall_kb: i64,
    #[prost(float, tag = "3")]
    peak_mb: f32,
}

#[derive(Clone, PartialEq, Message)]
struct RunCounts {
    #[prost(int32, tag = "2")]
    runs: i32,
}

/// The figures in either program's file. `None` if it is neither's, or holds no timing.
pub fn read_result_file(bytes: &[u8]) -> Option<Facts> {
    let mut facts = of_benchmark_model(bytes).or_else(|| of_litert_lm(bytes))?;
    facts.loaded = Some(true);
    facts.produced_output = Some(true);
    let cite = |(metric, value): (&Metric, &f64)| {
        let text = format!("result file: {} {value} {}", metric.label(), metric.unit());
        evidence(text.trim_end().into(), None)
    };
    facts.figure_lines = facts.figures.iter().map(cite).collect();
    Some(facts)
}

fn of_litert_lm(bytes: &[u8]) -> Option<Facts> {
    let iteration = |metrics: &Metrics| {
        let init = (metrics.init_us.get("Init Total")).map_or(0.0, |us| *us as f64 / 1e3);
        let mut figures = positive([
            (Metric::InitReportedMs, tidy(init)),
            (Metric::TtftMs, tidy(metrics.first_token_s * 1e3)),
            (Metric::PeakMemMb, widened(metrics.peak_mb)),
        ]);
        for (turns, (tokens, rate)) in [(&metrics.prefill, PREFILL), (&metrics.decode, DECODE)] {
            if let Some(turn) = turns.first() {
                figures.extend([(tokens, turn.tokens as f64), (rate, turn.tokens_per_s)]);
            }
        }
        figures
    };
    let list = MetricsList::decode(bytes).ok()?;
    let mut facts = Facts {
        program: Some(Program::LitertLmAdvancedMain),
        runtime: Some(Runtime::LitertLm),
        ..Facts::default()
    };
    let iterations = Vec::from_iter(list.iterations.iter().map(iteration));
    summarise(&iterations, &mut facts);
    facts.has_timings().then_some(facts)
}

fn of_benchmark_model(bytes: &[u8]) -> Option<Facts> {
    let result = BenchmarkResult::decode(bytes).ok()?;
    let latency = result.latency?;
    let memory = result.memory.unwrap_or_default();
    let runs = result.counts.unwrap_or_default().runs;
    let figures = positive([
        (Metric::LatencyAvgMs, widened(latency.average)),
        (Metric::LatencyMinMs, widened(latency.min)),
        (Metric::LatencyMaxMs, widened(latency.max)),
        (Metric::LatencyStdMs, widened(latency.deviation)),
        (Metric::LatencyP50Ms, widened(latency.median)),
        (Metric::LatencyP95Ms, widened(latency.p95)),
        (Metric::InitReportedMs, widened(latency.init)),
        (Metric::FirstInferenceMs, widened(latency.first)),
        (Metric::WarmupAvgMs, widened(latency.warm_up)),
        (Metric::MemDeltaMb, memory.overall_kb as f64 / 1024.0),
        (Metric::PeakMemMb, widened(memory.peak_mb)),
        (Metric::Inferences, runs.into()),
    ]);
    let facts = Facts {
        runtime: Some(Runtime::Litert),
        figures,
        ..Facts::default()
    };
    facts.has_timings().then_some(facts)
}

/// Protobuf reads a missing field as zero, and the programs write -1 for "not measured".
fn positive<const N: usize>(figures: [(Metric, f64); N]) -> Iteration {
    let is_measured = |(_, value): &(Metric, f64)| value.is_finite() && *value > 0.0;
    figures.into_iter().filter(is_measured).collect()
}

/// By way of its shortest decimal form, so that 1.1 does not become 1.100000023.
fn widened(value: f32) -> f64 {
    value.to_string().parse().unwrap_or(f64::NAN)
}
