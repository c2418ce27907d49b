//! Cuts a graph into pieces, for the check of each node.
//!
//! A piece is a prefix: in front of the unchanged `.tflite` file it gives a model with only some of
//! the nodes. Delegated nodes get two such models. In the accelerator's, every result is an output.
//! In the CPU's, every node also has inputs of its own, so that no error passes from node to node.

mod excerpt;
pub(super) mod schedule;

use std::collections::{BTreeMap, BTreeSet};

use super::error::RewriteProblem;
use super::graph::{EditableGraph, Id};
use super::write::{self, Edits, Extract};
use super::{RewriteError, load, with_file};
use crate::model::flat::{Span, corrupt};
use crate::model::tflite::field;
use crate::model::{Graph, Model, Signature};
use crate::runner::wire::{Piece, PieceModel};
use excerpt::Excerpt;
use schedule::{Group, Schedule};

/// How to cut a graph.
pub struct Cutting<'a> {
    pub model: &'a Model,
    pub graph: &'a Graph,
    /// For each node.
    pub is_delegated: &'a [bool],
    /// The nodes whose kernels may round their float inputs to 8 bits.
    pub may_quantize: &'a BTreeSet<usize>,
    /// The tensors that are wanted at the end.
    pub outputs: &'a BTreeSet<usize>,
    /// The GPU never writes a result that it has fused away. An NPU does, and may lack the op that
    /// prevents it.
    pub needs_taps: bool,
}

#[derive(Default)]
pub struct Pieces {
    pub pieces: Vec<Piece>,
    /// All of one length.
    pub prefixes: Vec<Vec<u8>>,
    /// The delegated nodes that can be checked: all but those that compute weights, or stay fused.
    pub nodes: Vec<usize>,
}

