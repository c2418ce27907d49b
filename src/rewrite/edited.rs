//! Decides which graphs of a file change, and how.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::apply::{Applied, apply};
use super::calls::{self, Role};
use super::change::{Change, RuleUse};
use super::error::RewriteProblem;
use super::graph::{Data, EditableGraph};
use super::recipe::Recipe;
use super::rule::{Action, Rule, When};
use super::rules::{RULES, fixed_shapes};
use super::work_limit::WorkLimit;
use super::write::{self, Edits, Splices};
use super::{load, on_cpu};
use crate::model::bundle::{self, ListedSection};
use crate::model::flat::Span;
use crate::model::tflite::field;
use crate::model::{Format, Model, Signature};

/// The names of the metadata entries that say which model a fixed one came from, and how.
pub const ORIGINAL_KEY: &str = "bench_fix_original_sha256";
pub const RULES_KEY: &str = "bench_fix_rules";
pub const SHA256_DIGITS: usize = 64;

/// A file after the rules have run on it.
#[derive(Default)]
pub struct EditedFile<'a> {
    /// Each changed model, with its changed graphs.
    models: Vec<(Span<'a>, BTreeMap<usize, EditableGraph<'a>>)>,
    sections: Vec<ListedSection<'a>>,
    /// The old and the new bytes of changed sections that are not models.
    repaired: Vec<(Span<'a>, Vec<u8>)>,
    /// Each with the index of its graph, like the next.
    uses: Vec<(usize, RuleUse)>,
    withheld: Vec<(usize, RuleUse)>,
    origins: BTreeMap<usize, Vec<usize>>,
}

impl<'a> EditedFile<'a> {
    pub fn new(
        model: &Model,
        file: Span<'a>,
        recipe: &Recipe,
        work_limit: &Rc<WorkLimit>,
    ) -> Result<Self, RewriteProblem> {
        if !model.format().is_litert() {
            return Err(RewriteProblem::NotLitert);
        }
        if model.is_precompiled() {
            return Err(RewriteProblem::Precompiled);
        }
        fixed_shapes::check(model, &recipe.shapes)?;
        let mut recipe = Recipe {
            rules: Rule::matching(|rule| recipe.rules.contains(&rule)),
            ..recipe.clone()
        };
        let mut edited = Self::default();
        let mut spans = vec![file];
        if model.format() == Format::Litertlm {
            edited.sections = bundle::sections(file)?;
            let models = edited.sections.iter().filter(|section| section.is_model());
            spans = models.map(|section| section.body).collect();
            // A bundle's engine sizes and fills the ports itself, so they must stay as they are.
            recipe.rules.retain(|rule| !rule.changes_ports());
            edited.repair_sections(&recipe.rules);
        }
        let mut stored = Vec::new();
        for (section, span) in spans.iter().enumerate() {
            let tables = span.root()?.tables(field::model::SUBGRAPHS)?;
            stored.extend(tables.into_iter().map(|table| (section, table)));
        }
        let load = |at: usize| {
            let read = &model.graphs()[at];
            let mut graph = load::graph(read, stored[at].1, file.bytes())?;
            graph.work_limit = work_limit.clone();
            graph.op_versions = recipe.op_versions;
            Ok(graph)
        };
        let mut changed = vec![BTreeMap::new(); spans.len()];
        for (at, graph) in edited.rewrite_graphs(model, &recipe, load)? {
            let origins = graph.nodes.iter().map(|node| node.origin);
            edited.origins.insert(at, origins.collect());
            changed[stored[at].0].insert(model.graphs()[at].index, graph);
        }
        edited.models = spans.iter().copied().zip(changed).collect();
        edited.models.retain(|(_, graphs)| !graphs.is_empty());
        // Only a model can hold the note of the original and the rules.
        if edited.models.is_empty() && !edited.repaired.is_empty() {
            edited
                .models
                .extend(spans.first().map(|span| (*span, BTreeMap::new())));
        }
        Ok(edited)
    }

