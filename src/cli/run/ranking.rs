//! Ranks the variants, runtimes, accelerators and settings of one model, and names the one to ship.

use std::collections::{BTreeSet, HashMap};

use comfy_table::ContentArrangement;

use super::summary::{accelerator_name, device_name};
use crate::audit::quality::{cosine, share};
use crate::audit::some_of;
use crate::cli::text;
use crate::plan::Cell;
use crate::record::display::bytes;
use crate::record::{Estimate, Metric};
use crate::result::{CellResult, distinguishing, fastest_first, grouped};

struct Candidate<'a> {
    result: &'a CellResult,
    /// What tells it from the others.
    name: String,
    metric: Metric,
    speed: Estimate,
}

/// One ranking for each device and workload on which a model has several cells.
pub fn of(cells: &[(&Cell, &CellResult)]) -> String {
    // Files that share an id are one model, so they all take the family of the first.
    let mut families = HashMap::new();
    for (cell, _) in cells {
        let model = (&cell.subject.info.id, work(cell));
        families.entry(model).or_insert_with(|| family(cell));
    }
    let new_sides = cells.iter().filter(|(cell, _)| !cell.is_base);
    let groups = grouped(new_sides, |(cell, result)| {
        let family = families[&(&cell.subject.info.id, work(cell))].clone();
        (result.device.slug.clone(), work(cell), family)
    });
    let mut text = String::new();
    let mut one_liners = String::new();
    let mut has_single_samples = false;
    for group in groups.into_values() {
        let candidates = candidates(&Vec::from_iter(group.iter().map(|(_, result)| *result)));
        let has_limits = (group.iter()).any(|(cell, _)| !cell.subject.entry.budgets.is_empty());
        match &candidates[..] {
            [] | [_] => continue,
            // The run's own table says all about one file on two accelerators.
            [a, b] if a.result.model == b.result.model && a.result.backend != b.result.backend => {
                one_liners += &as_line(&candidates, has_limits);
            }
            _ => text += &as_table(&candidates, has_limits),
        }
        has_single_samples |= candidates.iter().any(|it| it.speed.samples == 1);
    }
    if !one_liners.is_empty() {
        text += &format!("\n{one_liners}");
    }
    if has_single_samples {
        text +=
            "\nOne sample each cannot tell close speeds apart; leave out --repeats 1 for that.\n";
    }
    text
}

/// Cells that do different work are not ranked together.
fn work(cell: &Cell) -> String {
    let conditions = &cell.conditions;
    let case = cell.subject.case(&cell.conditions);
    let tokens = (conditions.prefill_tokens, conditions.decode_tokens);
    format!("{:?} {:04} {tokens:?}", case.signature, case.shape_number)
}

/// Models are variants of one if they share their data or reference, or else their ports' sizes.
fn family(cell: &Cell) -> String {
    let model = &cell.subject.model;
    let case = cell.subject.case(&cell.conditions);
    let reference = case.reference.as_ref().map(|reference| &reference.sha256);
    let signature = model.signature(case.signature.as_deref());
    match signature.filter(|_| case.digest.is_none() && reference.is_none()) {
        Some(signature) => {
            let tensors = &model.graph_of(signature).tensors;
            let ports = signature.inputs.iter().chain(&signature.outputs);
            let mut sizes = Vec::from_iter(ports.map(|port| tensors[port.tensor].elements()));
            sizes.sort_unstable();
            format!("{sizes:?}")
        }
        None => format!("{:?} {reference:?}", case.digest),
    }
}

/// The results that have a speed, the fastest first.
fn candidates<'a>(results: &[&'a CellResult]) -> Vec<Candidate<'a>> {
    let mut candidates = Vec::from_iter(results.iter().filter_map(|&result| {
        let (metric, speed) = result.headline()?;
        Some(Candidate {
            result,
            name: name(result, results),
            metric,
            speed,
        })
    }));
    candidates.sort_by(|a, b| fastest_first(a.result.headline(), b.result.headline()));
    candidates
}

/// `digits_int8 on the GPU, fp32`, with only the settings that differ within the ranking.
fn name(result: &CellResult, all: &[&CellResult]) -> String {
    let model = &result.model.id;
    let accelerator = accelerator_name(result);
    let mut parts = vec![format!("{model} on the {accelerator}")];
    let runtime = distinguishing(result, all, |it| vec![it.setup.runtime_label()]);
    let engine = distinguishing(result, all, |it| Vec::from_iter(it.setup.engine.clone()));
    parts.extend(if runtime.is_empty() { engine } else { runtime });
    let mut alike = all.to_vec();
    alike.retain(|it| it.backend == result.backend && it.setup.runtime == result.setup.runtime);
    parts.extend(distinguishing(result, &alike, |it| it.conditions.phrases()));
    parts.join(", ")
}

