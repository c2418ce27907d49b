//! What the GPU delegate takes of a graph: its largest partition of supported nodes, and no other.

use super::flow::{Flow, count};
use crate::model::{DataType, Graph, Node, Tensor};

/// The delegate sorts its partitions with `std::sort`, which keeps equals in order only for few.
const MAX_SORTED_STABLY: usize = 16;

pub struct GpuDelegate {
    flow: Flow,
    /// The nodes that only widen fp16 weights. The delegate reads the weights past them.
    pub widens_weights: Vec<bool>,
}

impl GpuDelegate {
    pub fn new(graph: &Graph) -> Self {
        let nodes = graph.nodes.iter();
        Self {
            flow: Flow::of(graph),
            widens_weights: nodes.map(|node| widens_weights(graph, node)).collect(),
        }
    }

    /// The sets of nodes that it may take: one, unless several partitions are equally large.
    pub fn choices(&self, refused: &[bool]) -> Box<dyn ExactSizeIterator<Item = Vec<bool>>> {
        let takes_all = count(refused) == 0;
        let nodes = refused.iter().zip(&self.widens_weights);
        let supported: Vec<_> = nodes
            .map(|(refused, widens)| takes_all || !(refused | widens))
            .collect();
        let partitions = self.flow.partitions(&supported);
        let mut sizes = partitions.taken_sizes();
        let Some(largest) = sizes.iter().map(|(_, size)| *size).max() else {
            return Box::new(std::iter::once(supported));
        };
        let is_stable = sizes.len() <= MAX_SORTED_STABLY;
        sizes.retain(|(_, size)| *size == largest);
        if is_stable {
            sizes.truncate(1);
        }
        Box::new(
            sizes
                .into_iter()
                .map(move |(partition, _)| partitions.members(partition)),
        )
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

/// `DENSIFY`, or the `DEQUANTIZE` of the fp16 weights that it has made.
pub fn unpacks_sparse_weights(graph: &Graph, node: &Node) -> bool {
    let input = node.inputs.first().map(|input| &graph.tensors[*input]);
    let is_computed_fp16 =
        |input: &Tensor| !input.is_constant() && input.data_type == DataType::Float(16);
    node.op == "DENSIFY" || (node.op == "DEQUANTIZE" && input.is_some_and(is_computed_fp16))
}

pub fn has_high_rank(graph: &Graph, node: &Node) -> bool {
    graph.tensors_of(node).any(|tensor| tensor.rank() > 4)
}

/// The delegate checks the types of computed tensors only.
pub fn computes_int64(graph: &Graph, node: &Node) -> bool {
    let mut tensors = graph.tensors_of(node);
    tensors.any(|tensor| !tensor.is_constant() && tensor.data_type == DataType::Int(64))
}
