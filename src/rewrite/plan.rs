//! Decides which graphs of a file change, and how.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::apply::{self, Counts};
use super::error::Refusal;
use super::graph::{Data, Graph};
use super::rules::{Action, RULES, Rule, fixed_shapes};
use super::write::{self, Edits, Splices};
use super::{Change, ORIGINAL_KEY, RULES_KEY, SHA256_DIGITS, Shapes, load};
use crate::model::flat::Span;
use crate::model::tflite::field;
use crate::model::{Format, Model, Signature, bundle};

/// Bounds the time and memory that one file's constants can take: bytes plus multiply-adds.
const BUDGET: usize = 1 << 29;

pub struct Plan<'a> {
    /// Each changed model, with its changed graphs.
    models: Vec<(Span<'a>, BTreeMap<usize, Graph<'a>>)>,
    sections: Vec<bundle::Placed<'a>>,
    counts: Counts,
}

impl<'a> Plan<'a> {
    pub fn new(
        model: &Model,
        file: Span<'a>,
        rules: &[&Rule],
        shapes: &Shapes,
    ) -> Result<Self, Refusal> {
        if !model.format().is_litert() {
            return Err(Refusal::NotLitert);
        }
        if model.is_precompiled() {
            return Err(Refusal::Precompiled);
        }
        fixed_shapes::check(model, shapes)?;
        let is_bundle = model.format() == Format::Litertlm;
        let sections = if is_bundle {
            bundle::places(file)?
        } else {
            Vec::new()
        };
        let spans = sections
            .iter()
            .filter(|section| section.is_model)
            .map(|section| section.body);
        // A bundle's engine sizes and fills the ports itself, so they must stay as they are.
        let is_allowed =
            |rule: &&Rule| rules.contains(rule) && !(is_bundle && rule.changes_ports());
        let rules: Vec<_> = RULES.iter().copied().filter(is_allowed).collect();
        let budget = Rc::new(Cell::new(BUDGET));
        let mut entries = entries(model);
        let (mut models, mut counts) = (Vec::new(), Counts::new());
        let mut graphs = model.graphs().iter().enumerate();
        for span in spans.chain((!is_bundle).then_some(file)) {
            let mut changed = BTreeMap::new();
            let tables = span.root()?.each(field::model::SUBGRAPHS, Ok)?;
            for (table, (at, read)) in tables.into_iter().zip(&mut graphs) {
                let Some(signatures) = entries.remove(&at) else {
                    continue;
                };
                let mut graph = load::graph(read, table, file.bytes())?;
                graph.budget = budget.clone();
                let Some((graph, found)) = apply_rules(graph, &signatures, &rules, shapes) else {
                    continue;
                };
                changed.insert(read.index, graph);
                for (rule, ops) in found {
                    for (op, count) in ops {
                        *counts.entry(rule).or_default().entry(op).or_default() += count;
                    }
                }
            }
            models.extend((!changed.is_empty()).then_some((span, changed)));
        }
        Ok(Self {
            models,
            sections,
            counts,
        })
    }

    pub fn changes(&self) -> Vec<Change> {
        let change = |rule: &&'static Rule| {
            let ops = self.counts.get(rule.name)?.clone();
            let nodes = ops.values().sum();
            Some(Change { rule, nodes, ops })
        };
        RULES.iter().filter_map(change).collect()
    }

    pub fn splices(self) -> Result<Splices, Refusal> {
        let rules: Vec<_> = self
            .changes()
            .iter()
            .map(|change| change.rule.name)
            .collect();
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
    let nodes = model.graphs().iter().flat_map(|graph| &graph.nodes);
    let called: BTreeSet<_> = nodes.flat_map(|node| &node.calls).collect();
    let mut entries = BTreeMap::<_, Vec<_>>::new();
    for signature in model.signatures() {
        // LiteRT-LM runs a bundle's embedders on the CPU.
        let job = model
            .graph_of(signature)
            .model_type
            .as_deref()
            .unwrap_or_default();
        if !job.contains("embedder") && !called.contains(&signature.graph) {
            entries.entry(signature.graph).or_default().push(signature);
        }
    }
    entries
}

/// The changed graph, unless no rule had anything to cure.
fn apply_rules<'a>(
    mut graph: Graph<'a>,
    signatures: &[&Signature],
    rules: &[&Rule],
    shapes: &Shapes,
) -> Option<(Graph<'a>, Counts)> {
    let ports: BTreeSet<_> = graph.inputs.iter().chain(&graph.outputs).collect();
    for port in signatures
        .iter()
        .flat_map(|entry| entry.inputs.iter().chain(&entry.outputs))
    {
        // A signature may name a tensor that is no port of the graph. It has to stay.
        if !ports.contains(&port.tensor) {
            graph.tensors[port.tensor].data = Data::Untouchable;
        }
    }
    let is_resizable = graph.inputs.iter().any(|id| !graph.tensors[*id].is_static);
    let flexible = is_resizable.then(|| graph.clone());
    let mut counts = Counts::new();
    if rules.contains(&&fixed_shapes::RULE) {
        fixed_shapes::fix_inputs(&mut graph, signatures, shapes, &mut counts);
    }
    cure(&mut graph, rules, &mut counts).then_some(())?;
    // Inputs stay resizable if fixing them gains nothing.
    if let Some(mut flexible) = flexible.filter(|_| shapes.is_empty()) {
        let others: Vec<_> = rules
            .iter()
            .copied()
            .filter(|rule| **rule != fixed_shapes::RULE)
            .collect();
        let mut other_counts = Counts::new();
        cure(&mut flexible, &others, &mut other_counts);
        if others.iter().all(|rule| {
            rule.only_supports() || counts.get(rule.name) == other_counts.get(rule.name)
        }) {
            return Some((flexible, other_counts));
        }
    }
    Some((graph, counts))
}

/// Returns whether a rule cured something. Only then is the graph tidied.
pub fn cure(graph: &mut Graph, rules: &[&Rule], counts: &mut Counts) -> bool {
    for rule in rules {
        if let Action::Graph(rewrite) = rule.action {
            for what in rewrite(graph) {
                apply::count(counts, rule, what);
            }
        }
    }
    let is_tidy = |rule: &&Rule| matches!(rule.action, Action::Tidy(_));
    let first: Vec<_> = rules
        .iter()
        .copied()
        .filter(|rule| !is_tidy(rule))
        .collect();
    apply::sweep(graph, &first, counts);
    let has_cured = rules
        .iter()
        .any(|rule| !rule.only_supports() && counts.contains_key(rule.name));
    if has_cured {
        apply::sweep(graph, rules, counts);
    }
    has_cured
}
