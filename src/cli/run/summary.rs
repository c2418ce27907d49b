//! The table that ends a run, and the words beneath it.

use std::fmt::Write;

use comfy_table::{ColumnConstraint, ContentArrangement, Table, Width, presets};

use super::measured;
use crate::lab::{CellOutcome, DeviceOutcomes};
use crate::plan::Plan;
use crate::record::display::{number, percent};
use crate::record::{Measurement, Metric, Verdict};

const HEADS: [&str; 9] = [
    "Model",
    "Device",
    "On",
    "Workload",
    "Verdict",
    "Placement",
    "Speed (interval)",
    "Prefill",
    "Memory",
];

pub fn of(measurements: &[Measurement]) -> String {
    let rows: Vec<_> = measurements
        .iter()
        .map(|measurement| row(measurement, measurements))
        .collect();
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
    for measurement in measurements {
        let Measurement {
            model,
            device,
            conditions,
            ..
        } = measurement;
        let label = format!(
            "{} on {} {}",
            model.id,
            device.slug,
            conditions.accelerator.name().to_uppercase()
        );
        gather(&mut remarks, notes(measurement).join("\n  "), Some(label));
    }
    for (notes, labels) in remarks.iter().filter(|(notes, _)| !notes.is_empty()) {
        let _ = writeln!(text, "\n{}:\n  {notes}", some_of(labels));
    }
    text
}

fn row(measurement: &Measurement, all: &[Measurement]) -> [String; HEADS.len()] {
    let Measurement {
        model,
        device,
        conditions,
        audit,
        engine,
        ..
    } = measurement;
    // A condition is worth its space only where it tells two rows apart.
    let siblings = || {
        all.iter().filter(|other| {
            other.model.id == model.id
                && other.device.slug == device.slug
                && other.conditions.accelerator == conditions.accelerator
        })
    };
    let workload = conditions.workload();
    let telling = conditions.phrases().into_iter().filter(|phrase| {
        Some(phrase) != workload.as_ref()
            && siblings().any(|other| !other.conditions.phrases().contains(phrase))
    });
    let mut phrases: Vec<_> = workload.iter().cloned().chain(telling).collect();
    if siblings().any(|other| other.engine.runtime_version != engine.runtime_version) {
        phrases.push(format!("runtime {}", engine.runtime_version));
    }
    if let Some(sha256) = model
        .sha256
        .as_ref()
        .filter(|_| siblings().any(|other| other.model.sha256 != model.sha256))
    {
        phrases.push(format!("file {sha256:.8}"));
    }
    let mut verdict = match (measurement.verdict(), &audit.failure_class) {
        (Verdict::Failed, Some(class)) => class.clone(),
        (verdict, _) => verdict.to_string(),
    };
    if measurement.expected_failure.is_some() {
        verdict += " (expected)";
    } else if !measurement.broken_budgets.is_empty() {
        verdict += ", over budget";
    }
    let is_software = audit
        .gpu_adapter
        .as_ref()
        .is_some_and(|adapter| adapter.software);
    let median = |metric: Metric| {
        measurement
            .estimate(metric)
            .map(|estimate| metric.show(estimate.median))
            .unwrap_or_default()
    };
    [
        model.id.clone(),
        if device.stand_in {
            format!("{} (stand-in)", device.slug)
        } else {
            device.slug.clone()
        },
        if is_software {
            "software GPU".to_owned()
        } else {
            conditions.accelerator.name().to_uppercase()
        },
        phrases.join(", "),
        verdict,
        audit
            .delegated_ops
            .zip(audit.total_ops)
            .map(|(taken, total)| format!("{taken} of {total}"))
            .unwrap_or_default(),
        measurement
            .headline()
            .map(|(metric, estimate)| estimate.show(metric))
            .unwrap_or_default(),
        median(Metric::PrefillTokensPerS),
        median(Metric::PeakMemMb),
    ]
}

fn notes(measurement: &Measurement) -> Vec<String> {
    let audit = &measurement.audit;
    if let Some(reason) = &measurement.expected_failure {
        return vec![format!("expected: {reason}")];
    }
    let needs_advice = audit.is_failure() || !audit.causes.is_empty();
    let mut notes: Vec<_> = audit
        .advice
        .iter()
        .filter(|_| needs_advice)
        .cloned()
        .collect();
    notes.extend(measurement.broken_budgets.iter().cloned());
    notes.extend(audit.caveats.iter().cloned());
    if let Some(profile) = &audit.profile {
        for (kind, rows) in [("op", &profile.by_op), ("module", &profile.by_module)] {
            notes
                .extend(crate::cli::render::slowest(rows).map(|rows| format!("by {kind}: {rows}")));
        }
    }
    if let Some(sustained) = &measurement.sustained {
        let throttled = sustained
            .seconds_until_throttled
            .map_or("never slowed".to_owned(), |seconds| {
                format!("slowed or throttled after {} s", number(seconds))
            });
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

/// A cell's label holds commas.
fn some_of(labels: &[String]) -> String {
    match labels {
        [first, second, rest @ ..] if rest.len() > 1 => {
            format!("{first}; {second}; and {} more", rest.len())
        }
        few => few.join("; "),
    }
}
