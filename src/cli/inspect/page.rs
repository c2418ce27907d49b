//! A model's description for the terminal.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde_json::Value;

use super::Inspection;
use crate::audit::{LargeTensor, Preflight, fix_suggestion, some_of};
use crate::cli::text::{self, printable, truncated};
use crate::model::arithmetic::sum;
use crate::model::summary::{Counts, Summary, TensorSummary};
use crate::model::{ModelDifference, Topic};
use crate::record::display::{bytes, counted, number};
use crate::result::grouped;

const UNKNOWN: &str = "?";
const LONGEST_CELL: usize = 100;

pub fn of(inspection: &Inspection, first: &Summary) -> String {
    let model = inspection.summary;
    let sections = model.sections.iter().map(|section| {
        let job = section.model_type.clone().unwrap_or_default();
        [section.kind.into(), job, bytes(section.bytes)]
    });
    let metadata = (model.metadata.iter()).map(|entry| [entry.key.into(), entry.value.into()]);
    let mut parts = vec![
        overview(model),
        signatures(model),
        ops(model),
        weights(model),
        tensors(model),
        table(["SECTION", "MODEL", "SIZE"], sections),
        table(["METADATA", ""], metadata),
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
        let mut context = if model.context.resizable {
            format!("context up to {tokens} tokens")
        } else {
            format!("context {tokens} tokens")
        };
        let declared = model.context.declared.filter(|other| *other != tokens);
        context.extend(declared.map(|other| format!(" (its metadata says {other})")));
        facts.push(context);
    }
    if model.precompiled {
        let target = model.npu_target.unwrap_or("an NPU");
        facts.push(format!("precompiled for {target}"));
    }
    printable(&format!("{}: {}", model.path, facts.join(", ")))
}

fn signatures(model: &Summary) -> String {
    let rows = model.signatures.iter().flat_map(|signature| {
        let graph = &model.subgraphs[signature.subgraph];
        let work = format!("arithmetic {}", shown(graph.arithmetic, amount));
        let nodes = counted(graph.node_count, "node");
        let mut rows = vec![[model.name_of(signature), nodes, work]];
        rows.extend(ports("  in", &signature.inputs));
        rows.extend(ports("  out", &signature.outputs));
        rows
    });
    table(["SIGNATURE", "", ""], rows)
}

/// Ports that differ only in a layer's number take one row.
fn ports(side: &str, ports: &[TensorSummary]) -> Vec<[String; 3]> {
    let groups = grouped(ports.iter().enumerate(), |&(_, port)| {
        let stem = (port.name).trim_end_matches(|last: char| last.is_ascii_digit());
        (stem, port.describe())
    });
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|group| group[0].0);
    let rows = groups.iter().map(|group| {
        let (_, first) = group[0];
        let name = match group.len() - 1 {
            0 => first.name.into(),
            more => format!("{} and {more} more like it", first.name),
        };
        [side.into(), name, first.describe()]
    });
    rows.collect()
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
        let values = shown(group.values, amount);
        let size = shown(group.bytes, bytes);
        [group.describe(), group.tensors.to_string(), values, size]
    });
    table(["WEIGHTS", "TENSORS", "VALUES", "SIZE"], rows)
}

fn tensors(model: &Summary) -> String {
    let symbols = Vec::from_iter(model.symbolic_dimensions.iter().copied());
    let composites = list(model.total(|graph| &graph.composite_counts));
    let constant_ops = list(model.total(|graph| graph.constant_op_counts));
    let rows = [
        ("Tensors", list(model.total(|it| &it.storage_counts))),
        ("Computed types", list(model.total(|it| &it.type_counts))),
        ("Computed ranks", list(model.total(|it| &it.rank_counts))),
        ("Symbolic dimensions", symbols.join(", ")),
        ("Composites", composites),
        ("Constant ops", constant_ops),
    ];
    let rows = rows.into_iter().filter(|(_, text)| !text.is_empty());
    let lines = rows.map(|(name, text)| printable(&format!("{name}: {text}")));
    lines.collect::<Vec<_>>().join("\n")
}

fn nodes(model: &Summary) -> impl Iterator<Item = String> {
    model.subgraphs.iter().filter_map(|graph| {
        let rows = graph.nodes.as_ref()?.iter().enumerate().map(|(at, node)| {
            let results = Vec::from_iter(node.outputs.iter().map(TensorSummary::describe));
            let results = results.join("; ");
            let work = shown(node.arithmetic, amount);
            let module = node.module.clone().unwrap_or_default();
            [at.to_string(), node.op.into(), module, results, work]
        });
        let nodes = table(["NODE", "OP", "MODULE", "RESULT", "ARITHMETIC"], rows);
        let name = printable(graph.name);
        Some(format!("Subgraph {} {name}\n{nodes}", graph.index))
    })
}

fn preflight(model: &Summary, found: &Preflight) -> String {
    let mut lines = Vec::new();
    for refusal in &found.predicted_refusals {
        let mut reason = refusal.reason.to_string();
        if !refusal.modules.is_empty() {
            reason += &format!(" in {}", some_of(&refusal.modules));
        }
        let nodes = counted(refusal.nodes, "node");
        let ops = some_of(&refusal.ops);
        lines.push(format!("{reason}: {nodes} ({ops})"));
        lines.push(format!("  {}", refusal.remedy));
    }
    if found.predicted_refusals.is_empty() {
        lines
            .push("No known refusal. The delegate may still refuse an op for its settings.".into());
    } else {
        for (signature, taken) in model.signatures.iter().zip(&found.predicted_gpu_nodes) {
            let name = model.name_of(signature);
            let all = model.subgraphs[signature.subgraph].node_count;
            lines.push(format!("{name}: the GPU would take {taken} of {all} nodes"));
        }
    }
    for fault in &found.predicted_faults {
        let nodes = counted(fault.nodes, "node");
        lines.push(format!(
            "accepted, but likely to go wrong: {nodes} ({})",
            some_of(&fault.ops)
        ));
        lines.push(format!("  {}", fault.cause));
    }
    if let Some(largest) = found.large_tensors.first() {
        let tensors = counted(found.large_tensors.len(), "tensor");
        let size = bytes(largest.bytes);
        let LargeTensor {
            node, op, graph, ..
        } = largest;
        lines.push(format!("too large for many phones: {tensors}"));
        lines.push(format!(
            "  The largest takes {size}, and is the result of node {node} ({op}) in {graph}."
        ));
    }
    lines.extend(fix_suggestion(&found.fix_rules));
    text::section("GPU pre-flight (predictions: nothing was run)", lines).unwrap_or_default()
}

fn differences(first: &Summary, found: &[ModelDifference]) -> String {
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
        let [first, this] = [&difference.first, &difference.this].map(value);
        [name.trim().into(), first, this]
    });
    let table = table(["", "FIRST", "THIS"], rows);
    format!("Differences from {first}\n{table}")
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
    let rows = rows.map(|row| row.map(|text| truncated(&text, LONGEST_CELL)));
    let table = text::table(&head, rows);
    if table.is_empty() {
        String::new()
    } else {
        table.trim_fmt()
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
    let scaled = number(count as f64 / 1000_f64.powi(step as i32));
    match ["", "k", "M", "G", "T"][step as usize] {
        "" => count.to_string(),
        unit => format!("{scaled} {unit}"),
    }
}
