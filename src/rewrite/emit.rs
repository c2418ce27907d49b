//! How a rule adds tensors and nodes. Every step returns `None` if it cannot be done, and the
//! rule's steps so far are then undone.

use super::graph::{Data, Graph, INT32, Id, Node, Tensor, is_plausible};
use super::{ops, shapes, values};
use crate::model::{DataType, Quantization};

/// Larger constants are left for the runtime to compute, since they would bloat the file.
const MOST_ELEMENTS: usize = 1 << 24;

impl Tensor<'_> {
    pub fn runtime(data_type: DataType, shape: &[usize]) -> Self {
        Self {
            data_type,
            shape: shape.to_vec(),
            is_static: true,
            quantization: None,
            data: Data::Runtime,
            named_after: 0,
            is_edited: true,
        }
    }
}

/// The type of a new tensor.
#[derive(Clone, Copy)]
pub enum Kind {
    /// The element type and quantisation of this tensor.
    Like(Id),
    Plain(DataType),
}

impl<'a> Graph<'a> {
    pub fn add(&mut self, tensor: Tensor<'a>) -> Id {
        self.tensors.push(tensor);
        self.tensors.len() - 1
    }

    fn blank(&self, kind: Kind, shape: &[usize]) -> Tensor<'a> {
        match kind {
            Kind::Plain(data_type) => Tensor::runtime(data_type, shape),
            Kind::Like(id) => Tensor {
                quantization: self.tensors[id].quantization,
                ..Tensor::runtime(self.data_type(id), shape)
            },
        }
    }

    /// Checks that a constant of this shape may be computed, and counts it against the budget.
    pub fn afford(&self, shape: &[usize]) -> Option<()> {
        let elements = is_plausible(shape).then(|| shape.iter().product::<usize>())?;
        (elements <= MOST_ELEMENTS).then(|| self.spend(elements * size_of::<f32>()))?
    }

    pub fn constant_from(&mut self, kind: Kind, shape: &[usize], bytes: Vec<u8>) -> Id {
        let mut tensor = self.blank(kind, shape);
        tensor.data = Data::Made(bytes.into());
        self.add(tensor)
    }

    pub fn constant(
        &mut self,
        data_type: DataType,
        shape: &[usize],
        values: impl IntoIterator<Item = f64>,
    ) -> Option<Id> {
        self.afford(shape)?;
        let bytes = values::encode(data_type, values)?;
        Some(self.constant_from(Kind::Plain(data_type), shape, bytes))
    }

    /// A constant that lists sizes, axes or positions.
    pub fn integers(&mut self, list: &[usize]) -> Option<Id> {
        self.constant(INT32, &[list.len()], list.iter().map(|at| *at as f64))
    }

    /// Adds a node with one result, and returns that.
    pub fn emit(
        &mut self,
        op: &'static str,
        inputs: &[Id],
        options: &[i32],
        kind: Kind,
    ) -> Option<Id> {
        let mut node = Node {
            op,
            version: 1,
            inputs: inputs.to_vec(),
            outputs: vec![self.tensors.len()],
            options: options.to_vec(),
            is_understood: true,
            is_new: true,
            ..Node::default()
        };
        if op != "RESHAPE" && self.data_type(*inputs.first()?) == DataType::Int(8) {
            node.version = ops::newest_on_gpu(op).min(2);
        }
        let shape = shapes::infer(self, &node)?.pop()?;
        let result = self.add(self.blank(kind, &shape));
        self.push(node);
        Some(result)
    }

    /// Adds an op without options whose result has the type of its first input.
    pub fn apply(&mut self, op: &'static str, inputs: &[Id]) -> Option<Id> {
        self.emit(op, inputs, &[], Kind::Like(inputs[0]))
    }

    /// Adds an op between a tensor and a number.
    pub fn apply_number(&mut self, op: &'static str, x: Id, number: f64) -> Option<Id> {
        let number = self.constant(self.data_type(x), &[], [number])?;
        self.apply(op, &[x, number])
    }

    /// Adds a copy of `node` with other inputs and options.
    pub fn repeat_with(&mut self, node: &Node, inputs: &[Id], options: &[i32]) -> Option<Id> {
        let result = self.emit(node.op, inputs, options, Kind::Like(node.output()))?;
        self.nodes.last_mut()?.version = node.version.min(ops::newest_on_gpu(node.op));
        Some(result)
    }

    pub fn repeat(&mut self, node: &Node, inputs: &[Id]) -> Option<Id> {
        self.repeat_with(node, inputs, &node.options)
    }

    pub fn cast(&mut self, x: Id, data_type: DataType) -> Option<Id> {
        match self.data_type(x) == data_type {
            true => Some(x),
            false => self.emit("CAST", &[x], &[], Kind::Plain(data_type)),
        }
    }

    /// A `QUANTIZE` or `DEQUANTIZE` between two tensors that exist already. It is not yet added.
    pub fn convert(&self, op: &'static str, from: Id, to: Id) -> Node {
        let is_signed = self.data_type(from) != DataType::UInt(8);
        Node {
            op,
            version: if op == "DEQUANTIZE" && is_signed {
                2
            } else {
                1
            },
            inputs: vec![from],
            outputs: vec![to],
            origin: usize::MAX,
            is_new: true,
            ..Node::default()
        }
    }

    /// Reduces `axes` to size 1.
    pub fn reduce(&mut self, op: &'static str, x: Id, axes: &[usize]) -> Option<Id> {
        let axes = self.integers(axes)?;
        self.emit(op, &[x, axes], &[1], Kind::Like(x))
    }

    pub fn transpose(&mut self, x: Id, order: &[usize]) -> Option<Id> {
        let order = self.integers(order)?;
        self.apply("TRANSPOSE", &[x, order])
    }

    /// Gives `x` another shape with as few nodes as possible: a constant needs none, and a reshape
    /// of a reshape starts from the first one's input.
    pub fn reshape(&mut self, x: Id, shape: &[usize]) -> Option<Id> {
        if self.tensors[x].shape == shape {
            return Some(x);
        }
        let x = self.before_reshape(x).unwrap_or(x);
        let tensor = &self.tensors[x];
        if tensor.shape == shape {
            return Some(x);
        }
        let follows_an_axis = |(found, _)| !matches!(found, Quantization::PerTensor { .. });
        if tensor.quantization.is_some_and(follows_an_axis)
            || self.elements(x) != shape.iter().product::<usize>()
        {
            return None;
        }
        if let Data::Stored(..) | Data::Made(_) = tensor.data {
            return Some(self.add(Tensor {
                shape: shape.to_vec(),
                ..tensor.clone()
            }));
        }
        match self.producer(x).cloned() {
            Some(unpack) if unpack.op == "DEQUANTIZE" && self.is_constant(x) => {
                let packed = self.reshape(unpack.inputs[0], shape)?;
                self.repeat(&unpack, &[packed])
            }
            _ => self.copy(x, shape),
        }
    }

    /// Always adds a `RESHAPE`.
    pub fn copy(&mut self, x: Id, shape: &[usize]) -> Option<Id> {
        let shape = self.integers(shape)?;
        self.apply("RESHAPE", &[x, shape])
    }

    /// The tensor that `x` is a reshape of.
    pub fn before_reshape(&self, x: Id) -> Option<Id> {
        let input = self.input_of("RESHAPE", x)?;
        self.is_same_kind(input, x).then_some(input)
    }
}
