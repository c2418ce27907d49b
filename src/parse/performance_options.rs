//! The summary of `benchmark_model_performance_options`, in which each row is a run.

use super::message::{Message, clipped};
use super::numbers::count;
use super::{Facts, Program, RunnerStep, benchmark_model};
use crate::record::{Accelerator, Precision};

/// How the name of a row starts.
const OPTIONS: [(&str, Accelerator); 5] = [
    ("cpu w/ ", Accelerator::Cpu),
    ("gpu-", Accelerator::Gpu),
    ("nnapi(", Accelerator::Nnapi),
    ("dsp w/ hexagon", Accelerator::Hexagon),
    ("coreml", Accelerator::External),
];

/// The accelerator, the name and the rest of `gpu-fp16: count=…` or `gpu-fp16:  failed!`.
#[inline]
pub fn row<'a>(message: &Message<'a>) -> Option<(Accelerator, &'a str, &'a str)> {
    if !message.text.as_bytes().first()?.is_ascii_lowercase() {
        return None;
    }
    let (_, accelerator) = (OPTIONS.iter()).find(|(start, _)| message.after(start).is_some())?;
    let (name, rest) = message.text.split_once(": ")?;
    let rest = rest.trim_ascii_start();
    (rest.starts_with("count=") || rest == "failed!").then_some((*accelerator, name, rest))
}

pub fn read(message: &Message, facts: &mut Facts) -> Option<()> {
    let (accelerator, name, rest) = row(message)?;
    facts.program = Some(Program::TfliteBenchmarkModel);
    let stated = &mut facts.stated;
    stated.accelerator = Some(accelerator);
    stated.summary_row = Some(clipped(name));
    let threads = name.strip_prefix("cpu w/ ").and_then(count);
    stated.threads = threads.map(|(threads, _)| threads);
    stated.precision = (name == "gpu-fp16").then_some(Precision::Fp16);
    if rest == "failed!" {
        facts.errors.step = Some(RunnerStep::Unnamed);
        facts.errors.best_line = Some(message.evidence());
    } else {
        benchmark_model::read_statistics(message.evidence(), facts);
    }
    Some(())
}
