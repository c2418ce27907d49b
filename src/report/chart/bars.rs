//! Labelled bars from zero, with their intervals. They are HTML, so that long labels can wrap.

use askama::Template;

use super::{Chart, is_drawable};
use crate::record::{Estimate, Metric};
use crate::result::CellResult;

/// One row of a bar chart.
#[derive(Default)]
pub struct Bar {
    /// Neighbouring bars with the same group share a heading.
    pub group: String,
    pub label: String,
    /// Small print under the bar.
    pub note: String,
    /// The value in words, or what happened instead.
    pub text: String,
    /// A row with no value has no bar; it is never drawn as zero.
    pub length: Option<Estimate>,
    pub hue: usize,
}

impl Bar {
    /// A result's figure without a label, or its verdict if it has none.
    pub fn of(result: &CellResult, metric: Metric) -> Self {
        let length = result.figure(metric);
        let value = length.map(|figure| metric.show(figure.median));
        Self {
            text: value.unwrap_or_else(|| result.verdict().to_string()),
            length,
            hue: result.hue(),
            ..Self::default()
        }
    }
}

#[derive(Template)]
#[template(path = "bars.html", whitespace = "minimize")]
struct Bars<'a> {
    bars: &'a [Bar],
    longest: f64,
}

/// `None` when no bar has a value.
pub fn bars(title: &str, caption: &str, bars: &[Bar]) -> Option<Chart> {
    let ends = bars.iter().filter_map(drawable).map(|length| length.high);
    let longest = ends.reduce(f64::max)?.max(f64::MIN_POSITIVE);
    Some(Chart {
        title: title.to_owned(),
        caption: caption.to_owned(),
        markup: Bars { bars, longest }.render().ok()?,
        legend: Vec::new(),
    })
}

fn drawable(bar: &Bar) -> Option<Estimate> {
    bar.length.filter(is_drawable)
}

impl Bars<'_> {
    fn starts_group(&self, index: usize) -> bool {
        let before = self.bars[..index].last().map_or("", |bar| &bar.group);
        self.bars[index].group != before
    }

    /// A length as a share of the longest bar's, for a style.
    fn width(&self, length: f64) -> String {
        format!("{:.1}%", (100.0 * length / self.longest).clamp(0.0, 100.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bar(text: &str, values: &[f64]) -> Bar {
        Bar {
            text: text.into(),
            length: Estimate::of(values),
            ..Bar::default()
        }
    }

    #[test]
    fn a_failure_gets_words_and_no_bar() {
        let rows = [
            bar("", &[2.0]),
            bar("", &[4.0, 6.0, 8.0]),
            bar("failed", &[]),
        ];
        let markup = bars("", "", &rows).unwrap().markup;
        assert_eq!(markup.matches("--length").count(), 2);
        for part in [
            "--length:25.0%",
            "--length:75.0%",
            "left:50.0%;width:50.0%",
            "failed",
        ] {
            assert!(markup.contains(part), "no {part} in {markup}");
        }
        assert!(bars("", "", &[bar("failed", &[])]).is_none());
    }

    #[test]
    fn no_number_upsets_the_scale() {
        for value in [0.0, -1.0, 1e-300, 1e300, f64::NAN] {
            let chart = bars("", "", &[bar("", &[value]), bar("", &[0.0])]).unwrap();
            assert!(!chart.markup.contains("NaN") && !chart.markup.contains(":-"));
        }
    }
}
