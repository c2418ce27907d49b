//! The charts of output quality.

use super::{Axis, Chart, Plot, Point, Scale, Series, axis_name};
use crate::record::display::capitalized;
use crate::record::{Estimate, Parity};
use crate::report::change::Tone;
use crate::result::CellResult;

/// Each variant's quality against its speed, with a ring around the `best`.
pub fn against_speed(variants: &[&CellResult], best: &[&CellResult]) -> Option<Chart> {
    let first = variants.first()?;
    let ((metric, _), score) = (first.speed()?, first.score()?);
    let (factor, unit) = if score.name == "accuracy" {
        (100.0, " in %")
    } else {
        (1.0, "")
    };
    let series = variants.iter().filter_map(|&variant| {
        let quality = variant.audit.quality.as_ref()?;
        let value = variant.score()?.value;
        let (low, high) = quality.accuracy_interval.unwrap_or((value, value));
        let point = Point {
            ring: best
                .iter()
                .any(|&one| std::ptr::eq(one, variant))
                .then_some(Tone::Better),
            ..Point::with(
                variant.figure(metric)?.median,
                Estimate::of(&[low, value, high].map(|value| value * factor)),
            )
        };
        let terms = variant.with_disclaimers(&[variant.runtime()]);
        Some(Series {
            label: format!(
                "{}, {}: {terms}",
                variant.model.artifact,
                variant.accelerator()
            ),
            hue: variant.hue(),
            points: vec![point],
        })
    });
    let plot = Plot {
        title: format!("{} against speed on {}", capitalized(score.name), first.device_name()),
        caption: "A ring marks a best trade-off: a variant that keeps its limits, and that no other beats in both speed and quality.".into(),
        x: Axis::Quantity(axis_name(metric)),
        y: format!("{}{unit}, {} is better", score.name, if score.higher_is_better { "higher" } else { "lower" }),
        series: series.collect(),
    };
    plot.chart_on(Scale::Fitted)
}

/// How the difference from the CPU's results grows from node to node.
pub fn error_along_graph(parity: &Parity, hue: usize) -> Option<Chart> {
    let first_wrong = parity.first_divergence.as_ref().map(|at| at.node);
    let points = parity.error_along_graph.iter().map(|at| Point {
        ring: (Some(at.node) == first_wrong).then_some(Tone::Worse),
        ..Point::with(
            at.node.into(),
            at.relative_error.and_then(|error| Estimate::of(&[error])),
        )
    });
    let plot = Plot {
        title: "Error along the graph".into(),
        caption: "At the nodes that were checked. A ring marks the first wrong node, and a cross a result that is not finite.".into(),
        x: Axis::Quantity("node".into()),
        y: "error relative to the CPU's result".into(),
        series: vec![Series::unlabelled(hue, points)],
    };
    plot.chart_on(Scale::Logarithmic)
}
