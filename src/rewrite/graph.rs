//! The editable graph. A tensor keeps its number from the file, and new tensors come after those.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use std::rc::Rc;

use super::axes;
pub use super::axes::{is_plausible, require};
use super::ops::OpVersions;
use super::values::Values;
use super::work_limit::WorkLimit;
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
    pub quantization: Option<Quantization>,
    pub scales: Scales<'a>,
    pub data: Data<'a>,
    /// The tensor of the file whose name it shares, so that it points to the same source module.
    pub named_after: Id,
    /// It differs from the file's tensor of the same number.
    pub is_edited: bool,
}

impl Tensor<'_> {
    /// A new tensor that is not a constant.
    pub fn new(data_type: DataType, shape: &[usize]) -> Self {
        Self {
            data_type,
            shape: shape.to_vec(),
            is_static: true,
            quantization: None,
            scales: Scales::None,
            data: Data::Runtime,
            named_after: 0,
            is_edited: true,
        }
    }

    /// Whether one scale and one zero point hold for all of its values.
    pub fn has_one_scale(&self) -> bool {
        matches!(self.quantization, Some(Quantization::PerTensor { .. }))
    }

    /// Whether moving a value to another position would change its scale.
    pub fn has_several_scales(&self) -> bool {
        self.quantization.is_some() && !self.has_one_scale()
    }
}

/// Where a tensor's quantisation parameters are.
#[derive(Clone)]
pub enum Scales<'a> {
    None,
    /// A table of the file. Scales per channel lie along `axis`, which a reshape may move.
    Stored {
        table: Table<'a>,
        axis: Option<usize>,
    },
    /// Scales per channel that a rule computed, with no zero points.
    Made {
        scales: Rc<[f32]>,
        axis: usize,
    },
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
    /// A constant that a dry run did not compute.
    Skipped,
    /// A constant in another file.
    External,
    /// State, or a tensor of a newer schema. No rule touches its nodes.
    Untouchable,
}

impl Data<'_> {
    pub fn made(bytes: Vec<u8>) -> Self {
        Self::Made(bytes.into())
    }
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
    /// Its place in [`EditableGraph::stored_nodes`], unless a rule made it.
    pub stored: Option<usize>,
    /// The name of a custom op or of a composite.
    pub detail: Option<Rc<str>>,
    /// Indices into the model's graphs.
    pub calls: Vec<usize>,
    /// Its place in [`EditableGraph::composites`], for a composite that a rule made.
    pub composite: Option<usize>,
}

impl Node {
    /// A node that is not in the file.
    pub fn new(op: &'static str, inputs: &[Id], output: Id) -> Self {
        Self {
            op,
            version: 1,
            inputs: inputs.to_vec(),
            outputs: vec![output],
            origin: usize::MAX,
            ..Self::default()
        }
    }

    /// Its inputs, then its outputs.
    pub fn tensors(&self) -> impl Iterator<Item = Id> {
        self.inputs.iter().chain(&self.outputs).copied()
    }

    pub fn option(&self, field: usize) -> i32 {
        self.options.get(field).copied().unwrap_or(0)
    }

    pub fn output(&self) -> Id {
        self.outputs[0]
    }
}

/// A composite that a rule made.
#[derive(Clone)]
pub struct Composite<'a> {
    pub name: &'static str,
    pub attributes: Vec<u8>,
    pub body: EditableGraph<'a>,
}

#[derive(Clone, Default)]
pub struct EditableGraph<'a> {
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
    /// The nodes that read each output of the graph, like `readers`.
    pub port_readers: HashMap<Id, Vec<Node>>,
    /// Tensors of which only the low 32 bits matter, like `readers`.
    pub read_in_32_bits: HashSet<Id>,
    /// The file's tables of its nodes, and of those inlined into it.
    pub stored_nodes: Vec<Table<'a>>,
    /// The graphs that nodes call, as the file has them.
    pub callees: Rc<BTreeMap<usize, EditableGraph<'a>>>,
    pub composites: Vec<Composite<'a>>,
    /// See [`crate::model::Graph::shares_weights`].
    pub shares_weights: bool,
    /// The current rule has relied on values that the graph does not prove.
    pub is_assuming: bool,
    pub op_versions: OpVersions,
    /// All graphs of a file share it.
    pub work_limit: Rc<WorkLimit>,
}

