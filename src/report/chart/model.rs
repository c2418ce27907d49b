//! The charts of a model's page.

use super::{Axis, Bar, Chart, Plot, Point, Series, bars};
use crate::record::display::{Better, capitalized};
use crate::record::{Conditions, Metric};
use crate::report::change::{Changed, Tone};
use crate::report::entry::{COLUMNS, Entry, grouped};

/// A longer history is cut to its end; the table under it is whole.
const MOST_STEPS: usize = 40;

/// The current results of one model, side by side.
pub fn side_by_side(current: &[&Entry]) -> Vec<Chart> {
    let rates = [Metric::PrefillTokensPerS, Metric::DecodeTokensPerS];
    let starts = [Metric::InitColdMs, Metric::InitWarmMs];
    let compared = COLUMNS
        .into_iter()
        .chain(starts)
        .map(|metric| across_devices(current, metric));
    let swept = rates.map(|metric| against_prompt_length(current, metric));
    let all = compared
        .chain([prefill_against_decode(current)])
        .chain(swept);
    all.flatten().collect()
}

fn axis_name(metric: Metric) -> String {
    format!("{}, {}", metric.label(), metric.unit())
}

fn direction(metric: Metric) -> &'static str {
    match metric.better() {
        Some(Better::Higher) => "Higher is better.",
        _ => "Lower is better.",
    }
}

/// Bars in blocks of equal work, in the order of the devices' names and never of their speed.
fn across_devices(current: &[&Entry], metric: Metric) -> Option<Chart> {
    let is_speed = Metric::HEADLINES.contains(&metric);
    let shown = current
        .iter()
        .filter(|entry| entry.column(metric).is_some() || (is_speed && entry.verdict.is_failure()));
    let blocks = grouped(shown, |entry| {
        let Conditions {
            signature,
            prefill_tokens,
            decode_tokens,
            context_length,
            ..
        } = &entry.conditions;
        let is_unstated = signature.is_none() && prefill_tokens.is_none();
        (
            is_unstated,
            signature,
            prefill_tokens,
            decode_tokens,
            context_length,
        )
    });
    let several = blocks.len() > 1;
    let rows = blocks.into_values().flatten().map(|entry| {
        let work = entry.conditions.work();
        let unstated = if several { "Workload not stated" } else { "" };
        let group = work.phrases().join(", ");
        Bar {
            group: if group.is_empty() {
                unstated.into()
            } else {
                group
            },
            label: entry.place(),
            note: entry.fine_print(&entry.conditions.without_work()),
            text: match entry.sound(metric) {
                Some(estimate) => estimate.show(metric),
                None => entry.verdict.to_string(),
            },
            length: entry.sound(metric),
            hue: entry.hue(),
        }
    });
    let rows: Vec<_> = rows.collect();
    let warning = if several {
        " Compare only under one heading."
    } else {
        ""
    };
    let caption = format!("{}{warning}", direction(metric));
    (rows.len() > 1).then(|| bars(&capitalized(metric.label()), &caption, metric.unit(), &rows))?
}

fn prefill_against_decode(current: &[&Entry]) -> Option<Chart> {
    let series = current.iter().filter_map(|entry| {
        let prefill = entry.sound(Metric::PrefillTokensPerS)?;
        let decode = entry.sound(Metric::DecodeTokensPerS)?;
        Some(Series {
            label: format!("{}: {}", entry.place(), entry.fine_print(&entry.conditions)),
            hue: entry.hue(),
            points: vec![Point::with(prefill.median, Some(decode))],
        })
    });
    let plot = Plot {
        title: "Prefill against decode".into(),
        caption: "Up and to the right is faster. Prefill depends on the prompt's length.".into(),
        x: Axis::Scale(axis_name(Metric::PrefillTokensPerS)),
        y: axis_name(Metric::DecodeTokensPerS),
        series: series.collect(),
    };
    (plot.series.len() > 1).then(|| plot.chart())?
}

fn against_prompt_length(current: &[&Entry], metric: Metric) -> Option<Chart> {
    let with_length = current.iter().filter(|entry| {
        let has_outcome = entry.sound(metric).is_some() || entry.verdict.is_failure();
        entry.conditions.prefill_tokens.is_some() && has_outcome
    });
    let sweeps = grouped(with_length, |entry| {
        let others = Conditions {
            prefill_tokens: None,
            ..entry.conditions.clone()
        };
        (
            format!("{}: {}", entry.place(), entry.fine_print(&others)),
            entry.device,
        )
    });
    let series =
        sweeps
            .into_iter()
            .filter(|(_, sweep)| sweep.len() > 1)
            .map(|((label, _), sweep)| {
                let points = sweep.iter().filter_map(|entry| {
                    Some(Point::with(
                        entry.conditions.prefill_tokens?.into(),
                        entry.sound(metric),
                    ))
                });
                Series {
                    label,
                    hue: sweep[0].hue(),
                    points: points.collect(),
                }
            });
    Plot {
        title: format!("{} against prompt length", capitalized(metric.label())),
        caption: format!("{} A cross marks a failure.", direction(metric)),
        x: Axis::Scale("prompt, tokens".into()),
        y: axis_name(metric),
        series: series.collect(),
    }
    .chart()
}

/// One series over its dates and runtime versions.
pub fn history(steps: &[Changed]) -> Option<Chart> {
    let metric = steps
        .iter()
        .rev()
        .find_map(|step| step.entry.headline())?
        .metric;
    let has_outcome =
        |step: &&Changed| step.entry.sound(metric).is_some() || step.entry.verdict.is_failure();
    let steps: Vec<_> = steps.iter().filter(has_outcome).collect();
    let steps = steps
        .get(steps.len().saturating_sub(MOST_STEPS)..)
        .filter(|steps| steps.len() > 1)?;
    let latest = steps.last()?.entry;
    let points = steps.iter().zip(0..).map(|(step, x)| Point {
        flagged: step.tone == Tone::Worse,
        ..Point::with(f64::from(x), step.entry.sound(metric))
    });
    let labels = steps
        .iter()
        .map(|step| [step.entry.date, step.entry.environment.version].map(String::from));
    let disclaimers = latest
        .disclaimers
        .iter()
        .map(|words| words.to_string())
        .collect();
    Plot {
        title: latest.place(),
        caption: [disclaimers, latest.terms()].concat().join(" · "),
        x: Axis::Steps(labels.collect()),
        y: axis_name(metric),
        series: vec![Series {
            label: String::new(),
            hue: latest.hue(),
            points: points.collect(),
        }],
    }
    .chart()
}

impl Conditions {
    /// The conditions that say what was computed.
    fn work(&self) -> Self {
        Self {
            threads: None,
            affinity: None,
            precision: None,
            cache: None,
            ..self.clone()
        }
    }

    /// The conditions that say how.
    fn without_work(&self) -> Self {
        Self {
            signature: None,
            prefill_tokens: None,
            decode_tokens: None,
            context_length: None,
            ..self.clone()
        }
    }
}
