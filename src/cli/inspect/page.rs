//! A model's description for the terminal.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde_json::Value;

use super::Inspection;
use crate::audit::{Preflight, fix_suggestion, some_of};
use crate::cli::render::{printable, shortened};
use crate::model::arithmetic::sum;
use crate::model::summary::{Counts, Summary, TensorSummary};
use crate::model::{Difference, Topic};
use crate::record::display::{bytes, counted, number};

const UNKNOWN: &str = "?";
const LONGEST_CELL: usize = 100;

pub fn of(inspection: &Inspection, first: &Summary) -> String {
    let model = inspection.summary;
    let mut parts = vec![
        overview(model),
        signatures(model),
        ops(model),
        weights(model),
        tensors(model),
        table(
            ["SECTION", "MODEL", "SIZE"],
            model.sections.iter().map(|section| {
                let job = section.model_type.clone().unwrap_or_default();
                [section.kind.into(), job, bytes(section.bytes)]
            }),
        ),
        table(
            ["METADATA", ""],
            (model.metadata.iter()).map(|entry| [entry.key.into(), entry.value.into()]),
        ),
    ];
    parts.extend(nodes(model));
    parts.extend((inspection.preflight.as_ref()).map(|found| preflight(model, found)));
    parts.push(inspection.notes.join("\n"));
    parts.extend((inspection.differences.as_ref()).map(|found| differences(first, found)));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

fn overview(model: &Summary) -> String {
    let mut facts = vec![
        model.format.label().to_owned(),
        bytes(model.size_bytes),
        format!("weights {}", shown(model.weight_bytes, bytes)),
        counted(model.signatures.len(), "signature"),
        counted(model.subgraphs.len(), "subgraph"),
    ];
    if let Some(tokens) = model.context_length {
        let bound = if model.context.resizable {
            "up to "
        } else {
            ""
        };
        let declared = model.context.declared.filter(|other| *other != tokens);
        let declared = declared.map(|other| format!(" (its metadata says {other})"));
        facts.push(format!(
            "context {bound}{tokens} tokens{}",
            declared.unwrap_or_default()
        ));
    }
    if model.precompiled {
        facts.push(format!(
            "precompiled for {}",
            model.npu_target.unwrap_or("an NPU")
        ));
    }
    printable(&format!("{}: {}", model.path, facts.join(", ")))
}

fn signatures(model: &Summary) -> String {
    let rows = model.signatures.iter().flat_map(|signature| {
        let graph = &model.subgraphs[signature.subgraph];
        let work = format!("arithmetic {}", shown(graph.arithmetic, amount));
        let head = [
            model.name_of(signature),
            counted(graph.node_count, "node"),
            work,
        ];
        let inputs = ports("  in", &signature.inputs);
        (std::iter::once(head).chain(inputs)).chain(ports("  out", &signature.outputs))
    });
    table(["SIGNATURE", "", ""], rows)
}

/// Ports that differ only in a layer's number take one row.
fn ports(side: &str, ports: &[TensorSummary]) -> Vec<[String; 3]> {
    let mut groups: BTreeMap<_, (usize, usize)> = BTreeMap::new();
    for (position, port) in ports.iter().enumerate() {
        let stem = port
            .name
            .trim_end_matches(|last: char| last.is_ascii_digit());
        groups
            .entry((stem, port.describe()))
            .or_insert((position, 0))
            .1 += 1;
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, (position, _))| *position);
    let row = |((_, kind), (position, count)): (_, (usize, usize))| match count {
        1 => [side.into(), ports[position].name.into(), kind],
        _ => [
            side.into(),
            format!("{} and {} more like it", ports[position].name, count - 1),
            kind,
        ],
    };
    groups.into_iter().map(row).collect()
}

fn ops(model: &Summary) -> String {
    let mut work = BTreeMap::new();
    for (op, arithmetic) in model.main_graphs().flat_map(|graph| &graph.op_arithmetic) {
        let total = work.entry(*op).or_insert(Some(0));
        *total = sum([*total, *arithmetic]);
    }
    let mut counts = Vec::from_iter(model.total(|graph| &graph.op_counts));
    counts.sort_by_key(|(op, nodes)| std::cmp::Reverse((work[op], *nodes)));
    let rows = (counts.into_iter())
        .map(|(op, nodes)| [op.into(), nodes.to_string(), shown(work[op], amount)]);
    let title = match model.signatures.len() {
        1 => "OP",
        _ => "OP (ALL SIGNATURES)",
    };
    table([title, "NODES", "ARITHMETIC"], rows)
}

fn weights(model: &Summary) -> String {
    let rows = model.weights.iter().map(|group| {
        let (values, size) = (shown(group.values, amount), shown(group.bytes, bytes));
        [group.describe(), group.tensors.to_string(), values, size]
    });
    table(["WEIGHTS", "TENSORS", "VALUES", "SIZE"], rows)
}

