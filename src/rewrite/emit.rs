//! How a rule adds tensors and nodes. Every step returns `None` if it cannot be done, and the
//! rule's steps so far are then undone.

use super::axes::product;
use super::graph::{Data, EditableGraph, FLOAT32, INT32, Id, Node, Scales, Tensor, require};
use super::{shapes, values};
use crate::model::DataType;
use ResultType::{Like, Plain};

/// The type of a new tensor.
#[derive(Clone, Copy)]
pub enum ResultType {
    /// The element type and quantisation of this tensor.
    Like(Id),
    Plain(DataType),
}

impl<'a> EditableGraph<'a> {
    pub fn add(&mut self, tensor: Tensor<'a>) -> Id {
        self.tensors.push(tensor);
        self.tensors.len() - 1
    }

    pub fn add_with(&mut self, of_type: ResultType, shape: &[usize], data: Data<'a>) -> Id {
        let tensor = match of_type {
            Plain(data_type) => Tensor::new(data_type, shape),
            Like(id) => Tensor {
                quantization: self.tensors[id].quantization,
                scales: self.tensors[id].scales.clone(),
                ..Tensor::new(self.data_type(id), shape)
            },
        };
        self.add(Tensor { data, ..tensor })
    }

    pub fn constant(
        &mut self,
        data_type: DataType,
        shape: &[usize],
        values: impl IntoIterator<Item = f64>,
    ) -> Option<Id> {
        self.work_limit.afford(shape)?;
        let data = Data::made(values::encode(data_type, values)?);
        Some(self.add_with(Plain(data_type), shape, data))
    }

    /// A constant that lists sizes, axes or positions.
    pub fn integers(&mut self, list: &[usize]) -> Option<Id> {
        self.constant(INT32, &[list.len()], list.iter().map(|at| *at as f64))
    }

    /// A constant that names one axis. Some runtimes take that only as a scalar.
    pub fn scalar_axis(&mut self, axis: usize) -> Option<Id> {
        self.constant(INT32, &[], [axis as f64])
    }

    /// Adds a node with one result, and returns that.
    pub fn emit(
        &mut self,
        op: &'static str,
        inputs: &[Id],
        options: &[i32],
        of_type: ResultType,
    ) -> Option<Id> {
        let mut node = Node::new(op, inputs, self.tensors.len());
        node.options = options.to_vec();
        node.is_understood = true;
        if !matches!(op, "RESHAPE" | "QUANTIZE")
            && self.data_type(*inputs.first()?) == DataType::Int(8)
        {
            node.version = self.op_versions.newest(op).min(2);
        }
        let shape = shapes::infer(self, &node)?.pop()?;
        let result = self.add_with(of_type, &shape, Data::Runtime);
        self.push(node);
        Some(result)
    }

    /// Adds an op whose result has the type of its first input.
    pub fn apply_with(&mut self, op: &'static str, inputs: &[Id], options: &[i32]) -> Option<Id> {
        self.emit(op, inputs, options, Like(inputs[0]))
    }

    pub fn apply(&mut self, op: &'static str, inputs: &[Id]) -> Option<Id> {
        self.apply_with(op, inputs, &[])
    }

    /// Adds an op whose second input lists sizes, axes or positions.
    pub fn apply_list(&mut self, op: &'static str, x: Id, list: &[usize]) -> Option<Id> {
        let list = self.integers(list)?;
        self.apply(op, &[x, list])
    }

    /// Adds an op between a tensor and a number.
    pub fn apply_number(&mut self, op: &'static str, x: Id, number: f64) -> Option<Id> {
        let number = self.constant(self.data_type(x), &[], [number])?;
        self.apply(op, &[x, number])
    }

    /// Adds a copy of `node` with other inputs and options.
    pub fn repeat_with(&mut self, node: &Node, inputs: &[Id], options: &[i32]) -> Option<Id> {
        let result = self.emit(node.op, inputs, options, Like(node.output()))?;
        self.nodes.last_mut()?.version = node.version.min(self.op_versions.newest(node.op));
        Some(result)
    }

    pub fn repeat(&mut self, node: &Node, inputs: &[Id]) -> Option<Id> {
        self.repeat_with(node, inputs, &node.options)
    }

