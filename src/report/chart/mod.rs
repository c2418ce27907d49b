//! Charts as inline SVG. The style sheet swaps these colours for others in dark mode.

mod bars;
pub mod comparison;
pub mod measurement;
pub mod model;
mod plot;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub use bars::{Bar, bars};
use plot::{Axis, Plot, Point, Series};

use crate::record::Accelerator;

/// Narrow enough that text stays readable when a phone scales the chart down.
const WIDTH: u32 = 380;

const INK: RGBColor = RGBColor(0x1B, 0x1F, 0x27);
const MUTED: RGBColor = RGBColor(0x5C, 0x65, 0x75);
const GRID: RGBColor = RGBColor(0xE6, 0xE9, 0xEF);
const ALARM: RGBColor = RGBColor(0xB4, 0x23, 0x18);
/// From Okabe and Ito's palette, which keeps its contrasts under colour blindness.
const HUES: [RGBColor; 5] = [
    RGBColor(0x00, 0x72, 0xB2),
    RGBColor(0xE6, 0x9F, 0x00),
    RGBColor(0x00, 0x9E, 0x73),
    RGBColor(0xCC, 0x79, 0xA7),
    RGBColor(0x56, 0xB4, 0xE9),
];

/// A finished chart.
pub struct Chart {
    pub title: String,
    pub caption: String,
    pub svg: String,
    pub legend: Vec<Key>,
}

/// One line of a legend. It is set in HTML, where long labels can wrap.
pub struct Key {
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

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

fn svg(size: (u32, u32), draw: impl FnOnce(&Area) -> Drawn) -> Option<String> {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    let drawn = draw(&area);
    drop(area);
    drawn.ok().map(|()| svg)
}

fn lettering(pixels: f64, colour: RGBColor) -> TextStyle<'static> {
    // The SVG backend divides every font size by this.
    const LINE_HEIGHT: f64 = 1.24;
    let font = ("sans-serif", pixels * LINE_HEIGHT).into_font();
    font.color(&colour)
}

fn anchored(pixels: f64, colour: RGBColor, side: HPos) -> TextStyle<'static> {
    lettering(pixels, colour).pos(Pos::new(side, VPos::Center))
}

/// Whether an axis can reach the value; a damaged record may hold any number.
fn is_drawable(value: f64) -> bool {
    (0.0..1e12).contains(&value)
}

/// The end of an axis that starts at zero and holds all the values.
fn axis_end(values: impl Iterator<Item = f64>, headroom: f64) -> f64 {
    let greatest = values.fold(0.0, f64::max);
    if greatest < 1e-6 {
        1.0
    } else {
        greatest * headroom
    }
}

fn tick(value: &f64) -> String {
    match *value {
        value if value >= 1e6 => format!("{}M", value / 1e6),
        value if value >= 1e5 => format!("{}k", value / 1e3),
        value => ((value * 1e7).round() / 1e7).to_string(),
    }
}

/// At most `room` characters, cut in the middle, since names tend to differ at their ends.
pub fn shortened(text: &str, room: usize) -> String {
    let length = text.chars().count();
    if length <= room {
        return text.to_owned();
    }
    let kept = room.saturating_sub(1);
    let head = text.chars().take(kept - kept / 3);
    let tail = text.chars().skip(length - kept / 3);
    head.chain(['…']).chain(tail).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_style_sheet_knows_every_colour() {
        for RGBColor(red, green, blue) in HUES.into_iter().chain([INK, MUTED, GRID, ALARM]) {
            let selector = format!("[fill=\"#{red:02X}{green:02X}{blue:02X}\"]");
            assert!(crate::report::page::STYLE.contains(&selector), "{selector}");
        }
    }
}
