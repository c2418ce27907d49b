//! What `bench inspect` says about a model. The field names are those of its JSON.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::arithmetic::{self, sum};
use super::{Context, Dim, Format, Graph, Model, Node, Port, Quantization, Section, Signature};
use super::{Storage, Tensor};

pub type Counts<Key = String> = BTreeMap<Key, usize>;

#[derive(Serialize)]
pub struct Summary<'a> {
    pub path: String,
    pub format: Format,
    pub size_bytes: u64,
    pub context_length: Option<u32>,
    pub context: Context,
    pub precompiled: bool,
    pub npu_target: Option<&'a str>,
    pub signatures: Vec<SignatureSummary<'a>>,
    pub subgraphs: Vec<GraphSummary<'a>>,
    pub weight_bytes: Option<u64>,
    pub weights: Vec<WeightGroup>,
    pub symbolic_dimensions: BTreeSet<&'a str>,
    pub sections: &'a [Section],
    pub metadata: Vec<Entry<'a>>,
}

#[derive(Serialize)]
pub struct Entry<'a> {
    pub key: &'a str,
    pub value: &'a str,
}

#[derive(Serialize)]
pub struct SignatureSummary<'a> {
    pub name: &'a str,
    /// An index into the summary's `subgraphs`.
    pub subgraph: usize,
    pub inputs: Vec<TensorSummary<'a>>,
    pub outputs: Vec<TensorSummary<'a>>,
}

#[derive(Serialize)]
pub struct TensorSummary<'a> {
    pub name: &'a str,
    #[serde(rename = "type")]
    pub data_type: String,
    pub shape: Vec<Size<'a>>,
    pub quantization: Option<&'static str>,
    pub scale: Option<f32>,
    pub zero_point: Option<i64>,
}

/// A number, or the symbol of a dimension that can change.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Size<'a> {
    Fixed(u64),
    Symbol(&'a str),
}

#[derive(Serialize)]
pub struct GraphSummary<'a> {
    pub index: usize,
    pub name: &'a str,
    pub model_type: Option<&'a str>,
    /// Its work is already counted in the composite that calls it.
    pub is_composite_body: bool,
    pub node_count: usize,
    pub op_counts: Counts<&'a str>,
    pub op_arithmetic: BTreeMap<&'a str, Option<u64>>,
    pub arithmetic: Option<u64>,
    pub family_counts: Counts<&'static str>,
    pub composite_counts: Counts<&'a str>,
    pub constant_op_counts: &'a Counts,
    pub storage_counts: Counts<&'static str>,
    /// Of the tensors that are not constants, like the ranks.
    pub type_counts: Counts,
    pub rank_counts: Counts<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Vec<NodeSummary<'a>>>,
}

#[derive(Serialize)]
pub struct NodeSummary<'a> {
    pub op: &'a str,
    pub module: Option<String>,
    pub arithmetic: Option<u64>,
    pub inputs: Vec<TensorSummary<'a>>,
    pub outputs: Vec<TensorSummary<'a>>,
}

/// The stored constants of one type and quantisation.
#[derive(Serialize)]
pub struct WeightGroup {
    #[serde(rename = "type")]
    pub data_type: String,
    pub quantization: Option<&'static str>,
    pub tensors: usize,
    pub values: Option<u64>,
    pub bytes: Option<u64>,
}

