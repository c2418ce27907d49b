//! Sums the profiler's kernels by op and by source module.

use std::collections::{BTreeMap, HashSet};

use super::placement::flow::Flow;
use crate::model::{Graph, Model, Node, OpFamily};
use crate::record::{Accelerator, OpProfile, ProfileRow};
use crate::runner::wire::Kernel;

const NO_MODULE: &str = "(unknown)";

/// How the names of XNNPACK's kernels start, and the ops that they come from. It may run a
/// convolution as a matrix product, so those are one class.
const CLASSES: [(&[&str], &[&str]); 8] = [
    (
        &[
            "Fully Connected",
            "Convolution",
            "Deconvolution",
            "Batch Matrix",
            "Dynamic Fully",
        ],
        &[
            "FULLY_CONNECTED",
            "CONV_2D",
            "DEPTHWISE_CONV_2D",
            "TRANSPOSE_CONV",
            "BATCH_MATMUL",
        ],
    ),
    (&["Add "], &["ADD"]),
    (&["Multiply "], &["MUL"]),
    (&["Softmax"], &["SOFTMAX"]),
    (&["Max Pooling"], &["MAX_POOL_2D"]),
    (&["Average Pooling"], &["AVERAGE_POOL_2D"]),
    (&["Constant Pad"], &["PAD"]),
    (&["Transpose"], &["TRANSPOSE"]),
];

/// `graph` is the signature that ran.
pub fn summarise(
    model: &Model,
    graph: &Graph,
    accelerator: Accelerator,
    kernels: &[Kernel],
) -> OpProfile {
    let ops: HashSet<_> = model.nodes().map(Node::name).collect();
    let calls_graphs = |node: &&Node| node.family == OpFamily::ControlFlow || node.is_composite();
    let callers: HashSet<_> = model.nodes().filter(calls_graphs).map(Node::name).collect();
    // The time of a loop, or of a delegate that lists its kernels, is in the kernels after it.
    let is_wrapper = |at: usize| {
        let name = kernels[at].name.as_str();
        let lists_kernels = kernels.get(at + 1).is_some_and(|next| next.node.is_none());
        kernels[at].node.is_some()
            && (callers.contains(name) || (!ops.contains(name) && lists_kernels))
    };

    let mut sources = Vec::from_iter(kernels.iter().map(|kernel| named_node(model, kernel)));
    if accelerator == Accelerator::Cpu && callers.is_empty() {
        pair_with_xnnpack(graph, kernels, &mut sources);
    }
    let timed = || (0..kernels.len()).filter(|at| !is_wrapper(*at));
    let op_of = |at: usize| sources[at].map_or(kernels[at].name.as_str(), |(_, node)| node.name());
    let module_of = |at: usize| sources[at].and_then(|(graph, node)| graph.module_of(node));
    let has_modules = timed().any(|at| module_of(at).is_some());
    let in_module = |at| (module_of(at).unwrap_or(NO_MODULE.into()), kernels[at].ms);
    OpProfile {
        by_op: rows(timed().map(|at| (op_of(at).to_owned(), kernels[at].ms))),
        by_module: if has_modules {
            rows(timed().map(in_module))
        } else {
            Vec::new()
        },
    }
}

/// The node that a kernel computes, and its graph.
type SourceNode<'a> = Option<(&'a Graph, &'a Node)>;

fn named_node<'a>(model: &'a Model, kernel: &Kernel) -> SourceNode<'a> {
    let (graph, node) = kernel.node?;
    let graph = model.graphs().get(graph)?;
    let node = graph.nodes.get(node)?;
    (node.name() == kernel.name).then_some((graph, node))
}

/// XNNPACK does not say which node a kernel is for, but keeps the nodes' order. Where a class
/// has as many kernels as nodes, they pair up.
fn pair_with_xnnpack<'a>(graph: &'a Graph, kernels: &[Kernel], sources: &mut [SourceNode<'a>]) {
    let plain: HashSet<_> = kernels.iter().filter_map(|kernel| kernel.node).collect();
    let is_taken = |at| !plain.contains(&(graph.index, at));
    let taken: Vec<_> = (0..graph.nodes.len()).map(is_taken).collect();
    let mut order = Flow::of(graph).partitions(&taken).order();
    order.retain(|at| taken[*at]);
    for (names, ops) in CLASSES {
        let nodes = order.iter().map(|at| &graph.nodes[*at]);
        let nodes: Vec<_> = nodes.filter(|node| ops.contains(&node.name())).collect();
        let is_in_class = |at: &usize| names.iter().any(|name| kernels[*at].name.starts_with(name));
        let members: Vec<_> = (0..kernels.len()).filter(is_in_class).collect();
        if members.len() == nodes.len() {
            for (member, node) in members.into_iter().zip(nodes) {
                sources[member] = Some((graph, node));
            }
        }
    }
}

fn rows(times: impl Iterator<Item = (String, f64)>) -> Vec<ProfileRow> {
    let mut totals: BTreeMap<String, (u32, f64)> = BTreeMap::new();
    for (name, ms) in times {
        let (nodes, total) = totals.entry(name).or_default();
        *nodes += 1;
        *total += ms;
    }
    let row = |(name, (nodes, ms)): (_, (_, f64))| ProfileRow {
        name,
        nodes,
        // The profiler counts whole microseconds.
        ms: (ms * 1e3).round() / 1e3,
    };
    let mut rows: Vec<_> = totals.into_iter().map(row).collect();
    rows.sort_by(|one, other| other.ms.total_cmp(&one.ms));
    rows
}
