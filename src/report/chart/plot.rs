//! Points and lines on two axes that start at zero.

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::{ALARM, Area, Chart, Drawn, GRID, HUES, INK, Key, MUTED, WIDTH};
use super::{anchored, axis_end, is_drawable, lettering, shortened, svg, tick};
use crate::record::Estimate;

const HEIGHT: u32 = 240;
const GLYPHS: [char; 8] = ['●', '■', '▲', '◆', '○', '□', '△', '◇'];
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
    Scale(String),
    /// Even steps at 0, 1, 2, …, each with a label of two lines.
    Steps(Vec<[String; 2]>),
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
    /// Drawn with a ring around it.
    pub flagged: bool,
}

impl Point {
    pub fn at(x: f64, y: f64) -> Self {
        Self::with(x, Estimate::of(&[y]))
    }

    pub fn with(x: f64, y: Option<Estimate>) -> Self {
        Self {
            x,
            y,
            flagged: false,
        }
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
    /// `None` when there is no value to show.
    pub fn chart(mut self) -> Option<Chart> {
        for series in &mut self.series {
            series.points.retain(Point::is_drawable);
        }
        self.series.retain(|series| !series.points.is_empty());
        self.points().find_map(|point| point.y)?;
        let svg = svg((WIDTH, HEIGHT), |area| self.draw(area))?;
        let keys = self
            .series
            .into_iter()
            .enumerate()
            .map(|(index, series)| Key {
                hue: series.hue,
                glyph: GLYPHS[index % GLYPHS.len()],
                label: series.label,
            });
        Some(Chart {
            title: self.title,
            caption: self.caption,
            svg,
            legend: keys.filter(|key| !key.label.is_empty()).collect(),
        })
    }

    fn points(&self) -> impl Iterator<Item = &Point> {
        self.series.iter().flat_map(|series| &series.points)
    }

    fn draw(&self, area: &Area) -> Drawn {
        let top = axis_end(self.points().filter_map(|point| Some(point.y?.high)), 1.2);
        let (across, x_labels, x_name) = match &self.x {
            Axis::Scale(name) => (
                0.0..axis_end(self.points().map(|at| at.x), 1.08),
                6,
                &name[..],
            ),
            Axis::Steps(steps) => (-0.5..steps.len() as f64 - 0.5, 0, ""),
        };
        let mut frame = ChartBuilder::on(area)
            .margin_top(26)
            .margin_right(12)
            .x_label_area_size(38)
            .y_label_area_size(44)
            .build_cartesian_2d(across, 0.0..top)?;
        frame
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .x_labels(x_labels)
            .y_labels(5)
            .x_label_formatter(&tick)
            .y_label_formatter(&tick)
            .x_desc(x_name)
            .axis_style(GRID)
            .bold_line_style(GRID)
            .light_line_style(TRANSPARENT)
            .label_style(lettering(11.0, MUTED))
            .draw()?;
        area.draw_text(&self.y, &anchored(11.0, MUTED, HPos::Left), (0, 8))?;
        if let Axis::Steps(steps) = &self.x {
            label_steps(area, &frame, steps)?;
        }
        for (index, series) in self.series.iter().enumerate() {
            draw_series(area, &frame, series, GLYPHS[index % GLYPHS.len()])?;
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
            area.draw_text(&line, &anchored(10.5, MUTED, HPos::Center), (x, y + drop))?;
        }
    }
    Ok(())
}

fn draw_series(area: &Area, frame: &Frame, series: &Series, glyph: char) -> Drawn {
    let (points, hue) = (&series.points, HUES[series.hue]);
    let pixel = |x, y| frame.backend_coord(&(x, y));
    for stretch in points.split(|point| point.y.is_none()) {
        let line = stretch
            .iter()
            .filter_map(|at| Some(pixel(at.x, at.y?.median)));
        area.draw(&PathElement::new(
            line.collect::<Vec<_>>(),
            hue.stroke_width(2),
        ))?;
    }
    for point in points {
        let Some(value) = point.y else {
            let ((x, floor), ceiling) = (pixel(point.x, 0.0), 26);
            let band = [(x - 3, ceiling), (x + 3, floor)];
            area.draw(&Rectangle::new(band, ALARM.mix(0.16).filled()))?;
            area.draw(&Cross::new((x, ceiling - 6), 4, ALARM.stroke_width(2)))?;
            continue;
        };
        let centre = pixel(point.x, value.median);
        if value.samples > 1 {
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
        if point.flagged {
            area.draw(&Circle::new(centre, 9, ALARM.stroke_width(2)))?;
        }
    }
    Ok(())
}

fn draw_marker(area: &Area, (x, y): (i32, i32), glyph: char, hue: RGBColor) -> Drawn {
    let is_solid = GLYPHS[..4].contains(&glyph);
    let style = if is_solid {
        hue.filled()
    } else {
        hue.stroke_width(2)
    };
    let corners: &[(i32, i32)] = match glyph {
        '■' | '□' => &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
        '▲' | '△' => &[(0, -6), (5, 4), (-5, 4)],
        '◆' | '◇' => &[(0, -6), (6, 0), (0, 6), (-6, 0)],
        _ => return area.draw(&Circle::new((x, y), 4, style)),
    };
    let outline = corners
        .iter()
        .chain(&corners[..2])
        .map(|(right, down)| (x + right, y + down));
    let outline: Vec<_> = outline.collect();
    if is_solid {
        area.draw(&Polygon::new(outline, style))
    } else {
        area.draw(&PathElement::new(outline, style))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plot(points: Vec<Point>) -> Option<Chart> {
        let label = String::new();
        Plot {
            title: String::new(),
            caption: String::new(),
            x: Axis::Scale("s".into()),
            y: "ms".into(),
            series: vec![Series {
                label,
                hue: 0,
                points,
            }],
        }
        .chart()
    }

    #[test]
    fn a_failure_breaks_the_line_and_has_no_marker() {
        let mut points: Vec<_> = (0..5).map(|x| Point::at(f64::from(x), 3.0)).collect();
        points[2].y = None;
        let svg = plot(points).unwrap().svg;
        assert_eq!(svg.matches("<circle").count(), 4);
        assert_eq!(svg.matches("stroke=\"#0072B2\"").count(), 2);
    }

    #[test]
    fn no_number_upsets_the_axes() {
        for value in [0.0, -1.0, 1e-300, 1e300, f64::NAN] {
            assert!(plot(vec![Point::at(value, value), Point::at(0.0, 0.0)]).is_some());
        }
    }
}
