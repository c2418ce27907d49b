//! What the GPU delegate takes of a graph: its largest partition of supported nodes, and no other.

use super::flow::{Flow, count};
use crate::model::{Graph, Node};
use crate::target::GPU;
pub use crate::target::gpu::refusals::unpacks_sparse_weights;
pub use crate::target::gpu::widens_weights;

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

pub fn has_high_rank(graph: &Graph, node: &Node) -> bool {
    GPU.exceeds_rank(graph, node)
}

pub fn computes_int64(graph: &Graph, node: &Node) -> bool {
    GPU.lacks_type(graph, node)
}
