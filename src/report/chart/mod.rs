//! Charts: bars as HTML, and plots as inline SVG.

mod bars;
mod drawing;
pub mod measurement;
pub mod model;
mod plot;
pub mod quality;

pub use bars::{Bar, bars};
use plot::{Plot, Point, Scale};

use crate::record::{Estimate, Metric};

/// A finished chart.
pub struct Chart {
    pub title: String,
    pub caption: String,
    pub markup: String,
    pub legend: Vec<LegendLine>,
}

/// One line of a legend. It is set in HTML, where long labels can wrap.
pub struct LegendLine {
    pub hue: usize,
    pub glyph: char,
    pub label: String,
}

fn axis_name(metric: Metric) -> String {
    format!("{}, {}", metric.label(), metric.unit())
}

/// An axis reaches no further than this. A damaged record may hold any number.
const MAX_VALUE: f64 = 1e12;

fn is_drawable(estimate: &Estimate) -> bool {
    estimate.low.abs() < MAX_VALUE && estimate.high.abs() < MAX_VALUE
}
