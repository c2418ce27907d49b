//! One operand of a node that depends on an input, and the nodes around it.

use std::collections::{BTreeSet, HashMap};

use super::constants::Range;
use super::flow::{Flow, Linear};
use crate::model::{DataType, Graph, Node, OpFamily, Tensor};

/// How far the scores, and then the softmax, are looked for from the node that adds a mask.
const NODES_AROUND_SCORES: usize = 6;

/// By tensor, the positions of the nodes that read it and of the one that writes it.
#[derive(Default)]
pub struct Links {
    pub readers: HashMap<usize, Vec<usize>>,
    writer: HashMap<usize, usize>,
}

/// By tensor.
pub type Flows = HashMap<usize, Flow>;

impl Links {
    pub fn of(graph: &Graph) -> Self {
        let mut links = Self::default();
        for (position, node) in graph.nodes.iter().enumerate() {
            for &input in &node.inputs {
                links.readers.entry(input).or_default().push(position);
            }
            for &output in &node.outputs {
                links.writer.insert(output, position);
            }
        }
        links
    }
}

/// One operand of a node that depends on the input.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub graph: &'a Graph,
    pub links: &'a Links,
    pub node: &'a Node,
    pub operand: usize,
    pub flow: Flow,
    pub flows: &'a Flows,
    pub range_of: &'a dyn Fn(&Tensor) -> Option<Range>,
    pub is_input_float: bool,
}

impl<'a> Step<'a> {
    /// The values of an operand that is a constant, perhaps after a cast or a broadcast.
    pub fn constant(self, operand: usize) -> Option<Range> {
        let mut tensor = *self.node.inputs.get(operand)?;
        if let Some(node) = self.writer_of(tensor)
            && matches!(
                node.name(),
                "BROADCAST_TO" | "Expand" | "CAST" | "Cast" | "DEQUANTIZE"
            )
        {
            tensor = *node.inputs.first()?;
        }
        (self.range_of)(&self.graph.tensors[tensor])
    }

    /// Whether `operand` is 0 for every index that is not negative.
    pub fn tests_for_negative(self, operand: usize) -> bool {
        let tensor = self.node.inputs.get(operand);
        tensor.and_then(|it| self.flows.get(it)) == Some(&Flow::IsNegative)
    }

    /// Whether the operand holds the input's own values.
    pub fn is_input(self) -> bool {
        matches!(self.flow, Flow::Linear(linear) if linear.is_unchanged())
    }

    pub fn result(self) -> Option<&'a Tensor> {
        Some(&self.graph.tensors[*self.node.outputs.first()?])
    }

    pub fn result_type(self) -> Option<DataType> {
        Some(self.result()?.data_type)
    }

    pub fn writer_of(self, tensor: usize) -> Option<&'a Node> {
        Some(&self.graph.nodes[*self.links.writer.get(&tensor)?])
    }
}

pub fn is_float(tensor: &Tensor) -> bool {
    matches!(tensor.data_type, DataType::Float(_) | DataType::BFLOAT16)
}

/// Values that are moved stay in their column only if the last axis is kept.
pub fn moved(step: Step) -> Flow {
    let own = &step.graph.tensors[step.node.inputs[step.operand]];
    let keeps_columns = !matches!(step.node.name(), "TRANSPOSE" | "Transpose")
        && (step.result()).is_some_and(|result| result.shape.last() == own.shape.last());
    match step.flow {
        Flow::Linear(linear) if !keeps_columns => Flow::Linear(Linear {
            column: None,
            ..linear
        }),
        flow => flow,
    }
}

/// A concatenation or a stack along the last axis makes one coordinate of an index.
pub fn joined_with_others(step: Step) -> Flow {
    let Flow::Linear(linear) = step.flow else {
        return step.flow;
    };
    let shape = |tensor: &usize| &step.graph.tensors[*tensor].shape;
    let inputs = &step.node.inputs;
    let own = shape(&inputs[step.operand]);
    let column = || {
        let result = &step.result()?.shape;
        if step.node.name() == "PACK" {
            return (result.split_last()?.1 == own).then_some(step.operand);
        }
        let width = |tensor| shape(tensor).last()?.size();
        if result.last()?.size()? == own.last()?.size()? {
            return linear.column;
        }
        let before: Option<u64> = inputs[..step.operand].iter().map(width).sum();
        let within = linear.column.or((own.last()?.size()? == 1).then_some(0))?;
        Some(before? as usize + within)
    };
    Flow::Linear(Linear {
        column: column(),
        ..linear
    })
}

/// Whether `tensor` is a product of activations, perhaps scaled, capped or reshaped.
pub fn comes_from_product(step: Step, mut tensor: usize) -> bool {
    for _ in 0..NODES_AROUND_SCORES {
        let Some(node) = step.writer_of(tensor) else {
            break;
        };
        let is_computed = |input: &&usize| !step.graph.tensors[**input].is_constant();
        let mut computed = node.inputs.iter().filter(is_computed);
        if node.family == OpFamily::MatMul {
            return computed.count() == 2;
        }
        match computed.next() {
            Some(&input) => tensor = input,
            None => break,
        }
    }
    false
}

pub fn goes_to_softmax(step: Step) -> bool {
    let mut tensors = step.node.outputs.clone();
    for _ in 0..NODES_AROUND_SCORES {
        let readers = tensors.iter().filter_map(|it| step.links.readers.get(it));
        let readers = BTreeSet::from_iter(readers.flatten());
        tensors.clear();
        for node in readers.into_iter().map(|&it| &step.graph.nodes[it]) {
            match node.family {
                OpFamily::Softmax => return true,
                OpFamily::Layout | OpFamily::Conversion | OpFamily::Elementwise => {
                    tensors.extend(&node.outputs);
                }
                _ => {}
            }
        }
    }
    false
}
