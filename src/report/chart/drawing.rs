//! The colours, text style and markers of a plot. The style sheet swaps the colours for others in dark mode.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub const INK: RGBColor = RGBColor(0x1B, 0x1F, 0x27);
pub const MUTED: RGBColor = RGBColor(0x5C, 0x65, 0x75);
pub const GRID: RGBColor = RGBColor(0xE6, 0xE9, 0xEF);
pub const ALARM: RGBColor = RGBColor(0xB4, 0x23, 0x18);
/// From Okabe and Ito's palette, which keeps its contrasts under colour blindness.
pub const HUES: [RGBColor; 5] = [
    RGBColor(0x00, 0x72, 0xB2),
    RGBColor(0xE6, 0x9F, 0x00),
    RGBColor(0x00, 0x9E, 0x73),
    RGBColor(0xCC, 0x79, 0xA7),
    RGBColor(0x56, 0xB4, 0xE9),
];
const GLYPHS: [char; 8] = ['●', '■', '▲', '◆', '○', '□', '△', '◇'];

pub type Area<'a> = DrawingArea<SVGBackend<'a>, plotters::coord::Shift>;
pub type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// The marker of the series at `position`.
pub fn glyph(position: usize) -> char {
    GLYPHS[position % GLYPHS.len()]
}

pub fn text_style() -> TextStyle<'static> {
    // The SVG backend divides every font size by this.
    const LINE_HEIGHT: f64 = 1.24;
    ("sans-serif", 11.0 * LINE_HEIGHT).into_font().color(&MUTED)
}

pub fn aligned(side: HPos) -> TextStyle<'static> {
    text_style().pos(Pos::new(side, VPos::Center))
}

pub fn draw_marker(area: &Area, (x, y): (i32, i32), glyph: char, hue: RGBColor) -> Drawn {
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
    let closed = corners.iter().chain(&corners[..2]);
    let outline = Vec::from_iter(closed.map(|(right, down)| (x + right, y + down)));
    if is_solid {
        area.draw(&Polygon::new(outline, style))
    } else {
        area.draw(&PathElement::new(outline, style))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_style_sheet_knows_every_colour() {
        let style = include_str!("../../../templates/site.css");
        for RGBColor(red, green, blue) in HUES.into_iter().chain([INK, MUTED, GRID, ALARM]) {
            let selector = format!("[fill=\"#{red:02X}{green:02X}{blue:02X}\"]");
            assert!(style.contains(&selector), "{selector}");
        }
    }
}