impl Cutting<'_> {
    pub fn pieces(&self) -> Result<Pieces, RewriteError> {
        with_file(self.model, |file| {
            let tables = file.root()?.tables(field::model::SUBGRAPHS)?;
            let table = tables.get(self.graph.index);
            let table = table.ok_or_else(|| corrupt(0, "it lacks the graph to cut"))?;
            let whole = load::graph(self.graph, *table, file.bytes())?;
            let pieces = self.cut(&whole, file, 0)?;
            let lengths = BTreeSet::from_iter(pieces.prefixes.iter().map(Vec::len));
            match lengths.last() {
                Some(&longest) if lengths.len() > 1 => self.cut(&whole, file, longest),
                _ => Ok(pieces),
            }
        })
    }

    fn cut(
        &self,
        whole: &EditableGraph,
        file: Span,
        length: usize,
    ) -> Result<Pieces, RewriteProblem> {
        let schedule = Schedule::new(self.graph, whole, self.is_delegated);
        let groups = schedule.groups(self.is_delegated);
        let mut last_reader = BTreeMap::new();
        for (number, group) in groups.iter().enumerate() {
            let inputs = self.fed_tensors(&schedule, group);
            last_reader.extend(inputs.into_iter().map(|input| (input, number)));
        }
        let mut cut = Pieces::default();
        for (number, group) in groups.iter().enumerate() {
            let fed = self.fed_tensors(&schedule, group);
            let nodes = group.nodes.iter().map(|node| &self.graph.nodes[*node]);
            let mut results = BTreeSet::from_iter(nodes.flat_map(|node| node.outputs.clone()));
            results.retain(|result| !schedule.is_fused(*result));
            let is_needed_later = |tensor: &Id| {
                self.outputs.contains(tensor)
                    || last_reader.get(tensor).is_some_and(|last| *last > number)
            };
            let weight_makers = schedule.weight_makers_of(&group.nodes);
            let mut add = |excerpt: Excerpt| -> Result<PieceModel, RewriteProblem> {
                let model = PieceModel {
                    prefix: cut.prefixes.len() as u64,
                    ..excerpt.model.clone()
                };
                cut.prefixes.push(self.prefix(excerpt, file, length)?);
                Ok(model)
            };

            let mut own = Excerpt::new(whole, &weight_makers);
            let mut reference = None;
            if group.is_delegated {
                self.for_accelerator(&mut own, group, &fed, &results);
                let mut on_cpu = Excerpt::new(whole, &weight_makers);
                for &node in &group.nodes {
                    on_cpu.add_unconnected_node(node, &fed, self.may_quantize.contains(&node));
                }
                for &result in &results {
                    on_cpu.add_output(result);
                }
                reference = Some(add(on_cpu)?);
            } else {
                for &input in fed.difference(&results) {
                    own.add_input(input);
                }
                for &node in &group.nodes {
                    own.add_node(node);
                }
                for &result in results.iter().filter(|result| is_needed_later(result)) {
                    own.add_output(result);
                }
            }
            if own.outputs.is_empty() {
                continue;
            }
            let piece = Piece {
                model: add(own)?,
                reference,
                // The CPU unpacks sparse weights for a delegate.
                is_whole: !(weight_makers.iter())
                    .any(|node| self.graph.nodes[*node].op == "DENSIFY"),
                last_uses: (fed.union(&results).copied())
                    .filter(|tensor| !is_needed_later(tensor))
                    .collect(),
            };
            cut.pieces.push(piece);
            if group.is_delegated {
                let has_result = |node: &&usize| {
                    self.graph.nodes[**node]
                        .outputs
                        .iter()
                        .any(|it| results.contains(it))
                };
                cut.nodes.extend(group.nodes.iter().filter(has_result));
            }
        }
        cut.nodes.sort_unstable();
        Ok(cut)
    }

    fn for_accelerator(
        &self,
        excerpt: &mut Excerpt,
        group: &Group,
        fed: &BTreeSet<Id>,
        results: &BTreeSet<Id>,
    ) {
        for &input in fed.difference(results) {
            excerpt.add_float_input(input);
        }
        for &node in &group.nodes {
            excerpt.add_node(node);
            let outputs = self.graph.nodes[node].outputs.iter();
            for &result in outputs.filter(|output| results.contains(output)) {
                // The model's own outputs leave as they do in the model, which some faults need.
                let is_plain = self.graph.tensors[result].quantization.is_none();
                if is_plain && (!self.needs_taps || self.graph.outputs.contains(&result)) {
                    excerpt.add_output(result);
                } else {
                    excerpt.add_tapped_output(result);
                }
            }
        }
    }

    /// The tensors that a group's nodes read, apart from weights and state.
    fn fed_tensors(&self, schedule: &Schedule, group: &Group) -> BTreeSet<Id> {
        let inputs = group
            .nodes
            .iter()
            .flat_map(|node| &self.graph.nodes[*node].inputs);
        inputs
            .copied()
            .filter(|input| schedule.is_fed(*input))
            .collect()
    }

    fn prefix(
        &self,
        excerpt: Excerpt,
        file: Span,
        length: usize,
    ) -> Result<Vec<u8>, RewriteProblem> {
        let old_nodes = excerpt
            .graph
            .nodes
            .iter()
            .filter(|node| node.stored.is_some());
        let mut pending =
            Vec::from_iter(old_nodes.flat_map(|node| &self.graph.nodes[node.origin].calls));
        let mut called = BTreeSet::new();
        while let Some(&callee) = pending.pop() {
            let callee = &self.model.graphs()[callee];
            if called.insert(callee.index) {
                pending.extend(callee.nodes.iter().flat_map(|node| &node.calls));
            }
        }
        let extract = Extract {
            signature: Signature {
                name: "piece".to_owned(),
                graph: self.graph.index,
                inputs: excerpt.inputs,
                outputs: excerpt.outputs,
            },
            called,
            length,
        };
        let edits = Edits {
            graphs: [(self.graph.index, excerpt.graph)].into(),
            metadata: Vec::new(),
            extract: Some(extract),
        };
        write::prefix(file, &edits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The graphs of each piece's model and of its reference, if nodes `on_cpu` stay there.
    fn cut(name: &str, on_cpu: &[usize]) -> (Model, Pieces, Vec<Model>) {
        let path = format!("{}/examples/models/{name}", env!("CARGO_MANIFEST_DIR"));
        let model = Model::open(path.as_ref()).unwrap();
        let graph = &model.graphs()[0];
        let cutting = Cutting {
            needs_taps: true,
            model: &model,
            graph,
            is_delegated: &Vec::from_iter((0..graph.nodes.len()).map(|at| !on_cpu.contains(&at))),
            may_quantize: &BTreeSet::new(),
            outputs: &graph.outputs.iter().copied().collect(),
        };
        let pieces = cutting.pieces().unwrap();
        let bytes = std::fs::read(path).unwrap();
        let joined = |prefix: &Vec<u8>| Model::from_bytes(&[&prefix[..], &bytes].concat()).unwrap();
        let models = pieces.prefixes.iter().map(joined).collect();
        (model, pieces, models)
    }

    #[test]
    fn no_node_of_the_reference_reads_another() {
        let (model, cut, models) = cut("conv_f32.tflite", &[]);
        let count = model.graphs()[0].nodes.len();
        let reference = &models[cut.pieces[0].reference.as_ref().unwrap().prefix as usize];
        let graph = &reference.graphs()[0];
        assert_eq!((graph.nodes.len(), graph.outputs.len()), (count, count));
        let mut inputs = graph.nodes.iter().flat_map(|node| &node.inputs);
        assert!(inputs.all(|input| !graph.outputs.contains(input)));
    }

    #[test]
    fn an_accelerator_gets_float_ports_and_none_of_the_cpus_nodes() {
        let (_, cut, models) = cut("conv_int8.tflite", &[2]);
        let sides = Vec::from_iter(cut.pieces.iter().map(|piece| piece.reference.is_some()));
        assert_eq!(sides, [true, false, true]);
        assert!(!cut.nodes.contains(&2));
        let graph = &models[cut.pieces[2].model.prefix as usize].graphs()[0];
        let mut ports = graph.inputs.iter().chain(&graph.outputs);
        assert!(ports.all(|port| graph.tensors[*port].quantization.is_none()));
    }

    #[test]
    fn other_signatures_are_not_compiled_with_each_piece() {
        let (_, _, models) = cut("multi_sig.tflite", &[]);
        let with_nodes = models[0]
            .graphs()
            .iter()
            .filter(|graph| !graph.nodes.is_empty());
        assert_eq!(with_nodes.count(), 1);
    }
}
