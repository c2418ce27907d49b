//! The table that ends a run, and the words beneath it.

use std::fmt::Write;

use comfy_table::{ColumnConstraint, ContentArrangement, Table, Width, presets};

use super::measured;
use crate::cli::render::{printable, slowest};
use crate::lab::{CellOutcome, DeviceOutcomes};
use crate::plan::Plan;
use crate::record::display::{SOFTWARE_GPU, number, percent};
use crate::record::{Metric, Verdict};
use crate::result::CellResult;

const HEADS: [&str; 10] = [
    "Model",
    "Device",
    "On",
    "Workload",
    "Verdict",
    "Placement",
    "Speed (interval)",
    "Prefill",
    "Memory",
    "Quality",
];

pub fn of(results: &[CellResult]) -> String {
    let rows = Vec::from_iter(results.iter().map(|result| row(result, results)));
    let is_used = |column: &usize| rows.iter().any(|row| !row[*column].is_empty());
    let columns: Vec<_> = (0..HEADS.len()).filter(is_used).collect();
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        // On a narrow terminal the cells wrap, between their words.
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_header(columns.iter().map(|&column| HEADS[column]));
    table.add_rows(
        rows.iter()
            .map(|row| columns.iter().map(|&column| &row[column])),
    );
    for (shown, &column) in table.column_iter_mut().zip(&columns) {
        let texts = rows.iter().map(|row| row[column].as_str());
        let words = texts
            .chain([HEADS[column]])
            .flat_map(|text| text.split(' '));
        let longest = words.map(|word| word.chars().count()).max().unwrap_or(0);
        let least = Width::Fixed(u16::try_from(longest + 2).unwrap_or(u16::MAX));
        shown
            .set_padding((0, 2))
            .set_constraint(ColumnConstraint::LowerBoundary(least));
    }

    let mut text = if rows.is_empty() {
        String::new()
    } else {
        table.trim_fmt() + "\n"
    };
    let mut remarks = Vec::new();
    for result in results {
        let accelerator = result.backend.to_uppercase();
        let mut label = format!(
            "{} on {} {accelerator}",
            result.model.id, result.device.slug
        );
        if siblings(result, results).any(|other| other.setup.runtime != result.setup.runtime) {
            label += &format!(" ({})", result.setup.runtime);
        }
        gather(&mut remarks, notes(result).join("\n  "), Some(label));
    }
    for (notes, labels) in remarks.iter().filter(|(notes, _)| !notes.is_empty()) {
        let _ = writeln!(text, "\n{}:\n  {notes}", some_of(labels));
    }
    text
}

/// The results of the same model, device and accelerator.
fn siblings<'a>(
    result: &'a CellResult,
    all: &'a [CellResult],
) -> impl Iterator<Item = &'a CellResult> {
    let place = |it: &'a CellResult| (&it.model.id, &it.device.slug, &it.backend);
    all.iter()
        .filter(move |other| place(other) == place(result))
}

/// The workload, and whatever else tells the row from its siblings.
fn workload(result: &CellResult, all: &[CellResult]) -> String {
    let varies = |of: fn(&CellResult) -> String| {
        siblings(result, all)
            .any(|other| of(other) != of(result))
            .then(|| of(result))
    };
    let workload = result.conditions.workload();
    let mut phrases = result.conditions.phrases();
    phrases.retain(|phrase| {
        Some(phrase) == workload.as_ref()
            || siblings(result, all).any(|other| !other.conditions.phrases().contains(phrase))
    });
    if varies(|it| it.setup.runtime.clone()).is_some() {
        phrases.push(result.setup.runtime_label());
    } else {
        phrases.extend(varies(|it| format!("runtime {}", it.setup.version)));
        phrases.extend(varies(|it| {
            format!("file {:.8}", it.model.sha256.as_deref().unwrap_or_default())
        }));
    }
    phrases.join(", ")
}

fn row(result: &CellResult, all: &[CellResult]) -> [String; HEADS.len()] {
    let (audit, device) = (&result.audit, &result.device);
    let mut verdict = match (result.verdict(), &audit.failure_class) {
        (Verdict::Failed, Some(class)) => class.clone(),
        _ => audit.label(result.conditions.accelerator).to_owned(),
    };
    if result.expected_failure().is_some() {
        verdict += " (expected)";
    } else if !result.broken_budgets().is_empty() {
        verdict += ", over budget";
    }
    let is_software = audit.gpu_adapter.iter().any(|gpu| gpu.software);
    let nodes = audit.delegated_ops.zip(audit.total_ops);
    let median = |metric: Metric| Some(metric.show(result.figures.get(&metric)?.median));
    [
        Some(result.model.id.clone()),
        Some(device.slug.clone() + if device.stand_in { " (stand-in)" } else { "" }),
        Some(if is_software {
            SOFTWARE_GPU.into()
        } else {
            result.backend.to_uppercase()
        }),
        Some(workload(result, all)),
        Some(verdict),
        nodes.map(|(taken, total)| format!("{taken} of {total}")),
        result.headline().map(|(metric, it)| it.show(metric)),
        median(Metric::PrefillTokensPerS),
        median(Metric::PeakMemMb),
        result.quality_summary(),
    ]
    .map(Option::unwrap_or_default)
}

