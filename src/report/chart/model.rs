//! The charts of a model's page.

use super::{Axis, Bar, Chart, Plot, Point, Series, axis_name, bars};
use crate::record::display::{Better, capitalized};
use crate::record::{Conditions, Metric, Shown};
use crate::report::change::{Step, Tone};
use crate::report::device::slowness;
use crate::report::model::has_several_runtimes;
use crate::result::{CellResult, Field, grouped};

/// A longer history is cut to its end; the table under it is whole.
const MOST_STEPS: usize = 40;
/// The fields that say what was computed.
const WORK: [Field; 5] = [
    Field::Signature,
    Field::PrefillTokens,
    Field::DecodeTokens,
    Field::ContextLength,
    Field::Shapes,
];

/// The current results of one model side by side, with other programs' figures.
pub fn side_by_side(current: &[&CellResult], imported: &[&CellResult]) -> Vec<Chart> {
    let all = [current, imported].concat();
    let metrics = Metric::shown_in(Shown::Column).chain([Metric::InitColdMs, Metric::InitWarmMs]);
    let compared = metrics.map(|metric| bars_of(&all, metric));
    let rates = [Metric::PrefillTokensPerS, Metric::DecodeTokensPerS];
    let swept = rates.map(|metric| against_prompt_length(current, metric));
    let charts = compared
        .chain([prefill_against_decode(current)])
        .chain(swept);
    charts.flatten().collect()
}

/// One model's speed on each runtime. `None` if it has only one.
pub fn runtimes(results: &[&CellResult]) -> Option<Chart> {
    let is_filled = |&metric: &Metric| results.iter().any(|result| result.column(metric).is_some());
    let metric = Metric::HEADLINES.into_iter().find(is_filled)?;
    has_several_runtimes(results).then(|| bars_of(results, metric))?
}

/// A chart of speed shows failures too, so that nobody takes their absence for a missing measurement.
fn has_outcome(result: &CellResult, metric: Metric) -> bool {
    result.column(metric).is_some()
        || (Metric::HEADLINES.contains(&metric) && result.verdict().is_failure())
}

fn direction(metric: Metric) -> &'static str {
    match metric.better() {
        Some(Better::Higher) => "Higher is better.",
        _ => "Lower is better.",
    }
}

/// What was computed, in words.
fn work(result: &CellResult) -> Vec<String> {
    let context = result
        .conditions
        .context_length
        .map(|size| format!("context {size}"));
    result
        .conditions
        .workload()
        .into_iter()
        .chain(context)
        .collect()
}

/// How it was computed, in words.
fn method(result: &CellResult) -> Vec<String> {
    let work = work(result);
    result
        .terms()
        .into_iter()
        .filter(|term| !work.contains(term))
        .collect()
}

/// A legend's line for a result, with only these of its conditions.
fn legend_line(result: &CellResult, conditions: &Conditions) -> String {
    let terms = [vec![result.runtime()], result.terms_under(conditions)].concat();
    format!("{}: {}", result.place(), result.with_disclaimers(&terms))
}

/// Bars under a heading for each workload, with imported figures last. Several runtimes have a
/// heading for each device too, and the fastest is first under it. Devices are never ranked.
fn bars_of(results: &[&CellResult], metric: Metric) -> Option<Chart> {
    let mut shown = Vec::from_iter(
        results
            .iter()
            .copied()
            .filter(|result| has_outcome(result, metric)),
    );
    let by_runtime = has_several_runtimes(&shown);
    if by_runtime {
        shown.sort_by(|a, b| slowness(a).total_cmp(&slowness(b)));
    }
    let blocks = grouped(&shown, |result| {
        let device = by_runtime.then_some(&result.device.slug);
        (
            result.is_imported_figure(),
            device,
            work(result).is_empty(),
            result.key().only(&WORK),
        )
    });
    let (unstated, warning) = match blocks.len() {
        1 => ("", ""),
        _ => ("Workload not stated", " Compare only under one heading."),
    };
    let rows = blocks.into_values().flatten().map(|result| {
        let (mut heading, mut terms) = (work(result), method(result));
        let label = if by_runtime {
            heading.insert(0, result.device_name().to_owned());
            format!("{}, {}", result.runtime(), result.accelerator())
        } else {
            terms.insert(0, result.runtime());
            result.place()
        };
        heading.extend(
            result
                .is_imported_figure()
                .then(|| "imported figures".to_owned()),
        );
        Bar {
            group: if heading.is_empty() {
                unstated.into()
            } else {
                heading.join(", ")
            },
            label,
            note: result.with_disclaimers(&terms),
            ..Bar::of(result, metric)
        }
    });
    let title = capitalized(metric.label()) + if by_runtime { " by runtime" } else { "" };
    let caption = format!("{}{warning}", direction(metric));
    (shown.len() > 1).then(|| bars(&title, &caption, &Vec::from_iter(rows)))?
}

