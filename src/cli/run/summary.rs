//! The table that ends a run, and the words beneath it.

use comfy_table::{ColumnConstraint, ContentArrangement, Width};

use super::measured;
use crate::audit::quality::agreement_with_base;
use crate::audit::some_of;
use crate::cli::audit::summary::slowest;
use crate::cli::text;
use crate::lab::{CellOutcome, DeviceOutcomes};
use crate::plan::Plan;
use crate::record::display::{number, percent};
use crate::record::{CacheState, Metric, OutputCheck, Sustained, Verdict};
use crate::result::{CellResult, distinguishing, grouped, has_several_runtimes};

const HEADS: [&str; 13] = [
    "Model",
    "Device",
    "On",
    "Workload",
    "Verdict",
    "Placement",
    "Output",
    "Speed (interval)",
    "Prefill",
    "First token",
    "Encoder",
    "Memory",
    "Quality",
];

pub fn of(results: &[CellResult]) -> String {
    fn place(result: &CellResult) -> (&str, &str, &str) {
        (&result.model.id, &result.device.slug, &result.backend)
    }
    let by_place = grouped(results, |result| place(result));
    let mut rows = Vec::new();
    let mut remarks = Vec::new();
    for result in results {
        let siblings = &by_place[&place(result)];
        rows.push(row(result, siblings));
        let (model, device, accelerator) = place(result);
        let mut label = format!("{model} on {device} {}", accelerator.to_uppercase());
        let own = notes(result);
        if siblings.iter().any(|sibling| notes(sibling) != own) {
            label += &format!(" ({})", workload(result, siblings));
        }
        gather(&mut remarks, own, Some(label));
    }
    let mut text = String::from_iter((!rows.is_empty()).then(|| table(&rows) + "\n"));
    for (notes, labels) in remarks {
        let heading = format!("\n{}:", some_of(&labels));
        text.extend(text::section(&heading, notes).map(|section| section + "\n"));
    }
    text
}

/// Empty columns are left out. On a narrow terminal the cells wrap, between their words.
fn table(rows: &[[String; HEADS.len()]]) -> String {
    let is_used = |&column: &usize| rows.iter().any(|row| !row[column].is_empty());
    let used = Vec::from_iter((0..HEADS.len()).filter(is_used));
    let header = Vec::from_iter(used.iter().map(|&column| HEADS[column]));
    let cells = (rows.iter()).map(|row| used.iter().map(|&column| row[column].clone()));
    let mut table = text::table(&header, cells);
    table.set_content_arrangement(ContentArrangement::Dynamic);
    table.set_constraints(used.iter().map(|&column| {
        let texts = rows.iter().map(|row| &*row[column]).chain([HEADS[column]]);
        let words = texts.flat_map(|text| text.split(' '));
        let longest = words.map(|word| word.chars().count()).max().unwrap_or(0);
        let min_width = u16::try_from(longest + 2).unwrap_or(u16::MAX);
        ColumnConstraint::LowerBoundary(Width::Fixed(min_width))
    }));
    table.trim_fmt()
}

/// The workload, and whatever else tells the row from its `siblings`: the results of the same
/// model, device and accelerator.
fn workload(result: &CellResult, siblings: &[&CellResult]) -> String {
    let workload = result.conditions.workload();
    let mut phrases = distinguishing(result, siblings, |it| it.conditions.phrases());
    if let Some(workload) = workload
        && !phrases.contains(&workload)
    {
        phrases.insert(0, workload);
    }
    if has_several_runtimes(siblings) {
        phrases.push(result.setup.runtime_label());
    } else {
        phrases.extend(distinguishing(result, siblings, |it| {
            let file = format!("file {:.8}", it.model.sha256.as_deref().unwrap_or_default());
            vec![format!("runtime {}", it.setup.version), file]
        }));
    }
    phrases.join(", ")
}

fn row(result: &CellResult, siblings: &[&CellResult]) -> [String; HEADS.len()] {
    let audit = &result.audit;
    let mut verdict = match (result.verdict(), &audit.failure_class) {
        (Verdict::Failed, Some(class)) => class.clone(),
        _ => audit.label(result.conditions.accelerator).to_owned(),
    };
    if result.expected_failure().is_some() {
        verdict += " (expected)";
    } else if result.is_unlike_base() {
        verdict += ", unlike its base";
    } else if !result.broken_budgets().is_empty() {
        verdict += ", over budget";
    }
    let nodes = audit.delegated_ops.zip(audit.total_ops);
    let median = |metric: Metric| Some(metric.show(result.figures.get(&metric)?.median));
    [
        Some(result.model.id.clone()),
        Some(result.device_label()),
        Some(result.backend_label()),
        Some(workload(result, siblings)),
        Some(verdict),
        nodes.map(|(taken, total)| format!("{taken} of {total}")),
        result.output_check().map(|it| it.name().to_owned()),
        speed(result),
        median(Metric::PrefillTokensPerS),
        median(Metric::TtftMs),
        median(Metric::EncoderMs),
        memory(result),
        result.main_score().map(|score| score.to_string()),
    ]
    .map(Option::unwrap_or_default)
}

fn speed(result: &CellResult) -> Option<String> {
    if result.device.is_npu_emulator() {
        return Some("none on an emulator".to_owned());
    }
    let (metric, estimate) = result.headline()?;
    Some(estimate.show(metric))
}

