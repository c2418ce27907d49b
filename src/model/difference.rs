//! What differs between two models' structures.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::summary::Summary;

/// One figure that two models do not share. It is null for a model that lacks it.
#[derive(Debug, Serialize)]
pub struct ModelDifference {
    pub topic: Topic,
    pub name: String,
    pub first: Value,
    pub this: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Model,
    WeightBytes,
    Precision,
    Family,
    Op,
    Nodes,
    Arithmetic,
    Port,
    Metadata,
}

/// Ops, signatures and metadata are compared only where the two formats name them alike.
pub fn differences(first: &Summary, this: &Summary) -> Vec<ModelDifference> {
    let both_litert = first.format.is_litert() && this.format.is_litert();
    let in_detail = both_litert || first.format == this.format;
    let first = figures(first, in_detail);
    let this = figures(this, in_detail);
    let keys: BTreeSet<_> = first.keys().chain(this.keys()).collect();
    let pairs = keys.into_iter().map(|key| ModelDifference {
        topic: key.0,
        name: key.1.clone(),
        first: first.get(key).cloned().unwrap_or_default(),
        this: this.get(key).cloned().unwrap_or_default(),
    });
    pairs.filter(|pair| pair.first != pair.this).collect()
}

fn figures(model: &Summary, in_detail: bool) -> BTreeMap<(Topic, String), Value> {
    let mut figures = BTreeMap::new();
    let mut add = |topic, name: &str, value| figures.insert((topic, name.to_owned()), value);
    add(Topic::Model, "format", json!(model.format));
    add(Topic::Model, "context length", json!(model.context_length));
    add(Topic::Model, "signatures", json!(model.signatures.len()));
    add(Topic::WeightBytes, "(all)", json!(model.weight_bytes));
    for group in &model.weights {
        add(Topic::WeightBytes, &group.describe(), json!(group.bytes));
    }
    for (data_type, tensors) in model.total(|graph| &graph.type_counts) {
        add(Topic::Precision, &data_type, json!(tensors));
    }
    if !in_detail {
        for (family, nodes) in model.total(|graph| &graph.family_counts) {
            add(Topic::Family, family, json!(nodes));
        }
        return figures;
    }
    for (op, nodes) in model.total(|graph| &graph.op_counts) {
        add(Topic::Op, op, json!(nodes));
    }
    for signature in &model.signatures {
        let name = model.name_of(signature);
        let graph = &model.subgraphs[signature.subgraph];
        add(Topic::Nodes, &name, json!(graph.node_count));
        add(Topic::Arithmetic, &name, json!(graph.arithmetic));
        for (side, ports) in [("in", &signature.inputs), ("out", &signature.outputs)] {
            for port in ports {
                let name = format!("{name} {side} {}", port.name);
                add(Topic::Port, &name, json!(port.describe()));
            }
        }
    }
    for entry in &model.metadata {
        add(Topic::Metadata, entry.key, json!(entry.value));
    }
    figures
}
