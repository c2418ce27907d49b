//! Labelled bars from zero, with their intervals.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::{ALARM, Area, Chart, Drawn, GRID, HUES, INK, MUTED, WIDTH};
use super::{anchored, axis_end, is_drawable, lettering, shortened, svg, tick};
use crate::record::Estimate;

const HEADING_HEIGHT: i32 = 28;
const BAR_HEIGHT: i32 = 40;
const NOTE_HEIGHT: i32 = 16;
const AXIS_HEIGHT: i32 = 36;
/// Characters in a line of the larger and of the smaller lettering.
const ROOM: (usize, usize) = (52, 64);

/// One row of a bar chart.
pub struct Bar {
    /// Neighbouring bars with the same group share a heading.
    pub group: String,
    pub label: String,
    /// Small print under the label.
    pub note: String,
    /// The value in words, or what happened instead.
    pub text: String,
    /// A bar with no value is left out, never drawn as zero.
    pub length: Option<Estimate>,
    pub hue: usize,
}

/// `None` when no bar has a value.
pub fn bars(title: &str, caption: &str, unit: &str, bars: &[Bar]) -> Option<Chart> {
    bars.iter().find_map(drawable)?;
    let mut height = 0;
    let mut group = "";
    let mut tops = Vec::new();
    for bar in bars {
        let heads = bar.group != std::mem::replace(&mut group, &bar.group);
        height += if heads { HEADING_HEIGHT } else { 0 };
        tops.push((height, heads));
        height += BAR_HEIGHT + if bar.note.is_empty() { 0 } else { NOTE_HEIGHT };
    }
    Some(Chart {
        title: title.to_owned(),
        caption: caption.to_owned(),
        svg: svg((WIDTH, (height + AXIS_HEIGHT) as u32), |area| {
            draw(area, unit, bars, &tops)
        })?,
        legend: Vec::new(),
    })
}

fn drawable(bar: &Bar) -> Option<Estimate> {
    bar.length
        .filter(|length| is_drawable(length.low) && is_drawable(length.high))
}

fn draw(area: &Area, unit: &str, bars: &[Bar], tops: &[(i32, bool)]) -> Drawn {
    let end = axis_end(bars.iter().filter_map(drawable).map(|bar| bar.high), 1.06);
    let mut chart = ChartBuilder::on(area)
        .x_label_area_size(AXIS_HEIGHT)
        .build_cartesian_2d(0.0..end, 0.0..1.0)?;
    chart
        .configure_mesh()
        .disable_mesh()
        .x_labels(6)
        .x_label_formatter(&tick)
        .x_desc(unit)
        .axis_style(GRID)
        .label_style(lettering(11.0, MUTED))
        .draw()?;
    let x_of = |value| chart.backend_coord(&(value, 0.0)).0;
    let right = WIDTH as i32;
    for (bar, &(top, heads)) in bars.iter().zip(tops) {
        if heads {
            let heading = shortened(&bar.group, ROOM.0);
            let mut style = anchored(12.0, MUTED, HPos::Left);
            style.font = style.font.style(FontStyle::Bold);
            area.draw_text(&heading, &style, (0, top - 14))?;
        }
        let room = ROOM.0.saturating_sub(bar.text.chars().count()).max(16);
        let label = shortened(&bar.label, room);
        area.draw_text(&label, &anchored(12.5, INK, HPos::Left), (0, top + 7))?;
        let colour = if bar.length.is_some() { INK } else { ALARM };
        let style = anchored(12.5, colour, HPos::Right);
        area.draw_text(&bar.text, &style, (right, top + 7))?;
        // Cut at its end, since it begins with the disclaimers.
        let cut = bar.note.chars().nth(ROOM.1).map(|_| '…');
        let note: String = bar.note.chars().take(ROOM.1).chain(cut).collect();
        let drop = if drawable(bar).is_some() { 38 } else { 24 };
        area.draw_text(&note, &anchored(11.0, MUTED, HPos::Left), (0, top + drop))?;
        let Some(length) = drawable(bar) else {
            continue;
        };
        let block = |end: i32| [(0, top + 18), (end.max(2), top + 28)];
        area.draw(&Rectangle::new(block(right), GRID.filled()))?;
        let fill = HUES[bar.hue].filled();
        area.draw(&Rectangle::new(block(x_of(length.median)), fill))?;
        if length.samples > 1 {
            let (low, high, y) = (x_of(length.low), x_of(length.high), top + 23);
            let whisker = [
                (low, y - 4),
                (low, y + 4),
                (low, y),
                (high, y),
                (high, y - 4),
                (high, y + 4),
            ];
            area.draw(&PathElement::new(whisker, INK))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bar(text: &str, values: &[f64]) -> Bar {
        Bar {
            group: String::new(),
            label: "<phone>".into(),
            note: String::new(),
            text: text.into(),
            length: Estimate::of(values),
            hue: 0,
        }
    }

    #[test]
    fn a_failure_gets_words_and_no_bar() {
        let chart = bars("", "", "ms", &[bar("2 ms", &[2.0]), bar("failed", &[])]).unwrap();
        assert_eq!(chart.svg.matches("fill=\"#0072B2\"").count(), 1);
        assert!(chart.svg.contains("failed") && chart.svg.contains("&lt;phone&gt;"));
        assert!(bars("", "", "ms", &[bar("failed", &[])]).is_none());
    }

    #[test]
    fn no_number_upsets_the_axis() {
        for value in [0.0, -1.0, 1e-300, 1e300, f64::NAN] {
            assert!(bars("", "", "", &[bar("", &[value]), bar("", &[0.0])]).is_some());
        }
    }
}
