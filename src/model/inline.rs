//! A graph with its composites replaced by their bodies, as the runtime runs it on the CPU.

use super::{Graph, Model, Node};

impl Model {
    /// The number of nodes in [`Self::inlined`].
    pub fn inlined_size(&self, graph: &Graph) -> usize {
        let size = |node| self.body_of(node).map_or(1, |body| body.nodes.len());
        graph.nodes.iter().map(size).sum()
    }

    /// Goes one level deep.
    pub fn inlined(&self, graph: &Graph) -> Graph {
        let mut flat = graph.clone();
        for node in std::mem::take(&mut flat.nodes) {
            let Some(body) = self.body_of(&node) else {
                flat.nodes.push(node);
                continue;
            };
            let first = flat.tensors.len();
            let mut moved_to: Vec<_> = (first..first + body.tensors.len()).collect();
            flat.tensors.extend_from_slice(&body.tensors);
            let inputs = body.inputs.iter().zip(&node.inputs);
            for (inner, outer) in inputs.chain(body.outputs.iter().zip(&node.outputs)) {
                moved_to[*inner] = *outer;
            }
            let moved = |tensors: &[usize]| tensors.iter().map(|at| moved_to[*at]).collect();
            flat.nodes.extend(body.nodes.iter().map(|inner| Node {
                inputs: moved(&inner.inputs),
                outputs: moved(&inner.outputs),
                ..inner.clone()
            }));
        }
        flat
    }

    fn body_of(&self, node: &Node) -> Option<&Graph> {
        if !node.is_composite() {
            return None;
        }
        node.calls.first().map(|body| &self.graphs()[*body])
    }
}