fn tensors(model: &Summary) -> String {
    let symbols = Vec::from_iter(model.symbolic_dimensions.iter().copied());
    let rows = [
        ("Tensors", list(model.total(|graph| &graph.storage_counts))),
        (
            "Computed types",
            list(model.total(|graph| &graph.type_counts)),
        ),
        (
            "Computed ranks",
            list(model.total(|graph| &graph.rank_counts)),
        ),
        ("Symbolic dimensions", symbols.join(", ")),
        (
            "Composites",
            list(model.total(|graph| &graph.composite_counts)),
        ),
        (
            "Constant ops",
            list(model.total(|graph| graph.constant_op_counts)),
        ),
    ];
    let rows = rows.into_iter().filter(|(_, text)| !text.is_empty());
    let lines = rows.map(|(name, text)| printable(&format!("{name}: {text}")));
    lines.collect::<Vec<_>>().join("\n")
}

fn nodes(model: &Summary) -> impl Iterator<Item = String> {
    model.subgraphs.iter().filter_map(|graph| {
        let rows = graph.nodes.as_ref()?.iter().enumerate().map(|(at, node)| {
            let results: Vec<_> = node.outputs.iter().map(TensorSummary::describe).collect();
            let module = node.module.clone().unwrap_or_default();
            let work = shown(node.arithmetic, amount);
            [
                at.to_string(),
                node.op.into(),
                module,
                results.join("; "),
                work,
            ]
        });
        let nodes = table(["NODE", "OP", "MODULE", "RESULT", "ARITHMETIC"], rows);
        Some(format!(
            "Subgraph {} {}\n{nodes}",
            graph.index,
            printable(graph.name)
        ))
    })
}

fn preflight(model: &Summary, found: &Preflight) -> String {
    let mut lines = vec!["GPU pre-flight (predictions: nothing was run)".to_owned()];
    if found.predicted_refusals.is_empty() {
        lines.push(
            "  No known refusal. The delegate may still refuse an op for its settings.".into(),
        );
    }
    for refusal in &found.predicted_refusals {
        let place = match refusal.modules.as_slice() {
            [] => String::new(),
            modules => format!(" in {}", some_of(modules)),
        };
        let (nodes, ops) = (counted(refusal.nodes, "node"), some_of(&refusal.ops));
        lines.push(printable(&format!(
            "  {}{place}: {nodes} ({ops})",
            refusal.reason
        )));
        lines.push(format!("    {}", refusal.remedy));
    }
    let signatures = model.signatures.iter().zip(&found.predicted_gpu_nodes);
    for (signature, on_gpu) in signatures.filter(|_| !found.predicted_refusals.is_empty()) {
        let (name, all) = (
            model.name_of(signature),
            model.subgraphs[signature.subgraph].node_count,
        );
        lines.push(printable(&format!(
            "  {name}: the GPU would take {on_gpu} of {all} nodes"
        )));
    }
    lines.extend(fix_suggestion(&found.fix_rules).map(|suggestion| format!("  {suggestion}")));
    lines.join("\n")
}

fn differences(first: &Summary, found: &[Difference]) -> String {
    let first = printable(&first.path);
    if found.is_empty() {
        return format!(
            "It has the same structure as {first}. The weights' values are not compared."
        );
    }
    let rows = found.iter().map(|difference| {
        let value = |value: &Value| match (difference.topic, value) {
            (_, Value::Null) => "-".to_owned(),
            (_, Value::String(text)) => text.clone(),
            (Topic::WeightBytes, size) => shown(size.as_u64(), bytes),
            (_, other) => other.to_string(),
        };
        let name = format!("{} {}", label(difference.topic), difference.name);
        [
            name.trim().into(),
            value(&difference.first),
            value(&difference.this),
        ]
    });
    format!(
        "Differences from {first}\n{}",
        table(["", "FIRST", "THIS"], rows)
    )
}

fn label(topic: Topic) -> &'static str {
    match topic {
        Topic::Model | Topic::Port => "",
        Topic::WeightBytes => "weights",
        Topic::Precision => "computed tensors in",
        Topic::Family => "nodes of family",
        Topic::Op => "nodes of",
        Topic::Nodes => "nodes in",
        Topic::Arithmetic => "arithmetic of",
        Topic::Metadata => "metadata",
    }
}

/// Empty without rows.
fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let cell = |text: String| printable(&shortened(&text, LONGEST_CELL));
    let mut table = comfy_table::Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_header(head)
        .add_rows(rows.map(|row| row.map(cell)));
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    match table.is_empty() {
        true => String::new(),
        false => table.trim_fmt(),
    }
}

fn list(counts: Counts<impl Display>) -> String {
    let items = counts.iter().map(|(key, count)| format!("{key} × {count}"));
    items.collect::<Vec<_>>().join(", ")
}

fn shown(value: Option<u64>, show: fn(u64) -> String) -> String {
    value.map_or_else(|| UNKNOWN.to_owned(), show)
}

/// `640`, `12.3 k`, `4.10 G`
fn amount(count: u64) -> String {
    let step = (count.max(1).ilog10() / 3).min(4);
    match ["", "k", "M", "G", "T"][step as usize] {
        "" => count.to_string(),
        unit => format!(
            "{} {unit}",
            number(count as f64 / 1000_f64.powi(step as i32))
        ),
    }
}
