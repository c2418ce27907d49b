//! The quality figures beneath a run's table, for the cells whose user asked about quality.

mod contexts;
mod sections;

use crate::audit::quality::{agreement_with_base, describe, share};
use crate::cli::text::{printable, section};
use crate::plan::Cell;
use crate::record::Quality;
use crate::record::display::{counted, number};
use crate::result::CellResult;

/// A model with more outputs has the rest in its record.
const MAX_OUTPUTS: usize = 8;

pub fn of(cells: &[(&Cell, &CellResult)]) -> String {
    let mut text = String::new();
    for (cell, result) in cells {
        let label = format!("{} ({})", cell.label(), result.device.slug);
        let case = cell.subject.case(&cell.conditions);
        let quality = result.audit.quality.as_ref();
        text.extend(sections::of(&label, &result.audit.sections));
        let is_asked = case.digest.is_some()
            || case.reference.is_some()
            || cell
                .subject
                .entry
                .budgets
                .iter()
                .any(|it| it.limits_predictions());
        if is_asked && let Some(quality) = quality {
            let heading = match quality.samples.map(|it| counted(it as usize, "sample")) {
                Some(samples) => format!("\nQuality of {label}, {samples}:"),
                None => format!("\nQuality of {label}:"),
            };
            text.extend(section(&heading, lines(quality)).map(|section| section + "\n"));
        }
        if case.base.is_some() {
            let why = if !result.audit.runs {
                "the new side does not run"
            } else if cell.subject.is_checked() {
                "this engine gives none"
            } else {
                "the output checks are turned off"
            };
            let (sentence, agrees) = (quality.and_then(agreement_with_base))
                .unwrap_or_else(|| (format!("the outputs were not compared, since {why}"), false));
            let warning = if agrees { "" } else { "warning: " };
            text += &format!("\n{warning}{label}: {}\n", printable(&sentence));
        }
    }
    text + &contexts::of(cells)
}

fn lines(quality: &Quality) -> Vec<String> {
    let reference = match quality.reference.as_deref() {
        Some("cpu") | None => "the CPU",
        Some(name) => name,
    };
    let beside = |theirs: Option<String>| {
        theirs.map_or(String::new(), |value| format!("; {reference} has {value}"))
    };
    let mut lines = Vec::new();
    if let Some((accuracy, (low, high))) = quality.accuracy.zip(quality.accuracy_interval) {
        let theirs = beside(quality.reference_accuracy.map(share));
        let [accuracy, low, high] = [accuracy, low, high].map(share);
        let interval = format!("95% interval {low} to {high}");
        let output = quality.scored_output.as_ref();
        let output = output.map_or(String::new(), |name| format!(" on output {name}"));
        lines.push(format!("accuracy {accuracy} ({interval}){output}{theirs}"));
    }
    if let Some(perplexity) = quality.perplexity {
        let theirs = beside(quality.reference_perplexity.map(|it| format!("{it:.2}")));
        lines.push(format!("perplexity {perplexity:.2}{theirs}"));
    }
    let tokens = counted(quality.compared_tokens.unwrap_or(0) as usize, "token");
    let interval = |bounds: Option<(f64, f64)>, show: fn(f64) -> String| {
        bounds.map_or(String::new(), |(low, high)| {
            format!(" (95% interval {} to {})", show(low), show(high))
        })
    };
    if let Some(divergence) = quality.kl_divergence {
        let interval = interval(quality.kl_interval, number);
        let divergence = number(divergence);
        lines.push(format!(
            "KL divergence from {reference} {divergence}{interval}, on {tokens}"
        ));
    }
    if let Some(agreement) = quality.top_token_agreement {
        let interval = interval(quality.top_token_interval, share);
        lines.push(format!("same top token {}{interval}", share(agreement)));
        // The scores of each signature are few, and would only distract from these two.
        return lines;
    }
    for output in quality.outputs.iter().take(MAX_OUTPUTS) {
        let name = &output.name;
        let figures = describe(output);
        lines.push(format!("output {name} against {reference}: {figures}"));
    }
    if let Some(more @ 1..) = quality.outputs.len().checked_sub(MAX_OUTPUTS) {
        lines.push(format!("--json has {}", counted(more, "more output")));
    }
    lines
}
