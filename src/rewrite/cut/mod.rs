//! Writes some of a graph's nodes as a model of their own.
//!
//! Unlike a rewrite, which points into the old file, this copies: the new file holds only the
//! tensors and weights that those nodes use, so that it is small enough for a bug report.

mod copy;
mod noise;
mod schema;
mod writer;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::{RewriteError, with_file};
use crate::model::{DataType, Format, Graph, Model, Storage, bundle};
use writer::CutWriter;

/// Some nodes of one graph, with the tensors at their boundary.
pub struct Cut<'a> {
    model: &'a Model,
    /// An index into the model's graphs.
    graph: usize,
    /// In the order of execution, with those that compute their weights.
    pub nodes: Vec<usize>,
    /// Tensors of the old graph.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Weights {
    Original,
    /// Noise with each tensor's mean, spread and range. The tensors also lose their names.
    Noise,
}

/// Why nodes cannot be a model of their own.
#[derive(Debug, thiserror::Error)]
pub enum CutError {
    #[error(
        "only a .tflite model or a .litertlm bundle that is not compiled for an NPU can be cut"
    )]
    NoGraph,
    #[error("there is no node {node}: the graph has {count} nodes, numbered from 0")]
    OutsideGraph { node: usize, count: usize },
    #[error(
        "the range cuts through a loop: node {0} is outside it, but shares the loop's state with a node inside; widen the range to include it"
    )]
    SharedState(usize),
    #[error(
        "those nodes read no input and compute only constants; include a node that uses their result"
    )]
    OnlyConstants,
    #[error("node {node} ({op}) cannot be copied, because {why}")]
    CannotCopy {
        node: usize,
        op: String,
        why: &'static str,
    },
    #[error("those nodes have more weights than the 2 GB that a FlatBuffer holds; choose fewer")]
    TooLarge,
}

impl<'a> Cut<'a> {
    /// `graph` is an index into the model's graphs.
    pub fn new(
        model: &'a Model,
        graph: usize,
        range: RangeInclusive<usize>,
    ) -> Result<Self, CutError> {
        if !model.format().is_litert() || model.is_precompiled() {
            return Err(CutError::NoGraph);
        }
        let whole = &model.graphs()[graph];
        let count = whole.nodes.len();
        if *range.end() >= count {
            let node = *range.end();
            return Err(CutError::OutsideGraph { node, count });
        }
        let weights = computed_weights(whole);
        let mut nodes = with_their_weights(whole, range, &weights);
        add_state(whole, &mut nodes)?;

        let results =
            BTreeSet::from_iter(nodes.iter().flat_map(|node| &whole.nodes[*node].outputs));
        let read = BTreeSet::from_iter(nodes.iter().flat_map(|node| &whole.nodes[*node].inputs));
        let mut read_elsewhere = BTreeSet::from_iter(&whole.outputs);
        for (number, node) in whole.nodes.iter().enumerate() {
            if !nodes.contains(&number) {
                read_elsewhere.extend(&node.inputs);
            }
        }
        let is_input = |tensor: &usize| {
            whole.tensors[*tensor].storage == Storage::Activation && !results.contains(tensor)
        };
        let is_output = |tensor: &usize| {
            let is_wanted = read_elsewhere.contains(tensor) || !read.contains(tensor);
            is_wanted && !weights.contains(tensor)
        };
        let cut = Self {
            model,
            graph,
            inputs: read.iter().copied().copied().filter(is_input).collect(),
            outputs: results.iter().copied().copied().filter(is_output).collect(),
            nodes: nodes.into_iter().collect(),
        };
        if cut.inputs.is_empty() || cut.outputs.is_empty() {
            return Err(CutError::OnlyConstants);
        }
        cut.check_it_can_be_copied()?;
        Ok(cut)
    }

    /// What the new model calls a tensor of the old graph, as its input or output.
    pub fn port_name(tensor: usize) -> String {
        format!("tensor_{tensor}")
    }

    /// The bytes of a `.tflite` file.
    pub fn write(&self, weights: Weights) -> Result<Vec<u8>, RewriteError> {
        with_file(self.model, |file| {
            let mut spans = vec![file];
            if self.model.format() == Format::Litertlm {
                let sections = bundle::sections(file)?.into_iter();
                spans = sections
                    .filter(|it| it.is_model())
                    .map(|it| it.body)
                    .collect();
            }
            // The graphs of each model in the file are numbered from 0.
            let graphs = &self.model.graphs()[..=self.graph];
            let models_so_far = graphs.iter().filter(|graph| graph.index == 0).count();
            let span = spans.get(models_so_far - 1);
            let span = span.ok_or_else(|| file.corrupt("it lacks the graph to cut"))?;
            Ok(CutWriter::write(self, *span, weights)?)
        })
    }

