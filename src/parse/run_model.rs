//! The two example programs that time a model: `run_model` and `label_image`.

use super::Facts;
use super::Program::{self, LabelImage, RunModel};
use super::message::{Message, clipped};
use super::numbers::{count, milliseconds};
use crate::record::Metric;

const TIMES: [(&str, Metric, Program); 5] = [
    ("First run took ", Metric::FirstInferenceMs, RunModel),
    ("Slowest run took ", Metric::LatencyMaxMs, RunModel),
    ("Fastest run took ", Metric::LatencyMinMs, RunModel),
    ("All runs took average ", Metric::LatencyAvgMs, RunModel),
    ("average time: ", Metric::LatencyAvgMs, LabelImage),
];

pub fn read(message: &Message, facts: &mut Facts) -> Option<()> {
    if message.source == Some("run_model.cc") {
        if let Some(path) = message.field("Model") {
            facts.stated.model_path = Some(clipped(path));
            return Some(());
        }
        if let Some(runs) = message.after("Run model for ").and_then(count) {
            facts.set_figure(Metric::Inferences, runs.0.into(), message.evidence());
            facts.loaded = Some(true);
            facts.began_running = true;
            return Some(());
        }
    }
    let (time, metric, program) = (TIMES.iter())
        .find_map(|(label, metric, program)| Some((message.after(label)?, metric, program)))?;
    facts.set_figure(*metric, milliseconds(time)?, message.evidence());
    facts.program = Some(*program);
    Some(())
}
