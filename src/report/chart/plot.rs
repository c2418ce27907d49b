//! Points and lines on two axes, as inline SVG.

use std::ops::Range;

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::drawing::{ALARM, Area, Drawn, GRID, HUES, INK, aligned, draw_marker, glyph, lettering};
use super::{Chart, LegendLine, is_drawable};
use crate::record::Estimate;
use crate::report::change::Tone;
use crate::report::shortened;

/// Narrow enough that text stays readable when a phone scales the chart down.
const WIDTH: u32 = 380;
const HEIGHT: u32 = 240;
/// A longer series is a bare line.
const MOST_MARKERS: usize = 40;
const MOST_STEP_LABELS: usize = 4;

type Frame<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// A chart of one quantity against another.
pub struct Plot {
    pub title: String,
    pub caption: String,
    pub x: Axis,
    /// The vertical quantity and its unit.
    pub y: String,
    pub series: Vec<Series>,
}

/// The horizontal axis.
pub enum Axis {
    /// A quantity and its unit.
    Quantity(String),
    /// Even steps at 0, 1, 2, …, each with a label of two lines.
    Steps(Vec<[String; 2]>),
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

/// Points that belong together, joined by a line. The label is empty where there is no legend.
pub struct Series {
    pub label: String,
    pub hue: usize,
    pub points: Vec<Point>,
}

/// One reading, or a failure in place of one.
#[derive(Clone, Copy)]
pub struct Point {
    pub x: f64,
    /// `None` breaks the line, and is marked above the curve.
    pub y: Option<Estimate>,
    pub ring: Option<Tone>,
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
        let (low, high) = values
            .map(|value| self.position(value))
            .fold((f64::MAX, f64::MIN), |(low, high), at| {
                (low.min(at), high.max(at))
            });
        let margin = ((high - low) * 0.15).max(high.abs() * 1e-5).max(1e-5);
        match self {
            Self::FromZero if high < 1e-6 => low.min(0.0)..1.0,
            Self::FromZero => low.min(0.0)..high * 1.15,
            Self::Fitted => low - margin..high + margin,
            Self::Logarithmic => low.floor()..high.floor() + 1.0,
        }
    }
}

