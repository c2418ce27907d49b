//! "Which context fits?": the memory and the speed at each length of a sweep over the context.

use crate::cli::text::{printable, table};
use crate::plan::Cell;
use crate::record::Metric;
use crate::result::{CellResult, Field, grouped};

const COLUMNS: [Metric; 4] = [
    Metric::PeakMemMb,
    Metric::PrefillTokensPerS,
    Metric::DecodeTokensPerS,
    Metric::TtftMs,
];

pub fn of(cells: &[(&Cell, &CellResult)]) -> String {
    let own = cells.iter().copied().filter(|(cell, _)| !cell.is_base);
    // A short context shortens the default prompt, so the prompts of one sweep may differ.
    let sweeps = grouped(own, |(_, result)| {
        result
            .key()
            .without(&[Field::ContextLength, Field::PrefillTokens])
    });
    let mut text = String::new();
    for cells in sweeps.into_values() {
        let mut lengths = Vec::from_iter(cells.iter().map(|(_, it)| it.conditions.context_length));
        lengths.sort_unstable();
        lengths.dedup();
        if lengths.len() == cells.len() {
            text.extend(sweep(cells));
        } else {
            let by_prompt = grouped(cells, |(_, result)| result.conditions.prefill_tokens);
            text.extend(by_prompt.into_values().filter_map(sweep));
        }
    }
    text
}

fn sweep(mut cells: Vec<(&Cell, &CellResult)>) -> Option<String> {
    cells.sort_by_key(|(_, result)| result.conditions.context_length);
    let [(cell, first), _, ..] = cells[..] else {
        return None;
    };
    let accelerator = first.conditions.accelerator;
    let results = Vec::from_iter(cells.iter().map(|(_, result)| *result));
    let header = [
        "Context",
        "Memory",
        "Prefill",
        "Decode",
        "First token",
        "Fits",
    ];
    let rows = table(&header, results.iter().map(|result| row(result))).trim_fmt();
    let mut budgets = cell.subject.entry.budgets.iter();
    let has_budget = budgets.any(|budget| budget.applies_to(accelerator, &first.device.slug))
        || results
            .iter()
            .any(|result| !result.broken_budgets().is_empty());
    let longest = results.iter().rfind(|result| fits(result));
    let answer = match longest.and_then(|result| result.conditions.context_length) {
        Some(tokens) if has_budget => {
            format!("The longest context that keeps the budget is {tokens} tokens.")
        }
        Some(tokens) => format!(
            "The longest context that works is {tokens} tokens. --max-peak-mem-mb, --max-ttft-ms and --min-decode-tokens-per-s set a budget."
        ),
        None => "None of these contexts fits.".to_owned(),
    };
    let heading = format!(
        "{} on {accelerator} ({})",
        first.model.id, first.device.slug
    );
    Some(format!(
        "\nWhich context fits {}?\n{rows}\n{answer}\n",
        printable(&heading)
    ))
}

fn fits(result: &CellResult) -> bool {
    result.verdict().works() && result.broken_budgets().is_empty()
}

fn row(result: &CellResult) -> Vec<String> {
    let mut row = Vec::from_iter(result.conditions.context_length.map(|it| it.to_string()));
    for metric in COLUMNS {
        let figure = result.figure(metric);
        row.push(figure.map_or("-".to_owned(), |it| metric.show(it.median)));
    }
    row.push(match result.broken_budgets().first() {
        Some(breach) => format!("no: {breach}"),
        None if fits(result) => "yes".to_owned(),
        None => format!("no: {}", result.verdict()),
    });
    row
}