fn prefill_against_decode(current: &[&CellResult]) -> Option<Chart> {
    let series = current.iter().filter_map(|result| {
        let prefill = result.figure(Metric::PrefillTokensPerS)?;
        let decode = result.figure(Metric::DecodeTokensPerS)?;
        Some(Series {
            label: legend_line(result, &result.conditions),
            hue: result.hue(),
            points: vec![Point::with(prefill.median, Some(decode))],
        })
    });
    let plot = Plot {
        title: "Prefill against decode".into(),
        caption: "Up and to the right is faster. Prefill depends on the prompt's length.".into(),
        x: Axis::Quantity(axis_name(Metric::PrefillTokensPerS)),
        y: axis_name(Metric::DecodeTokensPerS),
        series: series.collect(),
    };
    (plot.series.len() > 1).then(|| plot.chart())?
}

fn against_prompt_length(current: &[&CellResult], metric: Metric) -> Option<Chart> {
    let with_length = current
        .iter()
        .filter(|result| result.conditions.prefill_tokens.is_some() && has_outcome(result, metric));
    let sweeps = grouped(with_length, |result| {
        let others = Conditions {
            prefill_tokens: None,
            ..result.conditions.clone()
        };
        (legend_line(result, &others), &result.device.slug)
    });
    let series =
        sweeps
            .into_iter()
            .filter(|(_, sweep)| sweep.len() > 1)
            .map(|((label, _), sweep)| {
                let points = sweep.iter().filter_map(|result| {
                    Some(Point::with(
                        result.conditions.prefill_tokens?.into(),
                        result.figure(metric),
                    ))
                });
                Series {
                    label,
                    hue: sweep[0].hue(),
                    points: points.collect(),
                }
            });
    let plot = Plot {
        title: format!("{} against prompt length", capitalized(metric.label())),
        caption: format!("{} A cross marks a failure.", direction(metric)),
        x: Axis::Quantity("prompt, tokens".into()),
        y: axis_name(metric),
        series: series.collect(),
    };
    plot.chart()
}

/// One cell's speed over its dates and runtime versions.
pub fn history(steps: &[Step]) -> Option<Chart> {
    let later = steps.iter().map(|step| (step.result, step.tone()));
    let mut all = Vec::from_iter(
        [(steps.first()?.previous, Tone::Neutral)]
            .into_iter()
            .chain(later),
    );
    let (metric, _) = all.iter().rev().find_map(|(result, _)| result.speed())?;
    all.retain(|(result, _)| has_outcome(result, metric));
    let shown = all
        .get(all.len().saturating_sub(MOST_STEPS)..)
        .filter(|shown| shown.len() > 1)?;
    let (latest, _) = shown.last()?;
    let points = shown.iter().zip(0..).map(|(&(result, tone), x)| Point {
        ring: (tone == Tone::Worse && result.verdict().works()).then_some(tone),
        ..Point::with(f64::from(x), result.figure(metric))
    });
    let labels = shown
        .iter()
        .map(|(result, _)| [result.date.to_string(), result.setup.version.clone()]);
    let plot = Plot {
        title: latest.place(),
        caption: latest.with_disclaimers(&latest.terms()),
        x: Axis::Steps(labels.collect()),
        y: axis_name(metric),
        series: vec![Series::unlabelled(latest.hue(), points)],
    };
    plot.chart()
}
