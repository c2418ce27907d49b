//! Points and lines on two axes, as inline SVG.

use std::ops::{Range, RangeInclusive};

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::drawing::{
    ALARM, Area, Drawn, GRID, HUES, INK, aligned, draw_marker, glyph, text_style,
};
use super::{Chart, LegendLine, MAX_VALUE, is_drawable};
use crate::record::Estimate;
use crate::report::change::Tone;
use crate::report::wording::shortened;

/// Narrow enough that text stays readable when a phone scales the chart down.
const WIDTH: u32 = 380;
const HEIGHT: u32 = 240;
/// A longer series is a bare line.
const MAX_MARKERS: usize = 40;
const MAX_STEP_LABELS: usize = 4;

type Frame<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// A chart of one quantity against another.
pub struct Plot {
    x: Axis,
    /// The vertical quantity and its unit.
    y: String,
    pub scale: Scale,
    /// The values that the vertical quantity can have. Its axis goes no further.
    pub domain: RangeInclusive<f64>,
    /// Whether a line joins the points of a series.
    pub is_joined: bool,
    series: Vec<Series>,
}

/// The horizontal axis.
pub enum Axis {
    /// A quantity and its unit.
    Quantity(String),
    /// Even steps at 0, 1, 2, …, each with a label of two lines.
    Steps(Vec<[String; 2]>),
}

impl From<&str> for Axis {
    fn from(quantity: &str) -> Self {
        Self::Quantity(quantity.to_owned())
    }
}

/// The range of the vertical axis.
#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    FromZero,
    /// Close around the values, for scores that differ only in their last digits.
    Fitted,
    /// Powers of ten. Anything below 1e-8, such as zero, is drawn at 1e-8.
    Logarithmic,
}

struct Series {
    label: String,
    hue: usize,
    points: Vec<Point>,
}

/// One reading, or a failure in place of one.
#[derive(Clone, Copy)]
pub struct Point {
    x: f64,
    /// `None` breaks the line, and is marked above the curve.
    y: Option<Estimate>,
    ring: Option<Tone>,
}

impl Scale {
    /// Where a value lies on the axis.
    fn position(self, value: f64) -> f64 {
        match self {
            Self::Logarithmic => value.max(1e-8).log10(),
            _ => value,
        }
    }

    fn label(self, position: f64) -> String {
        match self {
            Self::Logarithmic if position.fract() == 0.0 => format!("1e{position}"),
            Self::Logarithmic => String::new(),
            _ => tick(&position),
        }
    }

    /// A range that holds all the values, with some room around them.
    fn range(self, values: impl Iterator<Item = f64>) -> Range<f64> {
        let mut low = f64::MAX;
        let mut high = f64::MIN;
        for position in values.map(|value| self.position(value)) {
            low = low.min(position);
            high = high.max(position);
        }
        let margin = ((high - low) * 0.15).max(high.abs() * 1e-5).max(1e-5);
        match self {
            Self::FromZero if high < 1e-6 => low.min(0.0)..1.0,
            Self::FromZero => low.min(0.0)..high * 1.15,
            Self::Fitted => low - margin..high + margin,
            Self::Logarithmic => low.floor()..high.floor() + 1.0,
        }
    }
}

impl Point {
    pub fn at(x: f64, y: f64) -> Self {
        Self::with(x, Estimate::of(&[y]))
    }

    pub fn with(x: f64, y: Option<Estimate>) -> Self {
        Self { x, y, ring: None }
    }

    pub fn with_ring_if(self, condition: bool, tone: Tone) -> Self {
        let ring = condition.then_some(tone);
        Self { ring, ..self }
    }
}

impl Plot {
    pub fn new(x: impl Into<Axis>, y: &str) -> Self {
        Self {
            x: x.into(),
            y: y.to_owned(),
            scale: Scale::FromZero,
            domain: f64::MIN..=f64::MAX,
            is_joined: true,
            series: Vec::new(),
        }
    }

    /// Adds a series of points. An empty label stays out of the legend.
    pub fn add(&mut self, label: &str, hue: usize, points: impl IntoIterator<Item = Point>) {
        let mut points = Vec::from_iter(points);
        points.retain(|point| point.x.abs() < MAX_VALUE && point.y.iter().all(is_drawable));
        if !points.is_empty() {
            let label = label.to_owned();
            self.series.push(Series { label, hue, points });
        }
    }

    /// `None` when there is no value to show.
    pub fn chart(self, title: &str, caption: &str) -> Option<Chart> {
        self.points().find_map(|point| point.y)?;
        let mut markup = String::new();
        let backend = SVGBackend::with_string(&mut markup, (WIDTH, HEIGHT));
        self.draw(&backend.into_drawing_area()).ok()?;
        let series = self.series.into_iter().enumerate();
        let legend = series.map(|(index, Series { label, hue, .. })| {
            let glyph = glyph(index);
            LegendLine { hue, glyph, label }
        });
        Some(Chart {
            title: title.to_owned(),
            caption: caption.to_owned(),
            markup,
            legend: legend.filter(|line| !line.label.is_empty()).collect(),
        })
    }

    pub fn points(&self) -> impl Iterator<Item = &Point> {
        self.series.iter().flat_map(|series| &series.points)
    }

