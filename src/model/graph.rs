//! Graphs, their nodes and their entry points.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use super::module::module_of_product;
use super::{Tensor, module_of};

/// A subgraph or function. Every index in it was checked when it was read.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub name: String,
    /// The job of the model that it belongs to, in a bundle: `tf_lite_prefill_decode`, …
    pub model_type: Option<String>,
    /// The subgraph's number within its model, as the runtime's log gives it.
    pub index: usize,
    pub tensors: Vec<Tensor>,
    /// In the order of execution.
    pub nodes: Vec<Node>,
    /// How often each op that only defines a constant is used. Such ops are not nodes.
    pub constant_ops: BTreeMap<String, usize>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
}

impl Graph {
    /// The source module that a node came from, going by the names of its results.
    pub fn module_of(&self, node: &Node) -> Option<String> {
        let mut results = node.outputs.iter().map(|output| &self.tensors[*output]);
        results.find_map(|tensor| match node.family {
            OpFamily::MatMul | OpFamily::Convolution => module_of_product(&tensor.name),
            _ => module_of(&tensor.name),
        })
    }

    /// The node that computes each tensor.
    pub fn producers(&self) -> HashMap<usize, usize> {
        let mut producers = HashMap::new();
        for (index, node) in self.nodes.iter().enumerate() {
            producers.extend(node.outputs.iter().map(|output| (*output, index)));
        }
        producers
    }

    /// LiteRT-LM hands the weights of a language model's main graphs to the GPU itself, and the
    /// delegate then uses other kernels.
    pub fn shares_weights(&self) -> bool {
        self.model_type
            .as_ref()
            .is_some_and(|job| job.contains("prefill_decode"))
    }

    /// A node's inputs, then its outputs.
    pub fn tensors_of<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Tensor> {
        let indices = node.inputs.iter().chain(&node.outputs);
        indices.map(|index| &self.tensors[*index])
    }
}

/// One use of an op.
#[derive(Clone, Debug, Default)]
pub struct Node {
    /// As its format spells it: `FULLY_CONNECTED`, `CUSTOM`, `linear`, …
    pub op: Cow<'static, str>,
    /// The name of a custom op or of a composite.
    pub detail: Option<String>,
    /// The version of the op that the node needs; 1 where a format has none.
    pub version: i32,
    pub family: OpFamily,
    /// Indices into the graph's tensors. Omitted optional inputs are left out.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    /// Indices into the model's graphs: a composite's body, a loop's, a branch's.
    pub calls: Vec<usize>,
    /// The `axis` attribute of an ONNX node, if it has one.
    pub axis: Option<i64>,
    /// Operations in one inference, a multiply-add being two.
    pub arithmetic: Option<u64>,
}

impl Node {
    pub(super) fn new(op: impl Into<Cow<'static, str>>, family: OpFamily) -> Self {
        Self {
            op: op.into(),
            family,
            version: 1,
            ..Self::default()
        }
    }

    /// The op's name; for a custom op, its own.
    pub fn name(&self) -> &str {
        match &self.detail {
            Some(name) if self.is_custom() => name,
            _ => &self.op,
        }
    }

    pub fn is_custom(&self) -> bool {
        self.op == "CUSTOM"
    }

    /// A composite op stands for a small graph, which runs unless a delegate knows the op's name.
    pub fn is_composite(&self) -> bool {
        self.op == "STABLEHLO_COMPOSITE"
    }

    /// Whether the node stands for a partition that was compiled for an NPU.
    pub fn is_npu_blob(&self) -> bool {
        self.is_custom() && matches!(self.name(), "DISPATCH_OP" | "ethos-u" | "edgetpu-custom-op")
            || matches!(self.name(), "EPContext" | "com.microsoft.EPContext")
    }
}

/// What an op does, in words that hold across formats.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub enum OpFamily {
    #[strum(serialize = "matmul")]
    MatMul,
    Convolution,
    Attention,
    Recurrent,
    Normalization,
    Softmax,
    Activation,
    Elementwise,
    Reduction,
    Pooling,
    Resize,
    /// Gathers rows, as an embedding does.
    Lookup,
    /// Moves or makes values without computing.
    Layout,
    /// Changes the element type.
    Conversion,
    ControlFlow,
    #[default]
    Other,
}

impl OpFamily {
    /// The first family in `table` with a word that `matches`. Spaces separate a row's words.
    pub(super) fn find(table: &[(Self, &str)], matches: impl Fn(&str) -> bool) -> Self {
        let has_match = |words: &str| words.split(' ').any(&matches);
        let row = table.iter().find(|(_, words)| has_match(words));
        row.map_or(Self::Other, |(family, _)| *family)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A named way to call a model.
#[derive(Clone, Debug)]
pub struct Signature {
    pub name: String,
    /// An index into the model's graphs.
    pub graph: usize,
    pub inputs: Vec<SignaturePort>,
    pub outputs: Vec<SignaturePort>,
}

impl Signature {
    /// What LiteRT calls the one signature of a model that names none.
    pub const UNNAMED: &str = "<placeholder signature>";

    /// Calls `graph` with its own inputs and outputs, under their tensors' names.
    pub(super) fn of_whole(name: &str, index: usize, graph: &Graph) -> Self {
        let port = |&tensor: &usize| SignaturePort {
            name: graph.tensors[tensor].name.clone(),
            tensor,
        };
        Self {
            name: name.to_owned(),
            graph: index,
            inputs: graph.inputs.iter().map(port).collect(),
            outputs: graph.outputs.iter().map(port).collect(),
        }
    }
}

/// An input or output of a signature.
#[derive(Clone, Debug)]
pub struct SignaturePort {
    pub name: String,
    /// An index into the tensors of the signature's graph.
    pub tensor: usize,
}