impl<'a> Summary<'a> {
    pub fn of(model: &'a Model, with_nodes: bool) -> Self {
        let nodes = model.graphs().iter().flat_map(|graph| &graph.nodes);
        let composites = nodes.filter(|node| node.is_composite());
        let bodies: BTreeSet<_> = composites.flat_map(|node| &node.calls).collect();
        let graphs = model.graphs().iter().enumerate();
        let weights = weight_groups(model);
        let ranked = tensors(model).filter(|tensor| tensor.is_ranked());
        let dims = ranked.flat_map(|tensor| &tensor.shape);
        Self {
            path: model.path().display().to_string(),
            format: model.format(),
            size_bytes: model.size_bytes(),
            context_length: model.context_length(),
            context: model.context(),
            precompiled: model.is_precompiled(),
            npu_target: model.npu_target(),
            signatures: (model.signatures().iter())
                .map(|signature| SignatureSummary::of(model, signature))
                .collect(),
            subgraphs: graphs
                .map(|(at, graph)| GraphSummary::of(graph, bodies.contains(&at), with_nodes))
                .collect(),
            weight_bytes: sum(weights.iter().map(|group| group.bytes)),
            weights,
            symbolic_dimensions: dims.filter_map(symbol_of).collect(),
            sections: model.sections(),
            metadata: (model.metadata().iter())
                .map(|(key, value)| Entry { key, value })
                .collect(),
        }
    }

    /// Every subgraph but the bodies of composites, so that no work is counted twice.
    pub fn main_graphs(&self) -> impl Iterator<Item = &GraphSummary<'a>> {
        (self.subgraphs.iter()).filter(|graph| !graph.is_composite_body)
    }

    /// One of the subgraphs' counts, added up over the main graphs.
    pub fn total<Key: Ord + Clone>(
        &self,
        counts: impl for<'s> Fn(&'s GraphSummary<'a>) -> &'s Counts<Key>,
    ) -> Counts<Key> {
        let mut total = Counts::new();
        for (key, count) in self.main_graphs().flat_map(counts) {
            *total.entry(key.clone()).or_default() += count;
        }
        total
    }

    /// A signature's name, with its model's where a bundle holds several.
    pub fn name_of(&self, signature: &SignatureSummary) -> String {
        let job = |signature: &SignatureSummary| self.subgraphs[signature.subgraph].model_type;
        let ends = self.signatures.first().zip(self.signatures.last());
        match job(signature) {
            Some(model) if ends.is_some_and(|(first, last)| job(first) != job(last)) => {
                format!("{model}/{}", signature.name)
            }
            _ => signature.name.to_owned(),
        }
    }
}

impl<'a> SignatureSummary<'a> {
    fn of(model: &'a Model, signature: &'a Signature) -> Self {
        let tensors = &model.graph_of(signature).tensors;
        let port = |port: &'a Port| TensorSummary::of(&port.name, &tensors[port.tensor]);
        Self {
            name: &signature.name,
            subgraph: signature.graph,
            inputs: signature.inputs.iter().map(port).collect(),
            outputs: signature.outputs.iter().map(port).collect(),
        }
    }
}

impl<'a> TensorSummary<'a> {
    fn of(name: &'a str, tensor: &'a Tensor) -> Self {
        let size = |dim: &'a Dim| match dim {
            Dim::Fixed(size) => Size::Fixed(*size),
            other => Size::Symbol(symbol_of(other).unwrap_or_default()),
        };
        let (scale, zero_point) = match tensor.quantization {
            Some(Quantization::PerTensor { scale, zero_point }) => (Some(scale), Some(zero_point)),
            _ => (None, None),
        };
        Self {
            name,
            data_type: tensor.data_type.to_string(),
            shape: tensor.shape.iter().map(size).collect(),
            quantization: tensor.quantization.map(Quantization::name),
            scale,
            zero_point,
        }
    }

    /// `INT8 [1, 10], scale 0.5, zero point -128`
    pub fn describe(&self) -> String {
        let sizes = self.shape.iter().map(|size| match size {
            Size::Fixed(size) => size.to_string(),
            Size::Symbol(symbol) => (*symbol).to_owned(),
        });
        let sizes: Vec<_> = sizes.collect();
        let plain = format!("{} [{}]", self.data_type, sizes.join(", "));
        match self.scale.zip(self.zero_point) {
            Some((scale, zero)) => format!("{plain}, scale {scale}, zero point {zero}"),
            None => plain,
        }
    }
}

