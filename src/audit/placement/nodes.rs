//! One graph's placement as it is stored: its nodes, and the figures that follow from them.

use super::flow::{Flow, count};
use super::gpu::widens_weights;
use crate::model::{Graph, arithmetic};
use crate::record::{GraphPlacement, LeftOff, NodePlacement, RanOn};

/// `taken` are the nodes of the requested accelerator, and `place` tells of any node.
pub fn describe(
    graph: &Graph,
    flow: &Flow,
    taken: &[bool],
    place: impl Fn(usize) -> (RanOn, Option<LeftOff>),
) -> GraphPlacement {
    let nodes = graph.nodes.iter().enumerate().map(|(at, node)| {
        let (ran_on, left_off) = place(at);
        NodePlacement {
            op: node.name().to_owned(),
            module: graph.module_of(node),
            ran_on,
            left_off,
            causes: Vec::new(),
        }
    });
    let partitions = flow.partitions(taken);
    let delegated = partitions.taken_sizes().len();
    GraphPlacement {
        name: graph.name.clone(),
        nodes: nodes.collect(),
        delegated_partitions: delegated as u32,
        cpu_partitions: (partitions.count() - delegated) as u32,
        crossing_bytes: crossing_bytes(graph, taken),
        share_by_count: count(taken) as f64 / taken.len().max(1) as f64,
        share_by_arithmetic: share_of_arithmetic(graph, taken),
    }
}

pub fn share_of_arithmetic(graph: &Graph, taken: &[bool]) -> Option<f64> {
    if count(taken) == taken.len() {
        return Some(1.0);
    }
    let whole = arithmetic::total(&graph.nodes).filter(|whole| *whole > 0)?;
    let nodes = graph.nodes.iter().zip(taken);
    let part = arithmetic::total(nodes.filter_map(|(node, taken)| taken.then_some(node)))?;
    Some(part as f64 / whole as f64)
}

/// The tensors made on one side and used on the other, each once.
fn crossing_bytes(graph: &Graph, taken: &[bool]) -> Option<u64> {
    let mut made_on = vec![None; graph.tensors.len()];
    let mut crossing = Vec::new();
    for (node, &side) in graph.nodes.iter().zip(taken) {
        for &input in &node.inputs {
            if made_on[input].take_if(|origin| *origin != side).is_some() {
                crossing.push(graph.tensors[input].bytes());
            }
        }
        if !widens_weights(graph, node) {
            (node.outputs.iter()).for_each(|&output| made_on[output] = Some(side));
        }
    }
    arithmetic::sum(crossing)
}
