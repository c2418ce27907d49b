//! What `bench inspect` says about a model. The field names are those of its JSON.

mod graph;
mod tensor;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::arithmetic::sum;
use super::{Context, Dim, Format, Model, Section, Signature, SignaturePort};
use graph::GraphSummary;
pub use tensor::TensorSummary;
use tensor::{WeightGroup, weight_groups};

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

impl<'a> Summary<'a> {
    pub fn of(model: &'a Model, with_nodes: bool) -> Self {
        let composites = model.nodes().filter(|node| node.is_composite());
        let bodies: BTreeSet<_> = composites.flat_map(|node| &node.calls).collect();
        let graphs = model.graphs().iter().enumerate();
        let weights = weight_groups(model);
        let context = model.context();
        let ranked = model.tensors().filter(|tensor| tensor.is_ranked());
        let dims = ranked.flat_map(|tensor| &tensor.shape);
        Self {
            path: model.path().display().to_string(),
            format: model.format(),
            size_bytes: model.size_bytes(),
            context_length: context.length(),
            context,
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
            symbolic_dimensions: dims.filter_map(Dim::symbol).collect(),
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
        let port = |port: &'a SignaturePort| TensorSummary::of(&port.name, &tensors[port.tensor]);
        Self {
            name: &signature.name,
            subgraph: signature.graph,
            inputs: signature.inputs.iter().map(port).collect(),
            outputs: signature.outputs.iter().map(port).collect(),
        }
    }
}

/// How often each key occurs.
pub fn count<Key: Ord>(keys: impl Iterator<Item = Key>) -> Counts<Key> {
    let mut counts = Counts::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}