    fn check_it_can_be_copied(&self) -> Result<(), CutError> {
        const MAX_WEIGHT_BYTES: u64 = 1900 << 20;
        let graphs = self.model.graphs();
        let mut seen = BTreeSet::from([self.graph]);
        let mut constants = BTreeSet::new();
        let mut weight_bytes: u64 = 0;
        for &number in &self.nodes {
            let outer = &graphs[self.graph].nodes[number];
            let cannot_copy = |why| CutError::CannotCopy {
                node: number,
                op: outer.name().to_owned(),
                why,
            };
            let mut pending = vec![(self.graph, outer)];
            while let Some((graph, node)) = pending.pop() {
                if schema::options_of(&node.op).is_none() {
                    return Err(cannot_copy("bench does not know its options"));
                }
                for &input in &node.inputs {
                    let Storage::Constant(weight) = graphs[graph].tensors[input].storage else {
                        continue;
                    };
                    if weight.place.0 != 0 {
                        return Err(cannot_copy("its weights are stored outside the model"));
                    }
                    if constants.insert((graph, input)) {
                        weight_bytes = weight_bytes.saturating_add(weight.bytes.unwrap_or(0));
                    }
                }
                for &called in node.calls.iter().filter(|called| seen.insert(**called)) {
                    pending.extend(graphs[called].nodes.iter().map(|node| (called, node)));
                }
            }
        }
        if weight_bytes > MAX_WEIGHT_BYTES {
            return Err(CutError::TooLarge);
        }
        Ok(())
    }
}

/// The tensors that nodes compute from constants alone.
fn computed_weights(graph: &Graph) -> BTreeSet<usize> {
    let mut weights = BTreeSet::new();
    for node in &graph.nodes {
        let is_fixed =
            |input: &usize| graph.tensors[*input].is_constant() || weights.contains(input);
        // A variable's handle is fixed, but what is read through it is not.
        if node.op != "READ_VARIABLE" && node.inputs.iter().all(is_fixed) {
            weights.extend(&node.outputs);
        }
    }
    weights
}

/// The nodes of the range, with just those nodes, from anywhere, that compute their weights.
fn with_their_weights(
    graph: &Graph,
    range: RangeInclusive<usize>,
    weights: &BTreeSet<usize>,
) -> BTreeSet<usize> {
    let mut nodes = BTreeSet::new();
    let mut read: BTreeSet<usize> = BTreeSet::new();
    for (number, node) in graph.nodes.iter().enumerate().rev() {
        let is_wanted = if node.outputs.iter().any(|result| weights.contains(result)) {
            node.outputs.iter().any(|result| read.contains(result))
        } else {
            range.contains(&number)
        };
        if is_wanted {
            nodes.insert(number);
            read.extend(&node.inputs);
        }
    }
    nodes
}

/// A variable or a list of tensors carries values round a loop, and can be no input or output. So
/// all the nodes that use one go together, along with the node that gives variables their first value.
fn add_state(graph: &Graph, nodes: &mut BTreeSet<usize>) -> Result<(), CutError> {
    let is_state = |tensor: &usize| {
        let tensor = &graph.tensors[*tensor];
        let is_handle = matches!(tensor.data_type, DataType::Other("RESOURCE" | "VARIANT", _));
        is_handle || tensor.storage == Storage::State
    };
    let state_of = |node: usize| {
        let node = &graph.nodes[node];
        node.inputs
            .iter()
            .chain(&node.outputs)
            .copied()
            .filter(is_state)
    };
    let state = BTreeSet::from_iter(nodes.iter().flat_map(|node| state_of(*node)));
    if state.is_empty() {
        return Ok(());
    }
    for (number, node) in graph.nodes.iter().enumerate() {
        if node.op == "CALL_ONCE" {
            nodes.insert(number);
        } else if !nodes.contains(&number) && state_of(number).any(|it| state.contains(&it)) {
            return Err(CutError::SharedState(number));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Node, Tensor};

    #[test]
    fn the_nodes_that_share_a_variable_stay_together() {
        let tensor = |data_type| Tensor {
            name: String::new(),
            data_type,
            shape: Vec::new(),
            quantization: None,
            storage: Storage::Activation,
        };
        let node = |op: &'static str, inputs: &[usize], outputs: &[usize]| Node {
            op: op.into(),
            inputs: inputs.to_vec(),
            outputs: outputs.to_vec(),
            ..Node::default()
        };
        let float = DataType::Float(32);
        let graph = Graph {
            tensors: [DataType::RESOURCE, float, float].map(tensor).into(),
            nodes: vec![
                node("CALL_ONCE", &[], &[]),
                node("VAR_HANDLE", &[], &[0]),
                node("READ_VARIABLE", &[0], &[1]),
                node("TANH", &[1], &[2]),
                node("ASSIGN_VARIABLE", &[0, 2], &[]),
            ],
            ..Graph::default()
        };
        let with_state = |nodes: &[usize]| {
            let mut nodes = BTreeSet::from_iter(nodes.iter().copied());
            add_state(&graph, &mut nodes).map(|()| Vec::from_iter(nodes))
        };
        assert!(matches!(
            with_state(&[1, 2, 3]),
            Err(CutError::SharedState(4))
        ));
        assert_eq!(with_state(&[3]).unwrap(), [3]);
        assert_eq!(with_state(&[1, 2, 3, 4]).unwrap(), [0, 1, 2, 3, 4]);
    }
}
