//! The charts of output quality.

use super::{Chart, Plot, Point, Scale, axis_name};
use crate::compare::Ranking;
use crate::record::display::{Better, capitalized};
use crate::record::{Audit, Estimate, NodeError};
use crate::report::change::Tone;
use crate::result::ScoreKind;

/// A larger graph is drawn as this many runs of nodes, each by its worst.
const MAX_NODE_POINTS: usize = 150;

/// Each variant's quality against its speed, with a ring around the best trade-offs.
pub fn against_speed(ranking: &Ranking) -> Option<Chart> {
    let kind = ranking.scale?;
    let first = ranking.entries.first()?;
    let (unit, factor, domain) = match kind {
        ScoreKind::Accuracy => (" in %", 100.0, 0.0..=100.0),
        ScoreKind::Cosine => ("", 1.0, -1.0..=1.0),
        ScoreKind::Perplexity => ("", 1.0, 1.0..=f64::MAX),
        ScoreKind::KlDivergence => ("", 1.0, 0.0..=f64::MAX),
    };
    let direction = match kind.better() {
        Better::Higher => "higher",
        Better::Lower => "lower",
    };
    let axis = format!("{}{unit}, {direction} is better", kind.label());
    let mut plot = Plot::new(&*axis_name(first.metric), &axis);
    plot.scale = Scale::Fitted;
    plot.domain = domain;
    for entry in &ranking.entries {
        let result = entry.result;
        let (Some(speed), Some(score)) = (result.figure(first.metric), entry.score) else {
            continue;
        };
        let (low, high) = score.interval.unwrap_or((score.value, score.value));
        let quality = Estimate::of(&[low, score.value, high].map(|value| value * factor));
        let point = Point::with(speed.median, quality);
        let point = point.with_ring_if(entry.is_best_trade_off, Tone::Better);
        let terms = result.with_disclaimers(&[result.runtime()]);
        let label = format!(
            "{}, {}: {terms}",
            result.model.artifact,
            result.accelerator()
        );
        plot.add(&label, result.hue(), [point]);
    }
    let title = format!("{} against speed", capitalized(kind.label()));
    let mut caption = "A ring marks a best trade-off: a variant that can be shipped, and is \
        clearly better in quality than all faster ones."
        .to_owned();
    if kind.is_relative() {
        let reference = first.result.reference_name();
        caption += &format!(" The outputs were compared with those of {reference}.");
    }
    plot.chart(&title, &caption)
}

/// How far each checked node's result is from the CPU's.
pub fn error_along_graph(audit: &Audit, hue: usize) -> Option<Chart> {
    let parity = audit.parity.as_ref()?;
    let first_wrong = parity.first_divergence.as_ref().map(|at| at.node);
    let is_wrong =
        |at: &NodeError| Some(at.node) == first_wrong || parity.wrong_nodes.contains(&at.node);
    let size = |at: &NodeError| at.relative_error.unwrap_or(f64::INFINITY);

    let errors = &parity.error_along_graph;
    let nodes_per_point = errors.len().div_ceil(MAX_NODE_POINTS).max(1);
    let worst = errors.chunks(nodes_per_point).filter_map(|nodes| {
        let wrong = nodes.iter().find(|at| is_wrong(at));
        wrong.or_else(|| nodes.iter().max_by(|a, b| size(a).total_cmp(&size(b))))
    });
    let points = worst.map(|at| {
        let error = at.relative_error.and_then(|error| Estimate::of(&[error]));
        Point::with(at.node.into(), error).with_ring_if(is_wrong(at), Tone::Worse)
    });
    let mut plot = Plot::new("node", "error relative to the CPU's result");
    plot.scale = Scale::Logarithmic;
    // A record that states no answer is from release 0.2, which stored the error that had built up.
    plot.is_joined = audit.stated_check.is_none();
    let mut caption = if plot.is_joined {
        "The error that has built up at each node that was checked.".to_owned()
    } else {
        "Each node's own error: its result against the CPU kernel's, on the same inputs.".to_owned()
    };
    if nodes_per_point > 1 {
        caption += &format!(" Each point is the worst of {nodes_per_point} neighbouring nodes.");
    }
    if errors.iter().any(|at| at.relative_error == Some(0.0)) {
        caption += " An exact result is drawn at 1e-8.";
    }
    if errors.iter().any(is_wrong) {
        caption += " A ring marks a wrong node.";
    }
    if errors.iter().any(|at| at.relative_error.is_none()) {
        caption += " A cross marks a result that is not finite.";
    }
    plot.add("", hue, points);
    plot.chart("Error along the graph", &caption)
}