impl<'a> EditableGraph<'a> {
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
        let quantization = |id: Id| self.tensors[id].quantization;
        self.data_type(a) == self.data_type(b) && quantization(a) == quantization(b)
    }

    /// The understood node that computes a tensor.
    pub fn producer(&self, id: Id) -> Option<&Node> {
        let node = self.nodes.get(*self.producers.get(&id)?)?;
        (node.is_understood && node.outputs.contains(&id)).then_some(node)
    }

    /// The node that computes a tensor, if that node is an `op`.
    pub fn producer_if(&self, op: &str, id: Id) -> Option<&Node> {
        self.producer(id).filter(|node| node.op == op)
    }

    /// The first input of [`Self::producer_if`].
    pub fn input_of(&self, op: &str, id: Id) -> Option<Id> {
        Some(self.producer_if(op, id)?.inputs[0])
    }

    /// The tensor that `x` is a reshape of.
    pub fn before_reshape(&self, x: Id) -> Option<Id> {
        let input = self.input_of("RESHAPE", x)?;
        self.is_same_kind(input, x).then_some(input)
    }

    /// The same, or `x` itself if it is not a reshape.
    pub fn skip_reshape(&self, x: Id) -> Id {
        self.before_reshape(x).unwrap_or(x)
    }

    /// A constant's values. Like the GPU delegate, this takes unpacked fp16 weights for constants.
    pub fn values(&self, id: Id) -> Option<Values<'_>> {
        let packed = self.input_of("DEQUANTIZE", id);
        let packed = packed.filter(|packed| self.data_type(*packed) == FLOAT16);
        let id = packed.unwrap_or(id);
        let tensor = &self.tensors[id];
        require(tensor.is_static && tensor.data_type != DataType::Int(4))?;
        if tensor.shape.contains(&0) {
            return Values::new(tensor.data_type, &[]);
        }
        let values = match &tensor.data {
            Data::Stored(_, bytes) => Values::new(tensor.data_type, bytes)?,
            Data::Made(bytes) => Values::new(tensor.data_type, bytes)?,
            Data::Skipped => Values::Skipped(self.elements(id), &self.work_limit.needs_full_run),
            _ => return None,
        };
        (values.len() == self.elements(id)).then_some(values)
    }

    /// The bytes of a constant of any type.
    pub fn stored_bytes(&self, id: Id) -> Option<&[u8]> {
        match &self.tensors[id].data {
            Data::Stored(_, bytes) => Some(bytes),
            Data::Made(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// Whether it is neither a constant nor unpacked fp16 weights.
    pub fn is_live(&self, id: Id) -> bool {
        matches!(self.tensors[id].data, Data::Runtime) && !self.is_constant(id)
    }

    /// Whether one node reads the tensor, and it is an `op`.
    pub fn is_read_only_by(&self, op: &str, id: Id) -> bool {
        self.readers
            .get(&id)
            .is_some_and(|readers| *readers == [op])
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

    /// Like [`Self::list`], for numbers that cannot be negative.
    pub fn sizes(&self, node: &Node, input: usize) -> Option<Vec<usize>> {
        axes::sizes(self.list(node, input)?)
    }

    /// The axis of a node's first input that its second input names.
    pub fn axis(&self, node: &Node) -> Option<usize> {
        axes::axis(*self.list(node, 1)?.first()?, self.rank(node.inputs[0]))
    }

    /// Like [`Self::axis`], for any number of axes. They are sorted, without repeats.
    pub fn axes(&self, node: &Node) -> Option<Vec<usize>> {
        axes::axes(&self.list(node, 1)?, self.rank(node.inputs[0]))
    }

    /// Like [`Self::axes`], in the order given.
    pub fn permutation(&self, node: &Node) -> Option<Vec<usize>> {
        let axis = |at| axes::axis(at, self.rank(node.inputs[0]));
        self.list(node, 1)?.into_iter().map(axis).collect()
    }

    /// The value of a float constant with one element.
    pub fn scalar(&self, id: Id) -> Option<f64> {
        let values = self.values(id).filter(|values| values.len() == 1)?;
        (self.data_type(id) == FLOAT32).then(|| values.get(0))
    }

    /// Notes that the current rewrite holds only for some values, unless the graph proves those.
    pub fn assume_unless(&mut self, is_proved: bool) {
        self.is_assuming |= !is_proved;
    }

    pub fn push(&mut self, node: Node) {
        for output in &node.outputs {
            self.producers.insert(*output, self.nodes.len());
        }
        self.nodes.push(node);
    }
}
