//! The counts of one subgraph, and its nodes.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Counts, TensorSummary, count};
use crate::model::arithmetic::{self, sum};
use crate::model::{Graph, Node, Tensor};

#[derive(Serialize)]
pub struct GraphSummary<'a> {
    pub index: usize,
    pub name: &'a str,
    pub model_type: Option<&'a str>,
    /// Its work is already counted in the composite that calls it.
    pub is_composite_body: bool,
    pub node_count: usize,
    pub op_counts: Counts<&'a str>,
    pub op_arithmetic: BTreeMap<&'a str, Option<u64>>,
    pub arithmetic: Option<u64>,
    pub family_counts: Counts<&'static str>,
    pub composite_counts: Counts<&'a str>,
    pub constant_op_counts: &'a Counts,
    pub storage_counts: Counts<&'static str>,
    /// Of the tensors that are not constants, like the ranks.
    pub type_counts: Counts,
    pub rank_counts: Counts<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Vec<NodeSummary<'a>>>,
}

#[derive(Serialize)]
pub struct NodeSummary<'a> {
    pub op: &'a str,
    pub module: Option<String>,
    pub arithmetic: Option<u64>,
    pub inputs: Vec<TensorSummary<'a>>,
    pub outputs: Vec<TensorSummary<'a>>,
}

impl<'a> GraphSummary<'a> {
    pub(super) fn of(graph: &'a Graph, is_composite_body: bool, with_nodes: bool) -> Self {
        let nodes = || graph.nodes.iter();
        let composites = nodes().filter(|node| node.is_composite());
        let computed = || graph.tensors.iter().filter(|tensor| !tensor.is_constant());
        let mut op_arithmetic = BTreeMap::new();
        for node in nodes() {
            let total = op_arithmetic.entry(node.name()).or_insert(Some(0));
            *total = sum([*total, node.arithmetic]);
        }
        Self {
            index: graph.index,
            name: &graph.name,
            model_type: graph.model_type.as_deref(),
            is_composite_body,
            node_count: graph.nodes.len(),
            op_counts: count(nodes().map(Node::name)),
            op_arithmetic,
            arithmetic: arithmetic::total(nodes()),
            family_counts: count(nodes().map(|node| node.family.name())),
            composite_counts: count(composites.filter_map(|node| node.detail.as_deref())),
            constant_op_counts: &graph.constant_ops,
            storage_counts: count(graph.tensors.iter().map(|tensor| tensor.storage.name())),
            type_counts: (count(computed().map(|tensor| tensor.data_type)).into_iter())
                .map(|(data_type, count)| (data_type.to_string(), count))
                .collect(),
            rank_counts: count(computed().filter(|t| t.is_ranked()).map(Tensor::rank)),
            nodes: with_nodes.then(|| nodes().map(|node| NodeSummary::of(graph, node)).collect()),
        }
    }
}

impl<'a> NodeSummary<'a> {
    fn of(graph: &'a Graph, node: &'a Node) -> Self {
        let tensor = |at: &usize| TensorSummary::of(&graph.tensors[*at].name, &graph.tensors[*at]);
        Self {
            op: node.detail.as_deref().unwrap_or(&node.op),
            module: graph.module_of(node),
            arithmetic: node.arithmetic,
            inputs: node.inputs.iter().map(tensor).collect(),
            outputs: node.outputs.iter().map(tensor).collect(),
        }
    }
}