    fn draw(&self, area: &Area) -> Drawn {
        let scale = self.scale;
        let x_values = self.points().map(|point| point.x);
        let values = self.points().filter_map(|point| point.y);
        let mut y_range = scale.range(values.flat_map(|value| [value.low, value.high]));
        let within = y_range.start.max(*self.domain.start())..y_range.end.min(*self.domain.end());
        // A damaged record may lie wholly outside the domain.
        if !within.is_empty() {
            y_range = within;
        }
        let (x_range, x_labels, x_name) = match &self.x {
            Axis::Quantity(name) => (Scale::FromZero.range(x_values), 6, &name[..]),
            Axis::Steps(steps) => (-0.5..steps.len() as f64 - 0.5, 0, ""),
        };
        let mut frame = ChartBuilder::on(area)
            .margin_top(26)
            .margin_right(12)
            .x_label_area_size(38)
            .y_label_area_size(if scale == Scale::Fitted { 60 } else { 44 })
            .build_cartesian_2d(x_range, y_range)?;
        frame
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .x_labels(x_labels)
            .y_labels(5)
            .x_label_formatter(&tick)
            .y_label_formatter(&|position| scale.label(*position))
            .x_desc(x_name)
            .axis_style(GRID)
            .bold_line_style(GRID)
            .light_line_style(TRANSPARENT)
            .label_style(text_style())
            .draw()?;
        area.draw_text(&self.y, &aligned(HPos::Left), (0, 8))?;
        if let Axis::Steps(steps) = &self.x {
            label_steps(area, &frame, steps)?;
        }
        for (index, series) in self.series.iter().enumerate() {
            draw_series(area, &frame, self, series, glyph(index))?;
        }
        Ok(())
    }
}

/// Labels the last step and, going back from it, as many as have room.
fn label_steps(area: &Area, frame: &Frame, steps: &[[String; 2]]) -> Drawn {
    let is_short = |lines: &[String; 2]| lines.iter().all(|line| line.len() <= 3);
    let most = MAX_STEP_LABELS * if steps.iter().all(is_short) { 3 } else { 1 };
    let stride = steps.len().div_ceil(most).max(1);
    for (step, lines) in steps.iter().enumerate().rev().step_by(stride) {
        let (x, y) = frame.backend_coord(&(step as f64, 0.0));
        for (line, drop) in lines.iter().zip([14, 28]) {
            let line = shortened(line, 13);
            let x = x.min(WIDTH as i32 - 3 * line.chars().count() as i32);
            area.draw_text(&line, &aligned(HPos::Center), (x, y + drop))?;
        }
    }
    Ok(())
}

fn draw_series(area: &Area, frame: &Frame, plot: &Plot, series: &Series, glyph: char) -> Drawn {
    let scale = plot.scale;
    let points = &series.points;
    let hue = HUES[series.hue];
    let pixel = |x, y| frame.backend_coord(&(x, scale.position(y)));
    let joined = if plot.is_joined { &points[..] } else { &[] };
    let lines = joined.split(|point| point.y.is_none());
    for unbroken in lines.filter(|points| !points.is_empty()) {
        let medians = unbroken.iter().filter_map(|at| Some((at.x, at.y?.median)));
        let line = Vec::from_iter(medians.map(|(x, y)| pixel(x, y)));
        area.draw(&PathElement::new(line, hue.stroke_width(2)))?;
    }
    for point in points {
        let ring = |centre| match point.ring {
            Some(Tone::Better) => area.draw(&Circle::new(centre, 9, HUES[2].stroke_width(2))),
            Some(_) => area.draw(&Circle::new(centre, 9, ALARM.stroke_width(2))),
            None => Ok(()),
        };
        let Some(value) = point.y else {
            let (x, floor) = frame.backend_coord(&(point.x, frame.y_range().start));
            let band = [(x - 3, 36), (x + 3, floor)];
            let cross = (x, 28);
            area.draw(&Rectangle::new(band, ALARM.mix(0.16).filled()))?;
            area.draw(&Cross::new(cross, 4, ALARM.stroke_width(2)))?;
            ring(cross)?;
            continue;
        };
        let centre = pixel(point.x, value.median);
        if value.low < value.high {
            let (x, low) = pixel(point.x, value.low);
            let (_, high) = pixel(point.x, value.high);
            let cap = |y| [(x - 3, y), (x + 3, y)];
            let whisker = [cap(low), [(x, low), (x, high)], cap(high)].concat();
            area.draw(&PathElement::new(whisker, INK))?;
        }
        if points.len() <= MAX_MARKERS {
            draw_marker(area, centre, glyph, hue)?;
        } else if !plot.is_joined {
            area.draw(&Circle::new(centre, 2, hue.filled()))?;
        }
        ring(centre)?;
    }
    Ok(())
}

fn tick(value: &f64) -> String {
    match *value {
        value if value >= 1e6 => format!("{}M", value / 1e6),
        value if value >= 1e5 => format!("{}k", value / 1e3),
        value => ((value * 1e7).round() / 1e7).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chart(points: Vec<Point>, scale: Scale) -> Option<Chart> {
        let mut plot = Plot::new("s", "ms");
        plot.scale = scale;
        plot.add("", 0, points);
        plot.chart("", "")
    }

    #[test]
    fn a_failure_breaks_the_line_and_has_no_marker() {
        let mut points: Vec<_> = (0..5).map(|x| Point::at(f64::from(x), 3.0)).collect();
        points[2].y = None;
        let svg = chart(points, Scale::FromZero).unwrap().markup;
        assert_eq!(svg.matches("<circle").count(), 4);
        assert_eq!(svg.matches("stroke=\"#0072B2\"").count(), 2);
    }

    #[test]
    fn no_number_upsets_the_axes() {
        for value in [0.0, -1.0, 1e-300, 1e300, f64::NAN] {
            for scale in [Scale::FromZero, Scale::Fitted, Scale::Logarithmic] {
                let points = vec![Point::at(value, value), Point::at(0.0, 0.0)];
                assert!(chart(points, scale).is_some());
            }
        }
    }
}