    /// Gives the changed graphs, by their index in the model.
    fn rewrite_graphs(
        &mut self,
        model: &Model,
        recipe: &Recipe,
        load: impl Fn(usize) -> Result<EditableGraph<'a>, RewriteProblem>,
    ) -> Result<BTreeMap<usize, EditableGraph<'a>>, RewriteProblem> {
        let mut callees = BTreeMap::new();
        for at in BTreeSet::from_iter(model.nodes().flat_map(|node| &node.calls)) {
            callees.insert(*at, load(*at)?);
        }
        let callees = Rc::new(callees);
        let mut changed = BTreeMap::new();
        for (at, role) in calls::roles(model) {
            let mut recipe = recipe.clone();
            recipe.on_cpu.retain(|node| node.graph == at);
            match role {
                Role::Entry(_) => {}
                Role::Block => recipe.rules.retain(|rule| !rule.changes_ports()),
                Role::OffAccelerator => recipe.rules.retain(|rule| rule.when == When::CpuFails),
            }
            let signatures = match &role {
                Role::Entry(signatures) => &signatures[..],
                _ => &[],
            };
            let mut graph = load(at)?;
            graph.callees = callees.clone();
            let applied = rewrite_graph(&mut graph, signatures, &recipe);
            if !applied.uses.is_empty() {
                changed.insert(at, graph);
            }
            self.uses
                .extend(applied.uses.into_iter().map(|used| (at, used)));
            self.withheld
                .extend(applied.withheld.into_iter().map(|used| (at, used)));
        }
        empty_unused(model, &mut changed, &callees);
        Ok(changed)
    }

    /// The first rule that applies to a section repairs it.
    fn repair_sections(&mut self, rules: &[&'static Rule]) {
        for section in self.sections.iter().filter(|section| !section.is_model()) {
            for rule in rules {
                if let Action::Section(repair) = rule.action
                    && let Some(bytes) = repair(section)
                {
                    self.repaired.push((section.body, bytes));
                    self.uses.push((0, RuleUse::on("metadata", rule)));
                    break;
                }
            }
        }
    }

    pub fn changes(&self) -> Vec<Change> {
        sum_up(&self.uses)
    }

    pub fn origins(&self) -> BTreeMap<usize, Vec<usize>> {
        self.origins.clone()
    }

    pub fn withheld(&self) -> Vec<Change> {
        sum_up(&self.withheld)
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
                extract: None,
            };
            splices.insert(model, write::prefix(model, &edits)?);
        }
        for (old, new) in self.repaired {
            splices.replace(old, new);
        }
        splices.move_sections(&self.sections)?;
        Ok(splices)
    }
}

/// A delegate is offered every graph of a model, even one that nothing calls any more.
fn empty_unused<'a>(
    model: &Model,
    changed: &mut BTreeMap<usize, EditableGraph<'a>>,
    callees: &BTreeMap<usize, EditableGraph<'a>>,
) {
    let old_calls = |at: usize| {
        Vec::from_iter(
            model.graphs()[at]
                .nodes
                .iter()
                .flat_map(|node| node.calls.clone()),
        )
    };
    let new_calls = |at: usize| match changed.get(&at) {
        Some(graph) => graph
            .nodes
            .iter()
            .flat_map(|node| node.calls.clone())
            .collect(),
        None => old_calls(at),
    };
    let used = calls::reachable(model, new_calls);
    for at in calls::reachable(model, old_calls).difference(&used) {
        let mut graph = callees[at].clone();
        graph.nodes.clear();
        graph.outputs.clear();
        changed.insert(*at, graph);
    }
}

fn sum_up(uses: &[(usize, RuleUse)]) -> Vec<Change> {
    let rules = RULES.iter().copied().chain([&on_cpu::RULE]);
    rules.filter_map(|rule| Change::of(rule, uses)).collect()
}

/// It reports no uses if no rule had anything to fix. The graph is then not to be written.
fn rewrite_graph(graph: &mut EditableGraph, signatures: &[&Signature], recipe: &Recipe) -> Applied {
    let ports: BTreeSet<_> = graph.inputs.iter().chain(&graph.outputs).collect();
    for signature in signatures {
        // A signature may name a tensor that is no port of the graph. It has to stay.
        let named = signature.inputs.iter().chain(&signature.outputs);
        for port in named.filter(|port| !ports.contains(&port.tensor)) {
            graph.tensors[port.tensor].data = Data::Untouchable;
        }
    }
    let mut kept_on_cpu = Vec::new();
    for at in &recipe.on_cpu {
        if let Some(op) = on_cpu::isolate(graph, at.node) {
            kept_on_cpu.push(RuleUse {
                node: Some(at.node),
                ..RuleUse::on(op, &on_cpu::RULE)
            });
        }
    }
    let is_resizable = graph.inputs.iter().any(|id| !graph.tensors[*id].is_static);
    let resizable = (is_resizable && recipe.shapes.is_empty()).then(|| graph.clone());
    let mut fixed_inputs = Vec::new();
    if recipe.rules.contains(&&fixed_shapes::RULE) {
        for port in signatures.iter().flat_map(|signature| &signature.inputs) {
            if fixed_shapes::fix_input(graph, port, &recipe.shapes) {
                fixed_inputs.push(RuleUse::on("input", &fixed_shapes::RULE));
            }
        }
    }
    let has_chosen_shape = !recipe.shapes.is_empty() && !fixed_inputs.is_empty();
    let mut applied = apply(graph, &recipe.rules, &recipe.assumed);
    applied.uses.extend(fixed_inputs);
    applied.uses.extend(&kept_on_cpu);
    if !applied.has_fixed() && !has_chosen_shape {
        applied.uses.clear();
        return applied;
    }
    // Inputs stay resizable if fixing them gains nothing.
    if let Some(mut resizable) = resizable {
        let mut others = recipe.rules.clone();
        others.retain(|rule| !rule.fixes_shapes());
        let mut without = apply(&mut resizable, &others, &recipe.assumed);
        without.uses.extend(kept_on_cpu);
        let identity = |used: &RuleUse| (used.rule, used.subject, used.node);
        if without
            .fixes()
            .map(identity)
            .eq(applied.fixes().map(identity))
        {
            *graph = resizable;
            return without;
        }
    }
    applied
}
