//! What the GPU delegate takes of a graph: its largest stretch of supported nodes, and no other.

use super::flow::{Flow, count};
use crate::model::{DataType, Graph, Node};

/// The delegate sorts its stretches with `std::sort`, which keeps equals in order only for few.
const MOST_SORTED_STABLY: usize = 16;

pub struct Gpu {
    flow: Flow,
    /// The nodes that only widen fp16 weights. The delegate reads the weights past them.
    pub widens_weights: Vec<bool>,
}

impl Gpu {
    pub fn new(graph: &Graph) -> Self {
        let nodes = graph.nodes.iter();
        Self {
            flow: Flow::of(graph),
            widens_weights: nodes.map(|node| widens_weights(graph, node)).collect(),
        }
    }

    /// The sets of nodes that it may take: one, unless the largest stretch has equals.
    pub fn choices(&self, refused: &[bool]) -> impl Iterator<Item = Vec<bool>> + use<> {
        let takes_all = count(refused) == 0;
        let nodes = refused.iter().zip(&self.widens_weights);
        let supported: Vec<_> = nodes
            .map(|(refused, widens)| takes_all || !(refused | widens))
            .collect();
        let stretches = self.flow.stretches(&supported);
        let mut sizes = stretches.taken_sizes();
        let largest = sizes.iter().map(|(_, size)| *size).max();
        let is_stable = sizes.len() <= MOST_SORTED_STABLY;
        sizes.retain(|(_, size)| Some(*size) == largest);
        if is_stable {
            sizes.truncate(1);
        }
        let nothing = sizes.is_empty().then_some(supported);
        let equals = sizes.into_iter();
        (equals.map(move |(stretch, _)| stretches.members(stretch))).chain(nothing)
    }

    pub fn choice(&self, refused: &[bool]) -> Vec<bool> {
        self.choices(refused).next().unwrap_or_default()
    }

    /// The plan once the delegate has chosen.
    pub fn flow_with(&self, taken: &[bool]) -> Flow {
        (self.flow).without(|step, need| taken[step] && !taken[need] && self.widens_weights[need])
    }
}

pub fn widens_weights(graph: &Graph, node: &Node) -> bool {
    let input = node.inputs.first().map(|input| &graph.tensors[*input]);
    node.op == "DEQUANTIZE"
        && input.is_some_and(|input| input.is_constant() && input.data_type == DataType::Float(16))
}

pub fn has_high_rank(graph: &Graph, node: &Node) -> bool {
    graph.tensors_of(node).any(|tensor| tensor.rank() > 4)
}

/// The delegate checks the types of computed tensors only.
pub fn computes_int64(graph: &Graph, node: &Node) -> bool {
    let mut tensors = graph.tensors_of(node);
    tensors.any(|tensor| !tensor.is_constant() && tensor.data_type == DataType::Int(64))
}
