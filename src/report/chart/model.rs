//! The charts of a model's page.

use super::plot::Axis;
use super::{Bar, Chart, Plot, Point, axis_name, bars};
use crate::record::display::{Better, capitalized};
use crate::record::{Conditions, Metric, Shown};
use crate::report::change::{Tone, Transition};
use crate::result::{CellResult, Field, fastest_first, grouped, has_several_runtimes};

/// A longer history is cut to its end; the table under it is whole.
const MAX_STEPS: usize = 40;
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
    let mut charts = Vec::from_iter(metrics.filter_map(|metric| bars_of(&all, metric)));
    charts.extend(prefill_against_decode(current));
    charts.extend(against_prompt_length(current, Metric::PrefillTokensPerS));
    charts.extend(against_prompt_length(current, Metric::DecodeTokensPerS));
    charts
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
    let conditions = &result.conditions;
    let mut phrases = Vec::from_iter(conditions.workload());
    phrases.extend((conditions.context_length).map(|size| format!("context {size}")));
    phrases
}

/// A legend's line for a result, with only these of its conditions.
fn legend_line(result: &CellResult, conditions: &Conditions) -> String {
    let terms = [vec![result.runtime()], result.terms_under(conditions)].concat();
    format!("{}: {}", result.place(), result.with_disclaimers(&terms))
}

/// Bars under a heading for each workload, with imported figures last. Several runtimes have a
/// heading for each device too, and the fastest is first under it. Devices are never ranked.
fn bars_of(results: &[&CellResult], metric: Metric) -> Option<Chart> {
    let mut shown = results.to_vec();
    shown.retain(|result| has_outcome(result, metric));
    if shown.len() < 2 {
        return None;
    }
    let by_runtime = has_several_runtimes(&shown);
    if by_runtime {
        shown.sort_by(|a, b| fastest_first(a.speed(), b.speed()));
    }
    let with_work = shown.into_iter().map(|result| (result, work(result)));
    let blocks = grouped(with_work, |&(result, ref work)| {
        let device = by_runtime.then_some(&result.device.slug);
        let workload = (work.is_empty(), result.key().only(&WORK));
        (result.is_imported_figure(), device, workload)
    });
    let (unstated, warning) = match blocks.len() {
        1 => ("", ""),
        _ => ("Workload not stated", " Compare only under one heading."),
    };
    let rows = blocks.into_values().flatten().map(|(result, mut heading)| {
        let mut terms = result.terms();
        terms.retain(|term| !heading.contains(term));
        let label = if by_runtime {
            heading.insert(0, result.device_name().to_owned());
            format!("{}, {}", result.runtime(), result.accelerator())
        } else {
            terms.insert(0, result.runtime());
            result.place()
        };
        if result.is_imported_figure() {
            heading.push("imported figures".to_owned());
        } else if heading.is_empty() {
            heading.push(unstated.to_owned());
        }
        Bar {
            group: heading.join(", "),
            label,
            note: result.with_disclaimers(&terms),
            ..Bar::of(result, metric)
        }
    });
    let title = capitalized(metric.label()) + if by_runtime { " by runtime" } else { "" };
    let caption = format!("{}{warning}", direction(metric));
    bars(&title, &caption, &Vec::from_iter(rows))
}

fn prefill_against_decode(current: &[&CellResult]) -> Option<Chart> {
    let prefill = Metric::PrefillTokensPerS;
    let decode = Metric::DecodeTokensPerS;
    let mut plot = Plot::new(&*axis_name(prefill), &axis_name(decode));
    for result in current {
        if let Some((x, y)) = result.figure(prefill).zip(result.figure(decode)) {
            let label = legend_line(result, &result.conditions);
            plot.add(&label, result.hue(), [Point::with(x.median, Some(y))]);
        }
    }
    let caption = "Up and to the right is faster. Prefill depends on the prompt's length.";
    (plot.points().count() > 1).then(|| plot.chart("Prefill against decode", caption))?
}

fn against_prompt_length(current: &[&CellResult], metric: Metric) -> Option<Chart> {
    let shown = (current.iter().copied()).filter(|result| has_outcome(result, metric));
    let with_length = shown.filter_map(|it| Some((it, it.conditions.prefill_tokens?)));
    let sweeps = grouped(with_length, |&(result, _)| {
        let mut others = result.conditions.clone();
        others.prefill_tokens = None;
        (legend_line(result, &others), &result.device.slug)
    });
    let mut plot = Plot::new("prompt, tokens", &axis_name(metric));
    for ((label, _), sweep) in sweeps.iter().filter(|(_, sweep)| sweep.len() > 1) {
        let points = (sweep.iter()).map(|&(it, x)| Point::with(x.into(), it.figure(metric)));
        plot.add(label, sweep[0].0.hue(), points);
    }
    let title = format!("{} against prompt length", capitalized(metric.label()));
    let caption = format!("{} A cross marks a failure.", direction(metric));
    plot.chart(&title, &caption)
}

/// One cell's speed over its dates and runtime versions.
pub fn history(steps: &[Transition]) -> Option<Chart> {
    let mut all = vec![(steps.first()?.previous, Tone::Neutral)];
    all.extend(steps.iter().map(|step| (step.result, step.tone())));
    let (metric, _) = all.iter().rev().find_map(|(result, _)| result.speed())?;
    all.retain(|(result, _)| has_outcome(result, metric));
    let shown @ [_, .., (latest, _)] = &all[all.len().saturating_sub(MAX_STEPS)..] else {
        return None;
    };
    let points = shown.iter().zip(0..).map(|(&(result, tone), x)| {
        let is_regression = tone == Tone::Worse && result.verdict().works();
        Point::with(f64::from(x), result.figure(metric)).with_ring_if(is_regression, tone)
    });
    let label = |(it, _): &(&CellResult, _)| [it.date.to_string(), it.setup.version.clone()];
    let dates = Axis::Steps(shown.iter().map(label).collect());
    let mut plot = Plot::new(dates, &axis_name(metric));
    plot.add("", latest.hue(), points);
    plot.chart(&latest.place(), &latest.with_disclaimers(&latest.terms()))
}
