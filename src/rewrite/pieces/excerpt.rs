//! Makes some nodes of a graph into a model of their own.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{DataType, SignaturePort};
use crate::rewrite::graph::{EditableGraph, FLOAT32, Id, Node, Tensor};
use crate::runner::wire::{Feed, PieceModel};

/// A graph while its nodes and ports are chosen.
pub struct Excerpt<'a, 'b> {
    whole: &'b EditableGraph<'a>,
    pub graph: EditableGraph<'a>,
    pub model: PieceModel,
    pub inputs: Vec<SignaturePort>,
    pub outputs: Vec<SignaturePort>,
    /// The reference's inputs, by the tensor that they repeat and by [`Feed::may_be_quantized`].
    twins: BTreeMap<(Id, bool), Id>,
}

impl<'a, 'b> Excerpt<'a, 'b> {
    /// Begins with the nodes that compute its weights.
    pub fn new(whole: &'b EditableGraph<'a>, weight_makers: &BTreeSet<usize>) -> Self {
        let graph = EditableGraph {
            inputs: Vec::new(),
            outputs: Vec::new(),
            nodes: weight_makers
                .iter()
                .map(|node| whole.nodes[*node].clone())
                .collect(),

            ..whole.clone()
        };
        Self {
            whole,
            graph,
            model: PieceModel::default(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            twins: BTreeMap::new(),
        }
    }

    pub fn add_node(&mut self, index: usize) {
        self.graph.nodes.push(self.whole.nodes[index].clone());
    }

    /// Adds a node that reads `fed` tensors from inputs of its own, and not from other nodes.
    pub fn add_unconnected_node(
        &mut self,
        index: usize,
        fed: &BTreeSet<Id>,
        may_be_quantized: bool,
    ) {
        let mut node = self.whole.nodes[index].clone();
        for input in node.inputs.iter_mut().filter(|input| fed.contains(input)) {
            let key = (*input, may_be_quantized);
            if !self.twins.contains_key(&key) {
                let twin = self.twin_of(*input, None);
                self.add_port(twin, *input, may_be_quantized);
                self.twins.insert(key, twin);
            }
            *input = self.twins[&key];
        }
        self.graph.nodes.push(node);
    }

    pub fn add_input(&mut self, tensor: Id) {
        self.add_port(tensor, tensor, false);
    }

    /// The OpenCL delegate ignores quantised ports, so such a tensor enters as floats.
    pub fn add_float_input(&mut self, tensor: Id) {
        if !self.graph.tensors[tensor].has_one_scale() {
            return self.add_input(tensor);
        }
        let floats = self.twin_of(tensor, Some(FLOAT32));
        let quantize = self.graph.convert("QUANTIZE", floats, tensor);
        self.graph.nodes.push(quantize);
        self.add_port(floats, tensor, false);
    }

    pub fn add_output(&mut self, tensor: Id) {
        self.add_output_as(tensor, tensor);
    }

    /// Lets a result leave through one more op. A delegate never writes a result that it has fused
    /// into the next node, even if that result is an output; with a second reader it fuses nothing.
    pub fn add_tapped_output(&mut self, tensor: Id) {
        let result = &self.graph.tensors[tensor];
        let tap = if result.has_one_scale() {
            let floats = self.twin_of(tensor, Some(FLOAT32));
            self.graph.convert("DEQUANTIZE", tensor, floats)
        } else if result.data_type == FLOAT32 {
            self.model.negated.push(tensor);
            Node::new("NEG", &[tensor], self.twin_of(tensor, None))
        } else {
            return self.add_output(tensor);
        };
        self.add_output_as(tap.output(), tensor);
        self.graph.nodes.push(tap);
    }

    fn add_output_as(&mut self, port: Id, tensor: Id) {
        self.graph.outputs.push(port);
        self.outputs.push(SignaturePort {
            name: tensor.to_string(),
            tensor: port,
        });
    }

    fn add_port(&mut self, port: Id, tensor: Id, may_be_quantized: bool) {
        let name = format!("input_{port}");
        let feed = Feed {
            tensor,
            shape: self.graph.shape(tensor),
            may_be_quantized,
        };
        self.model.feeds.insert(name.clone(), feed);
        self.graph.inputs.push(port);
        self.inputs.push(SignaturePort { name, tensor: port });
    }

    /// A new tensor of the same shape, and of the same type unless a `plain` one is given.
    fn twin_of(&mut self, tensor: Id, plain: Option<DataType>) -> Id {
        let mut twin: Tensor = self.graph.tensors[tensor].clone();
        if let Some(data_type) = plain {
            twin.data_type = data_type;
            twin.quantization = None;
        }
        self.graph.add(twin)
    }
}