impl Series {
    pub fn unlabelled(hue: usize, points: impl Iterator<Item = Point>) -> Self {
        Self {
            label: String::new(),
            hue,
            points: points.collect(),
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

    fn is_drawable(&self) -> bool {
        is_drawable(self.x)
            && self
                .y
                .iter()
                .all(|y| is_drawable(y.low) && is_drawable(y.high))
    }
}

impl Plot {
    pub fn chart(self) -> Option<Chart> {
        self.chart_on(Scale::FromZero)
    }

    /// `None` when there is no value to show.
    pub fn chart_on(mut self, scale: Scale) -> Option<Chart> {
        for series in &mut self.series {
            series.points.retain(Point::is_drawable);
        }
        self.series.retain(|series| !series.points.is_empty());
        self.points().find_map(|point| point.y)?;
        let mut markup = String::new();
        self.draw(
            &SVGBackend::with_string(&mut markup, (WIDTH, HEIGHT)).into_drawing_area(),
            scale,
        )
        .ok()?;
        let legend = self
            .series
            .into_iter()
            .enumerate()
            .map(|(index, series)| LegendLine {
                hue: series.hue,
                glyph: glyph(index),
                label: series.label,
            });
        Some(Chart {
            title: self.title,
            caption: self.caption,
            markup,
            legend: legend.filter(|line| !line.label.is_empty()).collect(),
        })
    }

    fn points(&self) -> impl Iterator<Item = &Point> {
        self.series.iter().flat_map(|series| &series.points)
    }

    fn draw(&self, area: &Area, scale: Scale) -> Drawn {
        let values = self.points().filter_map(|point| point.y);
        let upwards = scale.range(values.flat_map(|value| [value.low, value.high]));
        let (across, x_labels, x_name) = match &self.x {
            Axis::Quantity(name) => (
                Scale::FromZero.range(self.points().map(|at| at.x)),
                6,
                &name[..],
            ),
            Axis::Steps(steps) => (-0.5..steps.len() as f64 - 0.5, 0, ""),
        };
        let mut frame = ChartBuilder::on(area)
            .margin_top(26)
            .margin_right(12)
            .x_label_area_size(38)
            .y_label_area_size(if scale == Scale::Fitted { 60 } else { 44 })
            .build_cartesian_2d(across, upwards)?;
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
            .label_style(lettering())
            .draw()?;
        area.draw_text(&self.y, &aligned(HPos::Left), (0, 8))?;
        if let Axis::Steps(steps) = &self.x {
            label_steps(area, &frame, steps)?;
        }
        for (index, series) in self.series.iter().enumerate() {
            draw_series(area, &frame, scale, series, glyph(index))?;
        }
        Ok(())
    }
}

/// Labels the last step and, going back from it, as many as have room.
fn label_steps(area: &Area, frame: &Frame, steps: &[[String; 2]]) -> Drawn {
    let is_short = |lines: &[String; 2]| lines.iter().all(|line| line.len() <= 3);
    let most = MOST_STEP_LABELS * if steps.iter().all(is_short) { 3 } else { 1 };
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

fn draw_series(area: &Area, frame: &Frame, scale: Scale, series: &Series, glyph: char) -> Drawn {
    let (points, hue) = (&series.points, HUES[series.hue]);
    let pixel = |x, y| frame.backend_coord(&(x, scale.position(y)));
    for unbroken in points.split(|point| point.y.is_none()) {
        let line = unbroken
            .iter()
            .filter_map(|at| Some(pixel(at.x, at.y?.median)));
        area.draw(&PathElement::new(
            line.collect::<Vec<_>>(),
            hue.stroke_width(2),
        ))?;
    }
    for point in points {
        let ring = |centre| match point.ring {
            Some(Tone::Better) => area.draw(&Circle::new(centre, 9, HUES[2].stroke_width(2))),
            Some(_) => area.draw(&Circle::new(centre, 9, ALARM.stroke_width(2))),
            None => Ok(()),
        };
        let Some(value) = point.y else {
            let ((x, floor), ceiling) =
                (frame.backend_coord(&(point.x, frame.y_range().start)), 36);
            let band = [(x - 3, ceiling), (x + 3, floor)];
            area.draw(&Rectangle::new(band, ALARM.mix(0.16).filled()))?;
            area.draw(&Cross::new((x, ceiling - 8), 4, ALARM.stroke_width(2)))?;
            ring((x, ceiling - 8))?;
            continue;
        };
        let centre = pixel(point.x, value.median);
        if value.low < value.high {
            let ((x, low), (_, high)) = (pixel(point.x, value.low), pixel(point.x, value.high));
            let whisker = [
                (x - 3, low),
                (x + 3, low),
                (x, low),
                (x, high),
                (x - 3, high),
                (x + 3, high),
            ];
            area.draw(&PathElement::new(whisker, INK))?;
        }
        if points.len() <= MOST_MARKERS {
            draw_marker(area, centre, glyph, hue)?;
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

    fn plot(points: Vec<Point>) -> Plot {
        Plot {
            title: String::new(),
            caption: String::new(),
            x: Axis::Quantity("s".into()),
            y: "ms".into(),
            series: vec![Series::unlabelled(0, points.into_iter())],
        }
    }

    #[test]
    fn a_failure_breaks_the_line_and_has_no_marker() {
        let mut points: Vec<_> = (0..5).map(|x| Point::at(f64::from(x), 3.0)).collect();
        points[2].y = None;
        let svg = plot(points).chart().unwrap().markup;
        assert_eq!(svg.matches("<circle").count(), 4);
        assert_eq!(svg.matches("stroke=\"#0072B2\"").count(), 2);
    }

    #[test]
    fn no_number_upsets_the_axes() {
        for value in [0.0, -1.0, 1e-300, 1e300, f64::NAN] {
            for scale in [Scale::FromZero, Scale::Fitted, Scale::Logarithmic] {
                let points = vec![Point::at(value, value), Point::at(0.0, 0.0)];
                assert!(plot(points).chart_on(scale).is_some());
            }
        }
    }
}
