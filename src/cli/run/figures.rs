//! The quality figures beneath a run's table, for the cells whose user asked about quality.

use std::fmt::Write;

use crate::audit::quality::{agreement_with_base, describe, share};
use crate::cli::render::printable;
use crate::plan::Cell;
use crate::record::Quality;
use crate::record::display::counted;
use crate::result::CellResult;

/// A model with more outputs has the rest in its record.
const MAX_OUTPUTS: usize = 8;

pub fn of(cells: &[(&Cell, &CellResult)]) -> String {
    let mut text = String::new();
    for (cell, result) in cells {
        let label = format!("{} ({})", cell.label(), result.device.slug);
        let (quality, case) = (
            result.audit.quality.as_ref(),
            cell.subject.case(&cell.conditions),
        );
        let is_asked = case.digest.is_some() || case.reference.is_some();
        if let Some(quality) = quality.filter(|_| is_asked)
            && let lines @ [_, ..] = lines(quality).as_slice()
        {
            let samples = quality
                .samples
                .map(|count| format!(", {}", counted(count as usize, "sample")));
            let _ = writeln!(text, "\nQuality of {label}{}:", samples.unwrap_or_default());
            lines
                .iter()
                .for_each(|line| text += &format!("  {}\n", printable(line)));
        }
        if case.base.is_some() {
            let why = match result.audit.runs {
                true if cell.subject.is_checked() => "this engine gives none",
                true => "the output checks are turned off",
                false => "the new side does not run",
            };
            let (sentence, agrees) = (quality.and_then(agreement_with_base))
                .unwrap_or_else(|| (format!("the outputs were not compared, since {why}"), false));
            let warning = if agrees { "" } else { "warning: " };
            let _ = writeln!(text, "\n{warning}{label}: {}", printable(&sentence));
        }
    }
    text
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
        lines.push(format!(
            "accuracy {accuracy} (95% interval {low} to {high}){theirs}"
        ));
    }
    if let Some(perplexity) = quality.perplexity {
        let theirs = beside(
            quality
                .reference_perplexity
                .map(|value| format!("{value:.2}")),
        );
        lines.push(format!("perplexity {perplexity:.2}{theirs}"));
    }
    for output in quality.outputs.iter().take(MAX_OUTPUTS) {
        lines.push(format!(
            "output {} against {reference}: {}",
            output.name,
            describe(output)
        ));
    }
    if let Some(more @ 1..) = quality.outputs.len().checked_sub(MAX_OUTPUTS) {
        lines.push(format!("--json has {}", counted(more, "more output")));
    }
    lines
}
