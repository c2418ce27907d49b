//! Ranks the variants, runtimes, accelerators and settings of one model, and names the one to ship.

use comfy_table::{ContentArrangement, Table, presets};

use crate::audit::quality::{cosine, share};
use crate::audit::some_of;
use crate::plan::Cell;
use crate::record::display::{Better, bytes};
use crate::record::{Estimate, Metric};
use crate::result::{CellResult, grouped};

struct Candidate<'a> {
    result: &'a CellResult,
    /// What tells it from the others.
    name: String,
    metric: Metric,
    speed: Estimate,
}

/// One ranking for each device and workload on which a model has several cells.
pub fn of(cells: &[(&Cell, &CellResult)]) -> String {
    let new_sides = cells.iter().filter(|(cell, _)| !cell.is_base);
    let groups = grouped(new_sides, |(cell, result)| {
        let same_id = |(other, _): &&(&Cell, _)| {
            other.subject.info.id == cell.subject.info.id && work(other) == work(cell)
        };
        let (first, _) = cells.iter().find(same_id).unwrap_or(&cells[0]);
        (result.device.slug.clone(), work(cell), family(first))
    });
    let (mut text, mut one_liners, mut has_single_samples) = (String::new(), String::new(), false);
    for group in groups.into_values() {
        let results = Vec::from_iter(group.iter().map(|(_, result)| *result));
        let mut candidates = Vec::from_iter(results.iter().filter_map(|result| {
            let (metric, speed) = result.headline()?;
            Some(Candidate {
                result,
                name: name(result, &results),
                metric,
                speed,
            })
        }));
        let time = |candidate: &Candidate| match candidate.metric.better() {
            Some(Better::Higher) => -candidate.speed.median,
            _ => candidate.speed.median,
        };
        candidates.sort_by(|left, right| time(left).total_cmp(&time(right)));
        if candidates.len() > 1 {
            let has_limits = group
                .iter()
                .any(|(cell, _)| !cell.subject.entry.budgets.is_empty());
            match render(&candidates, has_limits) {
                line if line.lines().count() == 1 => one_liners += &line,
                table => text += &table,
            }
            has_single_samples |= candidates.iter().any(|it| it.speed.samples == 1);
        }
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
    let (conditions, case) = (&cell.conditions, cell.subject.case(&cell.conditions));
    let tokens = (conditions.prefill_tokens, conditions.decode_tokens);
    format!("{:?} {:04} {tokens:?}", case.signature, case.shape_number)
}

/// Models are variants of one if they share their data or reference, or else their ports' sizes.
fn family(cell: &Cell) -> String {
    let (model, case) = (&cell.subject.model, cell.subject.case(&cell.conditions));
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

/// `digits_int8 on the GPU, fp32`, with only the settings that differ within the ranking.
fn name(result: &CellResult, all: &[&CellResult]) -> String {
    let software = if result.audit.gpu_adapter.iter().any(|gpu| gpu.software) {
        "software "
    } else {
        ""
    };
    let accelerator = result.conditions.accelerator.name().to_uppercase();
    let mut parts = vec![format!(
        "{} on the {software}{accelerator}",
        result.model.id
    )];
    let varies = |of: fn(&CellResult) -> String| {
        all.iter()
            .any(|other| of(other) != of(result))
            .then(|| of(result))
    };
    let runtime = varies(|it| it.setup.runtime_label());
    parts.extend(runtime.or_else(|| varies(|it| it.setup.engine.clone().unwrap_or_default())));
    let on_same_accelerator = || {
        (all.iter()).filter(|other| {
            other.conditions.accelerator == result.conditions.accelerator
                && other.setup.runtime == result.setup.runtime
        })
    };
    let is_telling = |phrase: &String| {
        on_same_accelerator().any(|other| !other.conditions.phrases().contains(phrase))
    };
    parts.extend(result.conditions.phrases().into_iter().filter(is_telling));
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

    fn is_as_fast_as(&self, other: &Self) -> bool {
        overlap(
            (self.speed.low, self.speed.high),
            (other.speed.low, other.speed.high),
        )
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

/// `candidates` are in order of speed.
fn render(candidates: &[Candidate], has_limits: bool) -> String {
    let first = candidates[0].result;
    let stand_in = if first.device.stand_in {
        " (stand-in)"
    } else {
        ""
    };
    let workload =
        (first.conditions.workload()).map_or(String::new(), |workload| format!(", {workload}"));
    let place = format!("{}{stand_in}{workload}", first.device.slug);

    // A candidate whose interval overlaps that of the first of a rank shares the rank.
    let mut ranks: Vec<Vec<&Candidate>> = Vec::new();
    for candidate in candidates {
        match ranks
            .last_mut()
            .filter(|rank| rank[0].is_as_fast_as(candidate))
        {
            Some(rank) => rank.push(candidate),
            None => ranks.push(vec![candidate]),
        }
    }
    let conclusions = conclusions(candidates, &ranks, has_limits);
    // The run's own table says all about one file on two accelerators.
    if let [one, other] = candidates
        && one.result.model == other.result.model
        && one.result.backend != other.result.backend
    {
        // A tie with a cell that does not work helps nobody to choose.
        let both_work = candidates.iter().all(|it| it.obstacle().is_none());
        let shown = if both_work {
            &conclusions[..]
        } else {
            &conclusions[..1]
        };
        return format!("On {place}: {}\n", shown.join(" "));
    }
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_header([
            "#",
            "Variant",
            "Speed (interval)",
            "Memory",
            "Size",
            "Quality",
            "",
        ]);
    for (number, rank) in (1..).zip(&ranks) {
        table.add_rows(rank.iter().map(|candidate| {
            let result = candidate.result;
            let memory = result.figures.get(&Metric::PeakMemMb);
            [
                Some(format!("{number}")),
                Some(candidate.name.clone()),
                Some(candidate.speed.show(candidate.metric)),
                memory.map(|memory| Metric::PeakMemMb.show(memory.median)),
                result.model.size_bytes.map(bytes),
                Some(candidate.quality()),
                candidate.obstacle(),
            ]
            .map(Option::unwrap_or_default)
        }));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    let mut models = Vec::from_iter(candidates.iter().map(|it| it.result.model.id.clone()));
    models.sort_unstable();
    models.dedup();
    let (models, table) = (some_of(&models), table.trim_fmt());
    format!(
        "\nRanking of {models} on {place}:\n{table}\n{}\n",
        conclusions.join("\n")
    )
}

fn conclusions(
    candidates: &[Candidate],
    ranks: &[Vec<&Candidate>],
    has_limits: bool,
) -> Vec<String> {
    let names =
        |tied: &[&Candidate]| Vec::from_iter(tied.iter().map(|it| it.name.as_str())).join("; ");
    let best = candidates.iter().find(|it| it.obstacle().is_none());
    let condition = if has_limits {
        "keeps the limits"
    } else {
        "works"
    };
    let mut lines = vec![match best {
        Some(best) => format!("The fastest that {condition} is {}.", best.name),
        None => format!("None of them {condition}."),
    }];
    let ties = ranks.iter().filter(|rank| rank.len() > 1);
    lines.extend(ties.map(|rank| format!("These cannot be told apart in speed: {}.", names(rank))));
    let intervals = || candidates.iter().filter_map(Candidate::accuracy_interval);
    if let Some(best) = intervals().max_by(|left, right| left.0.total_cmp(&right.0)) {
        let is_as_accurate =
            |it: &&Candidate| it.accuracy_interval().is_some_and(|own| overlap(own, best));
        if let tied @ [_, _, ..] =
            Vec::from_iter(candidates.iter().filter(is_as_accurate)).as_slice()
        {
            lines.push(format!(
                "These have overlapping intervals of accuracy: {}.",
                names(tied)
            ));
        }
    }
    lines
}
