//! Decides which nodes go into each piece.

use std::collections::{BTreeSet, HashMap};

use half::f16;

use crate::model::{DataType, Graph, Node, Storage};
use crate::rewrite::graph::EditableGraph;

/// The results of one delegated piece, as floats. The device holds about ten times as much: a copy
/// for each sample, and the buffers of two runtimes.
const MAX_BYTES: u64 = 32 << 20;
/// Each result is a buffer of its own, however small it is.
const MAX_NODES: usize = 256;

/// Nodes that run together, in the order of execution.
#[derive(Debug, PartialEq)]
pub struct Group {
    pub nodes: Vec<usize>,
    pub is_delegated: bool,
}

pub struct Schedule<'a> {
    graph: &'a Graph,
    /// The tensors that the caller gives, or that a node computes from those.
    varying: BTreeSet<usize>,
    /// For each tensor that is computed from constants alone, its node.
    weight_makers: HashMap<usize, usize>,
    /// For each result that must stay fused with its one reader, its node.
    fused: HashMap<usize, usize>,
}

impl<'a> Schedule<'a> {
    pub fn new(graph: &'a Graph, whole: &EditableGraph, is_delegated: &[bool]) -> Self {
        let mut varying = BTreeSet::from_iter(graph.inputs.iter().copied());
        let mut weight_makers = HashMap::new();
        for (index, node) in graph.nodes.iter().enumerate() {
            let is_fixed = |input: &usize| {
                !varying.contains(input) && graph.tensors[*input].storage != Storage::State
            };
            // What the CPU computes for a delegate reaches it as an input, whatever it is made of.
            let travels_with_its_reader = is_delegated[index]
                || matches!(node.name(), "DEQUANTIZE" | "DENSIFY")
                || makes_a_handle(graph, node);
            if travels_with_its_reader && node.inputs.iter().all(is_fixed) {
                weight_makers.extend(node.outputs.iter().map(|output| (*output, index)));
            } else {
                varying.extend(&node.outputs);
            }
        }
        Self {
            graph,
            varying,
            weight_makers,
            fused: infinite_paddings(graph, whole, is_delegated),
        }
    }

    /// Whether a tensor is computed from constants. Every piece that reads it computes it again,
    /// because a delegate takes a weight in another way than an input.
    pub fn is_weight(&self, tensor: usize) -> bool {
        self.weight_makers.contains_key(&tensor)
    }

    /// Whether a piece that does not compute this tensor must be given it. That is not so for a
    /// constant, even one that has no bytes because it has no elements.
    pub fn is_fed(&self, tensor: usize) -> bool {
        self.varying.contains(&tensor) && !self.is_fused(tensor)
    }

    /// Whether a result stays between its node and its reader, so that the two are checked as one.
    pub fn is_fused(&self, tensor: usize) -> bool {
        self.fused.contains_key(&tensor)
    }

    /// The nodes that compute the weights of `nodes`, in the order of execution.
    pub fn weight_makers_of(&self, nodes: &[usize]) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        let mut pending = nodes.to_vec();
        while let Some(node) = pending.pop() {
            let inputs = self.graph.nodes[node].inputs.iter();
            let makers = inputs.filter_map(|input| self.weight_makers.get(input));
            pending.extend(makers.filter(|maker| found.insert(**maker)));
        }
        found
    }

    /// Like the runtime, this takes all the nodes that are ready on one side before it changes sides.
    pub fn groups(&self, is_delegated: &[bool]) -> Vec<Group> {
        let mut turn_of_tensor = HashMap::new();
        let mut turns: Vec<Vec<usize>> = Vec::new();
        for (index, node) in self.graph.nodes.iter().enumerate() {
            if node.outputs.iter().any(|output| self.is_weight(*output)) {
                continue;
            }
            // The CPU has the even turns, and the accelerator the odd ones.
            let inputs = node.inputs.iter().filter_map(|it| turn_of_tensor.get(it));
            let ready: usize = inputs.copied().max().unwrap_or(0);
            let turn = ready + (ready + usize::from(is_delegated[index])) % 2;
            turn_of_tensor.extend(node.outputs.iter().map(|output| (*output, turn)));
            turns.resize(turns.len().max(turn + 1), Vec::new());
            turns[turn].push(index);
        }
        let mut groups = Vec::new();
        for (turn, nodes) in turns.into_iter().enumerate() {
            if turn % 2 == 1 {
                groups.extend(self.within_limits(nodes));
            } else if !nodes.is_empty() {
                groups.push(Group {
                    nodes,
                    is_delegated: false,
                });
            }
        }
        groups
    }

    fn within_limits(&self, nodes: Vec<usize>) -> Vec<Group> {
        let mut groups: Vec<Group> = Vec::new();
        let mut used: u64 = 0;
        for index in nodes {
            let node = &self.graph.nodes[index];
            if node.outputs.iter().any(|result| self.is_fused(*result)) {
                continue;
            }
            let fused = node.inputs.iter().filter_map(|input| self.fused.get(input));
            let together = Vec::from_iter(fused.copied().chain([index]));
            let results = node.outputs.iter();
            let values = results.map(|result| self.graph.tensors[*result].elements().unwrap_or(0));
            let bytes = values.fold(0, u64::saturating_add).saturating_mul(4);
            used = used.saturating_add(bytes);
            match groups.last_mut() {
                Some(group) if used <= MAX_BYTES && group.nodes.len() < MAX_NODES => {
                    group.nodes.extend(together);
                }
                _ => {
                    used = bytes;
                    groups.push(Group {
                        nodes: together,
                        is_delegated: true,
                    });
                }
            }
        }
        groups
    }
}

/// A variable's handle cannot leave a model.
fn makes_a_handle(graph: &Graph, node: &Node) -> bool {
    let is_handle = |output: &usize| graph.tensors[*output].data_type == DataType::RESOURCE;
    node.outputs.iter().any(is_handle)
}

/// PyTorch pads with minus infinity before it pools. The GPU delegate fuses the two, and cannot
/// compile that padding on its own.
fn infinite_paddings(
    graph: &Graph,
    whole: &EditableGraph,
    is_delegated: &[bool],
) -> HashMap<usize, usize> {
    let mut paddings = HashMap::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        let ("PADV2", &[_, _, value], &[result]) =
            (node.name(), &node.inputs[..], &node.outputs[..])
        else {
            continue;
        };
        if !is_delegated[index]
            || whole
                .scalar(value)
                .is_none_or(|value| value.abs() <= f16::MAX.to_f64())
        {
            continue;
        }
        let readers = Vec::from_iter(
            (0..graph.nodes.len()).filter(|at| graph.nodes[*at].inputs.contains(&result)),
        );
        if matches!(readers[..], [reader] if is_delegated[reader])
            && !graph.outputs.contains(&result)
        {
            paddings.insert(result, index);
        }
    }
    paddings
}
