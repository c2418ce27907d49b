//! The charts of output quality.

use super::{Chart, Plot, Point, Scale, axis_name};
use crate::record::{Estimate, Parity};
use crate::report::change::Tone;
use crate::report::table::Table;
use crate::report::variants::Score;

/// Each variant's quality against its speed, with a ring around the best trade-offs.
pub fn against_speed(variants: &Table) -> Option<Chart> {
    let first = variants.results.first()?;
    let (metric, _) = first.speed()?;
    let (score, _) = Score::of(first)?;
    let (name, axis, factor) = match score {
        Score::Accuracy => ("Accuracy", "accuracy in %, higher is better", 100.0),
        Score::Cosine => ("Cosine", "cosine, higher is better", 1.0),
        Score::Perplexity => ("Perplexity", "perplexity, lower is better", 1.0),
    };
    let mut plot = Plot::new(&*axis_name(metric), axis);
    plot.scale = Scale::Fitted;
    for variant in &variants.results {
        let speed = variant.figure(metric)?;
        let (_, value) = Score::of(variant)?;
        let interval = variant.audit.quality.as_ref()?.accuracy_interval;
        let (low, high) = interval.unwrap_or((value, value));
        let quality = Estimate::of(&[low, value, high].map(|value| value * factor));
        let is_best = variants.is_best(variant);
        let point = Point::with(speed.median, quality).with_ring_if(is_best, Tone::Better);
        let file = &variant.model.artifact;
        let accelerator = variant.accelerator();
        let terms = variant.with_disclaimers(&[variant.runtime()]);
        let label = format!("{file}, {accelerator}: {terms}");
        plot.add(&label, variant.hue(), [point]);
    }
    let title = format!("{name} against speed on {}", first.device_name());
    let caption = "A ring marks a best trade-off: a variant that keeps its limits, and that no \
        other beats in both speed and quality.";
    plot.chart(&title, caption)
}

/// How the difference from the CPU's results grows from node to node.
pub fn error_along_graph(parity: &Parity, hue: usize) -> Option<Chart> {
    let first_wrong = parity.first_divergence.as_ref().map(|at| at.node);
    let points = parity.error_along_graph.iter().map(|at| {
        let error = at.relative_error.and_then(|error| Estimate::of(&[error]));
        Point::with(at.node.into(), error).with_ring_if(Some(at.node) == first_wrong, Tone::Worse)
    });
    let mut plot = Plot::new("node", "error relative to the CPU's result");
    plot.scale = Scale::Logarithmic;
    plot.add("", hue, points);
    let caption = "At the nodes that were checked. A ring marks the first wrong node, and a cross \
        a result that is not finite.";
    plot.chart("Error along the graph", caption)
}
