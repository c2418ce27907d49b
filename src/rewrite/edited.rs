//! Decides which graphs of a file change, and how.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::apply::apply;
use super::error::RewriteProblem;
use super::graph::{Data, EditableGraph, require};
use super::rules::{RULES, Rule, fixed_shapes};
use super::work_limit::WorkLimit;
use super::write::{self, Edits, Splices};
use super::{Change, ORIGINAL_KEY, RULES_KEY, SHA256_DIGITS, Shapes, load};
use crate::model::bundle::{self, ListedSection};
use crate::model::flat::Span;
use crate::model::tflite::field;
use crate::model::{Format, Model, Signature};

/// A file after the rules have run on it.
#[derive(Default)]
pub struct EditedFile<'a> {
    /// Each changed model, with its changed graphs.
    models: Vec<(Span<'a>, BTreeMap<usize, EditableGraph<'a>>)>,
    sections: Vec<ListedSection<'a>>,
}

impl<'a> EditedFile<'a> {
    pub fn new(
        model: &Model,
        file: Span<'a>,
        rules: &[&Rule],
        shapes: &Shapes,
        work_limit: &Rc<WorkLimit>,
    ) -> Result<Self, RewriteProblem> {
        if !model.format().is_litert() {
            return Err(RewriteProblem::NotLitert);
        }
        if model.is_precompiled() {
            return Err(RewriteProblem::Precompiled);
        }
        fixed_shapes::check(model, shapes)?;
        let mut rules = Rule::matching(|rule| rules.contains(&rule));
        let mut edited = Self::default();
        let mut spans = vec![file];
        if model.format() == Format::Litertlm {
            edited.sections = bundle::sections(file)?;
            let models = edited.sections.iter().filter(|section| section.is_model());
            spans = models.map(|section| section.body).collect();
            // A bundle's engine sizes and fills the ports itself, so they must stay as they are.
            rules.retain(|rule| !rule.changes_ports());
        }
        let entries = entries(model);
        let mut graphs = model.graphs().iter().enumerate();
        for span in spans {
            let mut changed = BTreeMap::new();
            let tables = span.root()?.tables(field::model::SUBGRAPHS)?;
            for (table, (at, read)) in tables.into_iter().zip(&mut graphs) {
                let Some(signatures) = entries.get(&at) else {
                    continue;
                };
                let mut graph = load::graph(read, table, file.bytes())?;
                graph.work_limit = work_limit.clone();
                if let Some(graph) = rewrite_graph(graph, signatures, &rules, shapes) {
                    changed.insert(read.index, graph);
                }
            }
            if !changed.is_empty() {
                edited.models.push((span, changed));
            }
        }
        Ok(edited)
    }

    pub fn changes(&self) -> Vec<Change> {
        let graphs = self.models.iter().flat_map(|(_, graphs)| graphs.values());
        let all = Vec::from_iter(graphs.flat_map(|graph| graph.changes.clone()));
        let changes = RULES.iter().map(|rule| Change {
            rule,
            ops: rule.counts(&all),
        });
        changes.filter(|change| !change.ops.is_empty()).collect()
    }

    pub fn splices(self) -> Result<Splices, RewriteProblem> {
        let rules = Vec::from_iter(self.changes().iter().map(|change| change.rule.name));
        let mut splices = Splices::default();
        for (model, graphs) in self.models {
            let edits = Edits {
                graphs,
                // The digest is filled in when the file is written.
                metadata: vec![
                    (ORIGINAL_KEY, "0".repeat(SHA256_DIGITS)),
                    (RULES_KEY, rules.join(" ")),
                ],
                signature: None,
            };
            splices.insert(model, write::prefix(model, &edits)?);
        }
        splices.move_sections(&self.sections)?;
        Ok(splices)
    }
}

/// The graphs that the GPU is offered, with their signatures.
fn entries(model: &Model) -> BTreeMap<usize, Vec<&Signature>> {
    let called: BTreeSet<_> = model.nodes().flat_map(|node| &node.calls).collect();
    let mut entries = BTreeMap::<_, Vec<_>>::new();
    for signature in model.signatures() {
        // LiteRT-LM runs a bundle's embedders on the CPU.
        let job = model.graph_of(signature).model_type.as_ref();
        let is_embedder = job.is_some_and(|job| job.contains("embedder"));
        if !is_embedder && !called.contains(&signature.graph) {
            entries.entry(signature.graph).or_default().push(signature);
        }
    }
    entries
}

/// The changed graph, unless no rule had anything to fix.
fn rewrite_graph<'a>(
    mut graph: EditableGraph<'a>,
    signatures: &[&Signature],
    rules: &[&Rule],
    shapes: &Shapes,
) -> Option<EditableGraph<'a>> {
    let ports: BTreeSet<_> = graph.inputs.iter().chain(&graph.outputs).collect();
    for signature in signatures {
        // A signature may name a tensor that is no port of the graph. It has to stay.
        let named = signature.inputs.iter().chain(&signature.outputs);
        for port in named.filter(|port| !ports.contains(&port.tensor)) {
            graph.tensors[port.tensor].data = Data::Untouchable;
        }
    }
    let is_resizable = graph.inputs.iter().any(|id| !graph.tensors[*id].is_static);
    let resizable = (is_resizable && shapes.is_empty()).then(|| graph.clone());
    if rules.contains(&&fixed_shapes::RULE) {
        let inputs = signatures.iter().flat_map(|signature| &signature.inputs);
        inputs.for_each(|port| fixed_shapes::fix_input(&mut graph, port, shapes));
    }
    let has_chosen_shape = !shapes.is_empty() && !graph.changes.is_empty();
    require(apply(&mut graph, rules) || has_chosen_shape)?;
    // Inputs stay resizable if fixing them gains nothing.
    let Some(mut resizable) = resizable else {
        return Some(graph);
    };
    let others = Rule::matching(|rule| rules.contains(&rule) && *rule != fixed_shapes::RULE);
    apply(&mut resizable, &others);
    let does_as_much = |rule: &&Rule| {
        rule.only_supports() || rule.counts(&graph.changes) == rule.counts(&resizable.changes)
    };
    if others.iter().all(does_as_much) {
        Some(resizable)
    } else {
        Some(graph)
    }
}
