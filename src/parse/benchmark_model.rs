//! The classic `benchmark_model`, whose parameter and statistics lines LiteRT's shares.

use super::message::{Message, clipped};
use super::numbers::{count, number, number_after};
use super::{Facts, Program};
use crate::record::display::tidy;
use crate::record::{Accelerator, Evidence, Metric};

#[derive(Default)]
pub struct Reader {
    /// The latest `count=` line. The warm-up prints one too.
    statistics: Option<Evidence>,
    statistics_seen: u32,
    /// The classic program lists every delegate that was asked for before it loads the model.
    listed_parameters: bool,
}

impl Reader {
    pub fn read(&mut self, message: &Message, facts: &mut Facts) -> Option<()> {
        let text = message.text;
        if text.starts_with("count=") {
            self.statistics = Some(message.evidence());
            self.statistics_seen = self.statistics_seen.saturating_add(1);
        } else if text.starts_with("Inference timings in us:")
            || text.starts_with("Average inference timings in us:")
        {
            for (label, metric) in [
                ("Init:", Metric::InitReportedMs),
                ("First inference:", Metric::FirstInferenceMs),
                ("Warmup (avg):", Metric::WarmupAvgMs),
                ("Warmup:", Metric::WarmupAvgMs),
                ("Inference (avg):", Metric::LatencyAvgMs),
                ("Inference:", Metric::LatencyAvgMs),
                ("no stats:", Metric::LatencyAvgMs),
            ] {
                if let Some(us) = number_after(text, label).filter(|us| *us > 0.0) {
                    facts.set_figure(metric, tidy(us / 1e3), message.evidence());
                }
            }
        } else if text.starts_with("Memory footprint delta")
            || text.starts_with("Peak memory footprint (MB): init")
        {
            let delta = number_after(text, "overall=")?;
            facts.set_figure(Metric::MemDeltaMb, delta, message.evidence());
        } else if let Some(peak) =
            message.field("Overall peak memory footprint (MB) via periodic monitoring")
        {
            let peak = Some(number(peak)?.0).filter(|peak| *peak > 0.0)?;
            facts.set_figure(Metric::PeakMemMb, peak, message.evidence());
        } else if text.starts_with("Initialized session in ") {
            facts.loaded = Some(true);
        } else if text.starts_with("Running benchmark for at least ") {
            facts.began_running = true;
        } else if let Some(version) = message.field("Tensorflow Version") {
            facts.stated.runtime_version = Some(clipped(version));
        } else if let Some(path) = text.strip_prefix("Loaded model ") {
            facts.stated.model_path = Some(clipped(path));
            if !self.listed_parameters {
                return None;
            }
            facts.stated.accelerator.get_or_insert(Accelerator::Cpu);
        } else if text != "STARTING!" {
            self.parameter(text, facts)?;
        }
        facts.program.get_or_insert(Program::TfliteBenchmarkModel);
        Some(())
    }

    /// `Label: [value]`
    fn parameter(&mut self, text: &str, facts: &mut Facts) -> Option<()> {
        let (label, value) = text.strip_suffix(']')?.split_once(": [")?;
        let stated = &mut facts.stated;
        let asked = match label.trim_ascii_end() {
            "Graph" => {
                stated.model_path = Some(clipped(value));
                self.listed_parameters = true;
                None
            }
            "Num threads" => {
                stated.threads = count(value).map(|(threads, _)| threads);
                None
            }
            "Signature to run" => {
                stated.signature = (!value.is_empty()).then(|| clipped(value));
                None
            }
            "Use gpu" | "Use GPU" => Some(Accelerator::Gpu),
            "Use npu" | "Use NPU" => Some(Accelerator::Npu),
            "Use NNAPI" | "Use nnapi" => Some(Accelerator::Nnapi),
            "Use Hexagon" => Some(Accelerator::Hexagon),
            "External delegate path" | "Delegate settings file path" | "Use CoreML" => {
                Some(Accelerator::External)
            }
            _ => return None,
        };
        if asked.is_some() && !matches!(value, "" | "0" | "false") {
            stated.accelerator = asked;
        }
        Some(())
    }

    /// Takes the statistics line of the timed runs, and never the warm-up's.
    pub fn finish(self, facts: &mut Facts) {
        let Some(line) = self.statistics else { return };
        let Some(average) = average_of(&line.text) else {
            return;
        };
        let summary = facts.figures.get(&Metric::LatencyAvgMs);
        if !summary.is_some_and(|summary| (summary - average).abs() <= 0.0051 + average * 1e-4) {
            if self.statistics_seen != 2 {
                return;
            }
            // The summary is missing, or was cut off within its last number.
            facts.figures.remove(&Metric::LatencyAvgMs);
        }
        read_statistics(line, facts);
    }
}

/// Adds the figures of a `count=… avg=…` line that are not known yet.
pub fn read_statistics(line: Evidence, facts: &mut Facts) {
    let text = &line.text;
    let Some(average) = average_of(text) else {
        return;
    };
    let only = only_time(text);
    for (metric, value) in [
        (Metric::Inferences, number_after(text, "count=")),
        (Metric::LatencyAvgMs, Some(average)),
        (Metric::LatencyMinMs, ms_after(text, " min=").or(only)),
        (Metric::LatencyMaxMs, ms_after(text, " max=").or(only)),
        (Metric::LatencyStdMs, ms_after(text, " std=")),
        (Metric::LatencyP50Ms, ms_after(text, " median=")),
        (Metric::LatencyP95Ms, ms_after(text, " p95=")),
    ] {
        if let Some(value) = value {
            facts.figures.entry(metric).or_insert(value);
        }
    }
    facts.cite(line);
}

fn average_of(statistics: &str) -> Option<f64> {
    // A line that was cut before `std` may have lost digits of the average.
    if statistics.contains(" std=") {
        ms_after(statistics, " avg=")
    } else {
        only_time(statistics)
    }
}

/// One run, or runs that all took the same time, print nothing but `curr`.
fn only_time(statistics: &str) -> Option<f64> {
    if statistics.contains(" first=") {
        return None;
    }
    ms_after(statistics, " curr=")
}

fn ms_after(text: &str, label: &str) -> Option<f64> {
    number_after(text, label).map(|us| tidy(us / 1e3))
}
