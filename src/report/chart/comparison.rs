//! One change and its interval, on a scale that all the changes of a comparison share.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::{ALARM, GRID, HUES, MUTED, anchored, svg};
use crate::compare::{Change as Outcome, FigureComparison as Figure, LEAST_CHANGE};

const SIZE: (u32, u32) = (220, 38);
const SCALES: [f64; 4] = [0.1, 0.25, 0.5, 1.0];

/// The least scale, as a share either way, that holds the changes. Greater ones run off its end.
pub fn scale<'a>(figures: impl Iterator<Item = &'a Figure>) -> f64 {
    let ends = figures.flat_map(|figure| <[f64; 2]>::from(span(figure)));
    let widest = ends.map(f64::abs).fold(0.0, f64::max);
    SCALES
        .into_iter()
        .find(|&scale| scale >= widest)
        .unwrap_or(1.0)
}

fn span(figure: &Figure) -> (f64, f64) {
    figure.interval.unwrap_or((figure.change, figure.change))
}

pub fn shift(figure: &Figure, scale: f64) -> Option<String> {
    let (middle, reach, y) = (f64::from(SIZE.0) / 2.0, f64::from(SIZE.0) / 2.0 - 18.0, 12);
    let x_of = |share: f64| (middle + reach * (share / scale).clamp(-1.0, 1.0)) as i32;
    let colour = match figure.verdict {
        Outcome::Slower => ALARM,
        Outcome::Faster => HUES[2],
        _ => MUTED,
    };
    svg(SIZE, |area| {
        let band = [(x_of(-LEAST_CHANGE), y - 9), (x_of(LEAST_CHANGE), y + 9)];
        area.draw(&Rectangle::new(band, GRID.filled()))?;
        area.draw(&PathElement::new(
            [(x_of(-scale), y), (x_of(scale), y)],
            GRID,
        ))?;
        area.draw(&PathElement::new(
            [(x_of(0.0), y - 9), (x_of(0.0), y + 9)],
            MUTED,
        ))?;
        for share in [-scale, 0.0, scale] {
            let label = if share == 0.0 {
                "0".into()
            } else {
                format!("{:+}%", share * 100.0)
            };
            area.draw_text(
                &label,
                &anchored(10.5, MUTED, HPos::Center),
                (x_of(share), y + 19),
            )?;
        }
        let (low, high) = span(figure);
        area.draw(&PathElement::new(
            [(x_of(low), y), (x_of(high), y)],
            colour.stroke_width(2),
        ))?;
        let x = x_of(figure.change);
        if figure.change > scale {
            area.draw(&Polygon::new(
                [(x, y - 5), (x + 10, y), (x, y + 5)],
                colour.filled(),
            ))
        } else {
            area.draw(&Circle::new((x, y), 4, colour.filled()))
        }
    })
}
