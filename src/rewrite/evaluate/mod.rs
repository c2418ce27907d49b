//! Computes a node whose inputs are constants, as the runtime's CPU kernels would.

mod arithmetic;
mod convolution;
mod layout;

use super::axes::{padded, strides};
use super::graph::{Data, EditableGraph, Id, Node};
use super::values::{Values, encode};

/// The data of each result. `None` for an op that is not computed here, and for values that the
/// runtime would reject or wrap around.
pub fn evaluate(graph: &EditableGraph, node: &Node) -> Option<Vec<Data<'static>>> {
    let needs_values = !matches!(node.op, "SHAPE" | "RANK" | "ZEROS_LIKE");
    let read = if needs_values { &node.inputs[..] } else { &[] };
    let inputs: Vec<_> = read
        .iter()
        .map(|id| graph.values(*id))
        .collect::<Option<_>>()?;
    let result = |(at, output): (usize, &Id)| {
        let shape = &graph.tensors[*output].shape;
        graph.work_limit.afford(shape)?;
        let task = Evaluation {
            graph,
            node,
            inputs: &inputs,
            shape,
        };
        let formula = layout::of(task, at).or_else(|| arithmetic::of(task))?;
        let data_type = graph.data_type(*output);
        let elements = graph.elements(*output);
        if graph.work_limit.skips(data_type, elements) {
            return Some(Data::Skipped);
        }
        encode(data_type, (0..elements).map(formula)).map(Data::made)
    };
    node.outputs.iter().enumerate().map(result).collect()
}

/// One result to compute.
#[derive(Clone, Copy)]
struct Evaluation<'t> {
    graph: &'t EditableGraph<'t>,
    node: &'t Node,
    inputs: &'t [Values<'t>],
    /// The result's.
    shape: &'t [usize],
}

impl<'t> Evaluation<'t> {
    fn shape_of(self, input: usize) -> &'t [usize] {
        &self.graph.tensors[self.node.inputs[input]].shape
    }
}

/// Gives the value of a result at a position in storage order.
type Formula<'t> = Box<dyn Fn(usize) -> f64 + 't>;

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
    let strides = strides(&padded(from, to.len()));
    let is_same = from == to;
    let to = to.to_vec();
    move |index| {
        if is_same {
            index
        } else {
            locate(&to, index, |axis, at| at * strides[axis])
        }
    }
}
