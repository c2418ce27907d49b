//! The editable graph. A tensor keeps its number from the file, and new tensors come after those.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use super::values::Values;
use crate::model::flat::Table;
use crate::model::{DataType, Quantization};

/// The number of a tensor.
pub type Id = usize;

pub const FLOAT16: DataType = DataType::Float(16);
pub const FLOAT32: DataType = DataType::Float(32);
pub const INT32: DataType = DataType::Int(32);
pub const INT64: DataType = DataType::Int(64);
pub const BOOL: DataType = DataType::Bool;

#[derive(Clone)]
pub struct Tensor<'a> {
    pub data_type: DataType,
    pub shape: Vec<usize>,
    /// Its shape is known, and stays the same from run to run.
    pub is_static: bool,
    /// With the tensor of the file that holds the parameters.
    pub quantization: Option<(Quantization, Id)>,
    pub data: Data<'a>,
    /// The tensor of the file whose name it shares, so that it points to the same source module.
    pub named_after: Id,
    /// It differs from the file's tensor of the same number.
    pub is_edited: bool,
}

#[derive(Clone)]
pub enum Data<'a> {
    /// Given by the caller or computed by a node.
    Runtime,
    /// A constant in this buffer of the file.
    Stored(u32, &'a [u8]),
    /// The non-zero values of a constant, and the table that says where they belong.
    Sparse(&'a [u8], Table<'a>),
    /// A constant that a rule computed.
    Made(Rc<[u8]>),
    /// A constant in another file.
    External,
    /// State, or a tensor of a newer schema. No rule touches its nodes.
    Untouchable,
}

#[derive(Clone, Default)]
pub struct Node {
    /// Empty for an op of a newer schema.
    pub op: &'static str,
    pub version: i32,
    pub inputs: Vec<Id>,
    pub outputs: Vec<Id>,
    /// The fields of its options in the schema's order. A float is given by its bits.
    pub options: Vec<i32>,
    /// It has options or fields that we do not know, so it can only be kept.
    pub is_opaque: bool,
    /// Its shapes agree with its op, and it has no side effects. Rules see only such nodes.
    pub is_understood: bool,
    /// No rule may rewrite it again.
    pub is_final: bool,
    /// The node of the file that it is, or that it helps to replace.
    pub origin: usize,
    pub is_new: bool,
}

impl Node {
    pub fn option(&self, field: usize) -> i32 {
        self.options.get(field).copied().unwrap_or(0)
    }

    pub fn output(&self) -> Id {
        self.outputs[0]
    }
}

#[derive(Clone, Default)]
pub struct Graph<'a> {
    pub tensors: Vec<Tensor<'a>>,
    /// In the order of execution. While rules run, only those before the current node.
    pub nodes: Vec<Node>,
    pub inputs: Vec<Id>,
    pub outputs: Vec<Id>,
    /// Stands for an omitted optional input. It comes right after the file's tensors.
    pub omitted: Id,
    /// The place in `nodes` of the node that computes a tensor.
    pub producers: HashMap<Id, usize>,
    /// The ops that read each tensor, as the graph was before the rules ran.
    pub readers: HashMap<Id, Vec<&'static str>>,
    /// How many more bytes and multiply-adds of constants may be computed for this file.
    pub budget: Rc<Cell<usize>>,
}

impl<'a> Graph<'a> {
    pub fn shape(&self, id: Id) -> Vec<usize> {
        self.tensors[id].shape.clone()
    }

    pub fn rank(&self, id: Id) -> usize {
        self.tensors[id].shape.len()
    }

    pub fn elements(&self, id: Id) -> usize {
        self.tensors[id].shape.iter().product()
    }

    pub fn data_type(&self, id: Id) -> DataType {
        self.tensors[id].data_type
    }

    pub fn is_quantized(&self, id: Id) -> bool {
        self.tensors[id].quantization.is_some()
    }

    /// Whether equal stored values mean equal numbers in both tensors.
    pub fn is_same_kind(&self, a: Id, b: Id) -> bool {
        let quantization = |id: Id| self.tensors[id].quantization.map(|(found, _)| found);
        self.data_type(a) == self.data_type(b) && quantization(a) == quantization(b)
    }

    /// The understood node that computes a tensor.
    pub fn producer(&self, id: Id) -> Option<&Node> {
        let node = self.nodes.get(*self.producers.get(&id)?)?;
        (node.is_understood && node.outputs.contains(&id)).then_some(node)
    }

    /// The first input of the node that computes a tensor, if that node is an `op`.
    pub fn input_of(&self, op: &str, id: Id) -> Option<Id> {
        let node = self.producer(id).filter(|node| node.op == op)?;
        Some(node.inputs[0])
    }

    /// A constant's values. Like the GPU delegate, this takes unpacked fp16 weights for constants.
    pub fn values(&self, id: Id) -> Option<Values<'_>> {
        let packed = self.input_of("DEQUANTIZE", id);
        let packed = packed.filter(|packed| self.data_type(*packed) == FLOAT16);
        let tensor = &self.tensors[packed.unwrap_or(id)];
        let bytes = match &tensor.data {
            _ if !tensor.is_static => return None,
            _ if tensor.shape.contains(&0) => &[],
            Data::Stored(_, bytes) => *bytes,
            Data::Made(bytes) => bytes,
            _ => return None,
        };
        Values::new(tensor.data_type, bytes)
            .filter(|values| values.len() == tensor.shape.iter().product::<usize>())
    }

    pub fn is_constant(&self, id: Id) -> bool {
        self.values(id).is_some()
    }

    /// The values of a node's input that lists sizes, axes or positions.
    pub fn list(&self, node: &Node, input: usize) -> Option<Vec<i64>> {
        const LONGEST: usize = 4096;
        let id = *node.inputs.get(input)?;
        let values = self.values(id).filter(|values| values.len() <= LONGEST)?;
        let is_integer = matches!(self.data_type(id), INT32 | INT64);
        is_integer.then(|| values.iter().map(|value| value as i64).collect())
    }

    /// The value of a float constant with one element.
    pub fn scalar(&self, id: Id) -> Option<f64> {
        let values = self.values(id).filter(|values| values.len() == 1)?;
        (self.data_type(id) == FLOAT32).then(|| values.get(0))
    }

    pub fn push(&mut self, node: Node) {
        for output in &node.outputs {
            self.producers.insert(*output, self.nodes.len());
        }
        self.nodes.push(node);
    }

    pub fn spend(&self, work: usize) -> Option<()> {
        self.budget.set(self.budget.get().checked_sub(work)?);
        Some(())
    }
}

/// A node's inputs, then its outputs.
pub fn tensors_of(node: &Node) -> impl Iterator<Item = Id> {
    node.inputs.iter().chain(&node.outputs).copied()
}

/// Whether the runtime could hold a tensor of this shape. Products of its sizes cannot overflow.
pub fn is_plausible(shape: &[usize]) -> bool {
    let mut sizes = shape.iter().map(|size| (*size).max(1));
    let elements = sizes.try_fold(1, usize::checked_mul);
    shape.len() <= crate::model::Tensor::HIGHEST_RANK
        && elements.is_some_and(|elements| elements <= i32::MAX as usize)
}