    pub fn cast(&mut self, x: Id, data_type: DataType) -> Option<Id> {
        if self.data_type(x) == data_type {
            Some(x)
        } else {
            self.emit("CAST", &[x], &[], Plain(data_type))
        }
    }

    /// A `QUANTIZE` or `DEQUANTIZE` between two tensors that exist already. It is not yet added.
    pub fn convert(&self, op: &'static str, from: Id, to: Id) -> Node {
        let is_signed = self.data_type(from) != DataType::UInt(8);
        let mut node = Node::new(op, &[from], to);
        if op == "DEQUANTIZE" && is_signed {
            node.version = 2;
        }
        node
    }

    /// Reduces `axes` to size 1.
    pub fn reduce(&mut self, op: &'static str, x: Id, axes: &[usize]) -> Option<Id> {
        let axes = self.integers(axes)?;
        self.apply_with(op, &[x, axes], &[1])
    }

    /// Gives `x` another shape with as few nodes as possible: a constant needs none, and a reshape
    /// of a reshape starts from the first one's input.
    pub fn reshape(&mut self, x: Id, shape: &[usize]) -> Option<Id> {
        if self.tensors[x].shape == shape {
            return Some(x);
        }
        let x = self.skip_reshape(x);
        let tensor = &self.tensors[x];
        if tensor.shape == shape {
            return Some(x);
        }
        require(self.elements(x) == product(shape))?;
        if tensor.has_several_scales() {
            return self.reshape_per_channel(x, shape);
        }
        if let Data::Stored(..) | Data::Made(_) | Data::Skipped = tensor.data {
            let tensor = tensor.clone();
            let shape = shape.to_vec();
            return Some(self.add(Tensor { shape, ..tensor }));
        }
        match self.producer_if("DEQUANTIZE", x).cloned() {
            Some(unpack) if self.is_constant(x) => {
                let packed = self.reshape(unpack.inputs[0], shape)?;
                self.repeat(&unpack, &[packed])
            }
            _ => self.apply_list("RESHAPE", x, shape),
        }
    }

    /// Weights with a scale per channel can take a shape in which the channels are still one axis.
    fn reshape_per_channel(&mut self, x: Id, shape: &[usize]) -> Option<Id> {
        self.stored_bytes(x)?;
        let mut tensor = self.tensors[x].clone();
        let (Scales::Stored {
            axis: Some(axis), ..
        }
        | Scales::Made { axis, .. }) = &mut tensor.scales
        else {
            return None;
        };
        let channels = *tensor.shape.get(*axis)?;
        let before = product(&tensor.shape[..*axis]);
        let is_same = |at: &usize| shape[*at] == channels && product(&shape[..*at]) == before;
        *axis = (0..shape.len()).find(is_same)?;
        tensor.shape = shape.to_vec();
        Some(self.add(tensor))
    }

    /// Adds `node` itself with other inputs, and returns its own results. Unlike [`Self::repeat`],
    /// this works for several results and for options that we do not know.
    pub fn redirect(&mut self, node: &Node, inputs: &[Id]) -> Vec<Id> {
        self.push(Node {
            inputs: inputs.to_vec(),
            ..node.clone()
        });
        node.outputs.clone()
    }

    /// A float node's third input, or zeros where it has no bias.
    pub fn bias_of(&mut self, node: &Node) -> Option<Id> {
        match node.inputs.get(2) {
            Some(bias) if *bias != self.omitted => Some(*bias),
            _ => {
                let units = *self.shape(node.output()).last()?;
                self.constant(FLOAT32, &[units], std::iter::repeat_n(0.0, units))
            }
        }
    }

    /// The same floats, behind ops that keep the delegate from fusing their producer with a reader.
    pub fn behind_barrier(&mut self, x: Id) -> Option<Id> {
        let negated = self.apply("NEG", &[x])?;
        self.apply("NEG", &[negated])
    }

    /// Adds a `RESHAPE` that no rule will remove.
    pub fn copy(&mut self, x: Id) -> Option<Id> {
        let copy = self.apply_list("RESHAPE", x, &self.shape(x))?;
        self.nodes.last_mut()?.is_final = true;
        Some(copy)
    }
}