/// A language model needs far more memory while it fills its caches than afterwards.
fn memory(result: &CellResult) -> Option<String> {
    let peak = Metric::PeakMemMb.show(result.figures.get(&Metric::PeakMemMb)?.median);
    if result.is_language_model() && result.conditions.cache == Some(CacheState::Disabled) {
        return Some(format!("{peak} (no cache)"));
    }
    Some(peak)
}

/// The error that ended the run comes first, and then what to do about it.
fn notes(result: &CellResult) -> Vec<String> {
    let audit = &result.audit;
    if let Some(reason) = result.expected_failure() {
        return vec![format!("expected: {reason}")];
    }
    let mut notes = Vec::new();
    if result.verdict() == Verdict::Failed {
        notes.extend(audit.error.iter().map(|error| format!("error: {error}")));
    }
    // The table has the answer. A right one needs no more words.
    match audit.output_check() {
        OutputCheck::Right => {}
        OutputCheck::Wrong => notes.extend(result.reason_beside_advice().map(String::from)),
        OutputCheck::Unsettled => notes.extend(result.output_check_in_words()),
        OutputCheck::Unchecked => notes.extend(audit.output_check_reason.clone()),
    }
    if audit.is_failure() || !audit.causes.is_empty() {
        notes.extend(audit.advice.clone());
    }
    notes.extend_from_slice(result.broken_budgets());
    // The agreement with a base has a line of its own, further down.
    let agreement = audit.quality.as_ref().and_then(agreement_with_base);
    let agreement = agreement.map(|(sentence, _)| sentence);
    let caveats = audit
        .caveats
        .iter()
        .filter(|it| Some(*it) != agreement.as_ref());
    notes.extend(caveats.cloned());
    if let Some(profile) = &audit.profile {
        notes.extend(slowest(&profile.by_op).map(|rows| format!("by op: {rows}")));
        notes.extend(slowest(&profile.by_module).map(|rows| format!("by module: {rows}")));
    }
    let sustained = result.measurement().and_then(|it| it.sustained.as_ref());
    notes.extend(sustained.map(sustained_note));
    notes
}

fn sustained_note(it: &Sustained) -> String {
    let throttled = it.seconds_until_throttled.map(number);
    let mut speed = match (throttled, it.seconds_until_slowed.map(number)) {
        (Some(seconds), _) => format!("throttled after {seconds} s"),
        (None, Some(seconds)) => format!("slowed after {seconds} s with no sign of throttling"),
        (None, None) => "never slowed".to_owned(),
    };
    if let Some(share) = it.remaining_share {
        speed += &format!(", ending at {} of its first speed", percent(share));
    }
    let energy = match (it.energy_mj, &it.energy_unknown_because) {
        (Some(energy), _) => format!("{} mJ for each token or inference", number(energy)),
        (None, Some(reason)) => format!("no energy figure, as {reason}"),
        (None, None) => "no energy figure, as no work was counted".to_owned(),
    };
    format!("sustained: {speed}; {energy}")
}

/// Why cells have no measurement, and which phones were recorded under one name.
pub fn warnings(plan: &Plan, outcomes: &[DeviceOutcomes]) -> Vec<String> {
    let mut lines = Vec::new();
    let mut slugs = Vec::new();
    for (device, outcomes) in plan.devices.iter().zip(outcomes) {
        let name = &device.profile.name;
        lines.extend(unmeasured(name, outcomes));
        if let Some((_, measurement)) = measured(std::slice::from_ref(outcomes)).next() {
            gather(&mut slugs, &measurement.device.slug, Some(name.clone()));
        }
    }
    for (slug, serials) in slugs.iter().filter(|(_, serials)| serials.len() > 1) {
        lines.push(format!(
            "warning: {} are all recorded as {slug}, whose run files show only the last; name each with `bench devices add NAME --serial SERIAL`",
            some_of(serials)
        ));
    }
    lines
}

/// A line for each reason why some of a device's cells have no measurement.
fn unmeasured(device: &str, outcomes: &DeviceOutcomes) -> Vec<String> {
    let mut reasons = Vec::new();
    for (cell, outcome) in outcomes {
        match outcome {
            CellOutcome::Measured(_) => {}
            CellOutcome::LeftOut(reason) => {
                let accelerator = cell.conditions.accelerator.name().to_uppercase();
                let line = format!("{device}: {accelerator} left out: {reason}");
                gather(&mut reasons, line, None);
            }
            CellOutcome::Unfinished(reason) => {
                // A label may hold commas.
                let label = Some(format!("“{}”", cell.label()));
                gather(&mut reasons, format!("error: {reason}"), label);
            }
        }
    }
    let line = |(reason, labels): (String, Vec<String>)| {
        if labels.is_empty() {
            reason
        } else {
            format!("{reason}\n  not measured on {device}: {}", some_of(&labels))
        }
    };
    reasons.into_iter().map(line).collect()
}

/// Adds `label` to the group of `key`, so that what holds for several cells is said once.
fn gather<K: PartialEq>(groups: &mut Vec<(K, Vec<String>)>, key: K, label: Option<String>) {
    match groups.iter_mut().find(|(known, _)| *known == key) {
        Some((_, labels)) => labels.extend(label.filter(|label| !labels.contains(label))),
        None => groups.push((key, label.into_iter().collect())),
    }
}