impl<'a> GraphSummary<'a> {
    fn of(graph: &'a Graph, is_composite_body: bool, with_nodes: bool) -> Self {
        let nodes = || graph.nodes.iter();
        let composites = nodes().filter(|node| node.is_composite());
        let computed = || graph.tensors.iter().filter(|tensor| !tensor.is_constant());
        let mut op_arithmetic = BTreeMap::new();
        for node in nodes() {
            let total = op_arithmetic.entry(node.name()).or_insert(Some(0));
            *total = sum([*total, node.arithmetic]);
        }
        Self {
            index: graph.index,
            name: &graph.name,
            model_type: graph.model_type.as_deref(),
            is_composite_body,
            node_count: graph.nodes.len(),
            op_counts: count(nodes().map(Node::name)),
            op_arithmetic,
            arithmetic: arithmetic::total(nodes()),
            family_counts: count(nodes().map(|node| node.family.name())),
            composite_counts: count(composites.filter_map(|node| node.detail.as_deref())),
            constant_op_counts: &graph.constant_ops,
            storage_counts: count(graph.tensors.iter().map(storage_class)),
            type_counts: (count(computed().map(|tensor| tensor.data_type)).into_iter())
                .map(|(data_type, count)| (data_type.to_string(), count))
                .collect(),
            rank_counts: count(computed().filter(|t| t.is_ranked()).map(Tensor::rank)),
            nodes: with_nodes.then(|| nodes().map(|node| NodeSummary::of(graph, node)).collect()),
        }
    }
}

impl<'a> NodeSummary<'a> {
    fn of(graph: &'a Graph, node: &'a Node) -> Self {
        let tensors = |indices: &[usize]| {
            let tensors = indices.iter().map(|index| &graph.tensors[*index]);
            tensors
                .map(|tensor| TensorSummary::of(&tensor.name, tensor))
                .collect()
        };
        Self {
            op: node.detail.as_deref().unwrap_or(&node.op),
            module: graph.module_of(node),
            arithmetic: node.arithmetic,
            inputs: tensors(&node.inputs),
            outputs: tensors(&node.outputs),
        }
    }
}

impl WeightGroup {
    /// `INT8, per channel`
    pub fn describe(&self) -> String {
        match self.quantization {
            Some(scheme) => format!("{}, {}", self.data_type, scheme.replace('_', " ")),
            None => self.data_type.clone(),
        }
    }
}

/// Largest first. Bytes that several constants share count once.
fn weight_groups(model: &Model) -> Vec<WeightGroup> {
    let mut stored = HashMap::new();
    for tensor in tensors(model) {
        if let Storage::Constant(weight) = tensor.storage
            && weight.bytes != Some(0)
        {
            let (first, _) = stored.entry(weight.place).or_insert((tensor, weight.bytes));
            if first.quantization.is_none() {
                *first = tensor;
            }
        }
    }
    let mut groups = BTreeMap::new();
    for (tensor, bytes) in stored.into_values() {
        let key = (
            tensor.data_type,
            tensor.quantization.map(Quantization::name),
        );
        let group = groups.entry(key).or_insert_with(|| WeightGroup {
            data_type: key.0.to_string(),
            quantization: key.1,
            tensors: 0,
            values: Some(0),
            bytes: Some(0),
        });
        group.tensors += 1;
        group.values = sum([group.values, tensor.elements()]);
        group.bytes = sum([group.bytes, bytes]);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.bytes));
    groups
}

fn tensors(model: &Model) -> impl Iterator<Item = &Tensor> {
    model.graphs().iter().flat_map(|graph| &graph.tensors)
}

fn symbol_of(dim: &Dim) -> Option<&str> {
    match dim {
        Dim::Fixed(_) => None,
        Dim::Resizable(_) => Some("?"),
        Dim::Symbolic(symbol) => Some(symbol),
    }
}

fn storage_class(tensor: &Tensor) -> &'static str {
    match tensor.storage {
        Storage::Activation => "activation",
        Storage::State => "state",
        Storage::KvCache => "kv_cache",
        Storage::Constant(_) => "constant",
    }
}

fn count<Key: Ord>(keys: impl Iterator<Item = Key>) -> Counts<Key> {
    let mut counts = Counts::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}
