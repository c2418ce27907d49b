//! Charts: bars as HTML, and plots as inline SVG.

mod bars;
mod drawing;
pub mod measurement;
pub mod model;
mod plot;
pub mod quality;

pub use bars::{Bar, bars};
use plot::{Axis, Plot, Point, Scale, Series};

use crate::record::{Accelerator, Metric};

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

/// An accelerator has the same colour on every page.
pub fn hue_of(accelerator: Accelerator) -> usize {
    match accelerator {
        Accelerator::Cpu => 0,
        Accelerator::Gpu => 1,
        Accelerator::Npu => 2,
        _ => 3,
    }
}

fn axis_name(metric: Metric) -> String {
    format!("{}, {}", metric.label(), metric.unit())
}

/// Whether an axis can reach the value; a damaged record may hold any number.
fn is_drawable(value: f64) -> bool {
    value.abs() < 1e12
}