impl Candidate<'_> {
    /// Why it cannot be shipped.
    fn obstacle(&self) -> Option<String> {
        match self.result.verdict() {
            verdict if verdict.is_failure() => Some(verdict.to_string()),
            _ => (!self.result.broken_budgets().is_empty()).then(|| "breaks a limit".to_owned()),
        }
    }

    fn accuracy_interval(&self) -> Option<(f64, f64)> {
        self.result.audit.quality.as_ref()?.accuracy_interval
    }

    fn quality(&self) -> String {
        let [accuracy, perplexity, lowest_cosine, ..] =
            self.result.quality_figures().map(|(_, value)| value);
        let figures = [
            accuracy.map(|value| format!("accuracy {}", share(value))),
            perplexity.map(|value| format!("perplexity {value:.2}")),
            lowest_cosine.map(|value| format!("cosine {}", cosine(value))),
        ];
        Vec::from_iter(figures.into_iter().flatten()).join(", ")
    }
}

fn overlap(left: (f64, f64), right: (f64, f64)) -> bool {
    left.0 <= right.1 && right.0 <= left.1
}

/// A candidate whose interval overlaps that of the first of a rank shares the rank.
fn ranks<'a>(candidates: &'a [Candidate<'a>]) -> Vec<Vec<&'a Candidate<'a>>> {
    let interval = |it: &Candidate| (it.speed.low, it.speed.high);
    let mut ranks: Vec<Vec<&Candidate>> = Vec::new();
    for candidate in candidates {
        match ranks.last_mut() {
            Some(rank) if overlap(interval(rank[0]), interval(candidate)) => rank.push(candidate),
            _ => ranks.push(vec![candidate]),
        }
    }
    ranks
}

/// The device and the workload.
fn place(candidates: &[Candidate]) -> String {
    let first = candidates[0].result;
    match first.conditions.workload() {
        Some(workload) => format!("{}, {workload}", device_name(first)),
        None => device_name(first),
    }
}

fn as_line(candidates: &[Candidate], has_limits: bool) -> String {
    let mut conclusions = conclusions(candidates, has_limits);
    // A tie with a cell that does not work helps nobody to choose.
    if candidates.iter().any(|it| it.obstacle().is_some()) {
        conclusions.truncate(1);
    }
    format!("On {}: {}\n", place(candidates), conclusions.join(" "))
}

fn as_table(candidates: &[Candidate], has_limits: bool) -> String {
    let mut rows = Vec::new();
    for (number, rank) in (1..).zip(ranks(candidates)) {
        for candidate in rank {
            let memory = candidate.result.figures.get(&Metric::PeakMemMb);
            let row = [
                Some(format!("{number}")),
                Some(candidate.name.clone()),
                Some(candidate.speed.show(candidate.metric)),
                memory.map(|memory| Metric::PeakMemMb.show(memory.median)),
                candidate.result.model.size_bytes.map(bytes),
                Some(candidate.quality()),
                candidate.obstacle(),
            ];
            rows.push(row.map(Option::unwrap_or_default));
        }
    }
    let header = [
        "#",
        "Variant",
        "Speed (interval)",
        "Memory",
        "Size",
        "Quality",
        "",
    ];
    let mut table = text::table(&header, rows);
    table.set_content_arrangement(ContentArrangement::Dynamic);
    let models = BTreeSet::from_iter(candidates.iter().map(|it| it.result.model.id.clone()));
    let models = some_of(&Vec::from_iter(models));
    let place = place(candidates);
    let table = table.trim_fmt();
    let conclusions = conclusions(candidates, has_limits).join("\n");
    format!("\nRanking of {models} on {place}:\n{table}\n{conclusions}\n")
}

fn conclusions(candidates: &[Candidate], has_limits: bool) -> Vec<String> {
    let condition = if has_limits {
        "keeps the limits"
    } else {
        "works"
    };
    let mut lines = vec![match candidates.iter().find(|it| it.obstacle().is_none()) {
        Some(best) => format!("The fastest that {condition} is {}.", best.name),
        None => format!("None of them {condition}."),
    }];
    let mut add_tie = |words: &str, tied: &[&Candidate]| {
        let names = Vec::from_iter(tied.iter().map(|it| it.name.as_str())).join("; ");
        lines.extend((tied.len() > 1).then(|| format!("These {words}: {names}.")));
    };
    for rank in ranks(candidates) {
        add_tie("cannot be told apart in speed", &rank);
    }
    let intervals = candidates.iter().filter_map(Candidate::accuracy_interval);
    if let Some(best) = intervals.max_by(|left, right| left.0.total_cmp(&right.0)) {
        let mut tied = Vec::from_iter(candidates);
        tied.retain(|it| it.accuracy_interval().is_some_and(|own| overlap(own, best)));
        add_tie("have overlapping intervals of accuracy", &tied);
    }
    lines
}
