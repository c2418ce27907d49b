//! Computes a node whose inputs are constants, as the runtime's CPU kernels would.

mod arithmetic;
mod layout;

use super::axes::strides;
use super::graph::{Graph, Node};
use super::values::{Values, encode};

/// The stored bytes of each result. `None` for an op that is not computed here, and for values
/// that the runtime would reject or wrap around.
pub fn evaluate(graph: &Graph, node: &Node) -> Option<Vec<Vec<u8>>> {
    let needs_values = !matches!(node.op, "SHAPE" | "RANK" | "ZEROS_LIKE");
    let inputs = node.inputs.iter().filter(|_| needs_values);
    let inputs: Vec<_> = inputs.map(|id| graph.values(*id)).collect::<Option<_>>()?;
    let result = |(at, output): (usize, &usize)| {
        let shape = graph.shape(*output);
        let task = Task {
            graph,
            node,
            inputs: &inputs,
            shape: &shape,
        };
        graph.afford(&shape)?;
        let element = layout::of(task, at).or_else(|| arithmetic::of(task))?;
        let values = (0..graph.elements(*output)).map(element);
        encode(graph.data_type(*output), values)
    };
    node.outputs.iter().enumerate().map(result).collect()
}

/// One result to compute.
#[derive(Clone, Copy)]
struct Task<'t> {
    graph: &'t Graph<'t>,
    node: &'t Node,
    inputs: &'t [Values<'t>],
    /// The result's.
    shape: &'t [usize],
}

impl Task<'_> {
    fn shape_of(&self, input: usize) -> Vec<usize> {
        self.graph.shape(self.node.inputs[input])
    }
}

/// Gives the value of a result at a position in storage order.
type Element<'t> = Box<dyn Fn(usize) -> f64 + 't>;

/// Maps a position in a tensor of `shape` to the sum of `offset(axis, coordinate)` over its axes.
fn locate(shape: &[usize], mut index: usize, offset: impl Fn(usize, usize) -> usize) -> usize {
    let mut sum = 0;
    for (axis, size) in shape.iter().enumerate().rev() {
        sum += offset(axis, index % size);
        index /= size;
    }
    sum
}

/// Maps a position in a tensor of shape `to` to the position in `from` that is broadcast to it.
fn broadcasting(from: &[usize], to: &[usize]) -> impl Fn(usize) -> usize + use<> {
    let (strides, to) = (strides(&super::axes::padded(from, to.len())), to.to_vec());
    move |index| locate(&to, index, |axis, at| at * strides[axis])
}