/// The error that ended the run comes first, and then what to do about it.
fn notes(result: &CellResult) -> Vec<String> {
    let audit = &result.audit;
    if let Some(reason) = result.expected_failure() {
        return vec![format!("expected: {reason}")];
    }
    let needs_advice = audit.is_failure() || !audit.causes.is_empty();
    let advice = audit.advice.as_ref().filter(|_| needs_advice);
    let error = audit
        .error
        .as_ref()
        .filter(|_| result.verdict() == Verdict::Failed);
    let mut notes = Vec::from_iter(error.map(|error| format!("error: {}", printable(error))));
    notes.extend(
        advice
            .into_iter()
            .chain(result.broken_budgets())
            .chain(&audit.caveats)
            .cloned(),
    );
    if let Some(profile) = &audit.profile {
        for (kind, rows) in [("op", &profile.by_op), ("module", &profile.by_module)] {
            notes.extend(slowest(rows).map(|rows| format!("by {kind}: {rows}")));
        }
    }
    if let Some(sustained) = result.measurement().and_then(|it| it.sustained.as_ref()) {
        let throttled = match (
            sustained.seconds_until_throttled,
            sustained.seconds_until_slowed,
        ) {
            (Some(seconds), _) => format!("throttled after {} s", number(seconds)),
            (None, Some(seconds)) => format!(
                "slowed after {} s with no sign of throttling",
                number(seconds)
            ),
            (None, None) => "never slowed".to_owned(),
        };
        let remaining = sustained
            .remaining_share
            .map(|share| format!(", ending at {} of its first speed", percent(share)));
        let energy = match sustained.energy_mj {
            Some(energy) => format!("{} mJ for each token or inference", number(energy)),
            None => format!(
                "no energy figure, as {}",
                sustained
                    .energy_unknown_because
                    .as_deref()
                    .unwrap_or("no work was counted")
            ),
        };
        notes.push(format!(
            "sustained: {throttled}{}; {energy}",
            remaining.unwrap_or_default()
        ));
    }
    notes
}

/// A line for each reason why some of a device's cells have no measurement.
pub fn unmeasured(device: &str, outcomes: &DeviceOutcomes) -> Vec<String> {
    let mut reasons: Vec<(String, Vec<String>)> = Vec::new();
    for (cell, outcome) in outcomes {
        let reason = match outcome {
            CellOutcome::Measured(_) => continue,
            CellOutcome::LeftOut(reason) => format!(
                "{device}: {} left out: {reason}",
                cell.conditions.accelerator.name().to_uppercase()
            ),
            CellOutcome::Unfinished(reason) => format!(
                "error: {device}: {}",
                reason
                    .strip_prefix(&format!("{device}: "))
                    .unwrap_or(reason)
            ),
        };
        let label = matches!(outcome, CellOutcome::Unfinished(_)).then(|| cell.label());
        gather(&mut reasons, reason, label);
    }
    let line = |(reason, labels): (String, Vec<String>)| match labels.is_empty() {
        true => reason,
        false => format!("{reason}\n  not measured: {}", some_of(&labels)),
    };
    reasons.into_iter().map(line).collect()
}

/// A warning for each name that several phones were recorded under.
pub fn namesakes(plan: &Plan, outcomes: &[DeviceOutcomes]) -> Vec<String> {
    let mut names = Vec::new();
    for (device, outcomes) in plan.devices.iter().zip(outcomes) {
        if let Some((_, measurement)) = measured(std::slice::from_ref(outcomes)).next() {
            let serial = Some(device.profile.name.clone());
            gather(&mut names, measurement.device.slug.clone(), serial);
        }
    }
    names.retain(|(_, serials)| serials.len() > 1);
    let warn = |(slug, serials): (_, Vec<_>)| {
        format!(
            "warning: {} are all recorded as {slug}, whose run files show only the last; name each with `bench devices add NAME --serial SERIAL`",
            some_of(&serials)
        )
    };
    names.into_iter().map(warn).collect()
}

/// What holds for several cells is said once.
fn gather(said: &mut Vec<(String, Vec<String>)>, words: String, label: Option<String>) {
    match said.iter_mut().find(|(known, _)| *known == words) {
        Some((_, labels)) => labels.extend(label.filter(|label| !labels.contains(label))),
        None => said.push((words, label.into_iter().collect())),
    }
}

/// The first few labels, with semicolons between them because a label holds commas.
fn some_of(labels: &[String]) -> String {
    match labels {
        [first, second, rest @ ..] if rest.len() > 1 => {
            format!("{first}; {second}; and {} more", rest.len())
        }
        few => few.join("; "),
    }
}
