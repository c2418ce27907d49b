//! Which of the model's graphs a log's line is about, and whether the log is of this model at all.

use std::collections::{BTreeSet, HashSet};

use super::blame::listed_name;
use crate::model::{Graph, Model};
use crate::parse::{Claim, DISPATCH, Facts, Refusal, Refusals};

const MAX_LINES_CHECKED: usize = 256;

/// Whether a line may be about `graph`, going by the index and name that it gives.
pub fn names(claim: &Claim, graph: &Graph) -> bool {
    let name = claim.name.as_deref().filter(|name| !name.is_empty());
    claim.index.is_none_or(|at| at as usize == graph.index)
        && name.is_none_or(|name| name == graph.name)
}

/// Whether `total` is the graph's number of nodes, before or after its composites are inlined.
pub fn has_size(model: &Model, graph: &Graph, total: u32) -> bool {
    [graph.nodes.len(), model.inlined_size(graph)].contains(&(total as usize))
}

/// Why the log cannot be of this model. Models that differ in their weights alone pass.
pub fn belongs_to(model: &Model, facts: &Facts) -> Result<(), String> {
    check_sizes(model, facts)?;
    let lines = || facts.refusals.iter().flat_map(|list| &list.lines);
    if lines().next().is_none() {
        return Ok(());
    }
    let ops: HashSet<_> = model.nodes().map(listed_name).collect();
    let is_known = |op: &str| ops.contains(op) || op.starts_with("DELEGATE");
    if let Some(op) = mostly_missing(lines().map(|line| line.op.as_str()), is_known) {
        return Err(format!("the log refuses {op}, an op that the model lacks"));
    }
    let tensors = TensorNames::of(model.graphs());
    match mostly_missing(lines().filter_map(tensor_of), |name| tensors.has(name)) {
        Some(name) => Err(format!(
            "the log names a tensor that the model lacks: {name:.200}"
        )),
        None => Ok(()),
    }
}

/// Whether a list that names no subgraph may be about `graph`.
pub fn fits_list(graph: &Graph, list: &Refusals) -> bool {
    let total = list.split.as_ref().map(|split| split.total as usize);
    total == Some(graph.nodes.len()) && {
        let tensors = TensorNames::of(std::slice::from_ref(graph));
        let mut named = list.lines.iter().filter_map(tensor_of);
        named.all(|name| tensors.has(name))
    }
}

/// Only the first delegate sees a graph as the file has it.
fn check_sizes(model: &Model, facts: &Facts) -> Result<(), String> {
    let splits = facts.refusals.iter().filter_map(|list| list.split.as_ref());
    let splits = splits.map(|split| (None, split.total));
    let cpu_came_first = facts.refusals.is_empty()
        && facts.compiled.is_empty()
        && facts.claims.iter().all(Claim::is_on_cpu);
    let mut seen = HashSet::new();
    let claims = (facts.compiled.iter().chain(&facts.claims))
        .filter(|claim| !claim.delegate.starts_with(DISPATCH) || model.is_precompiled())
        .filter(|claim| cpu_came_first || !claim.is_on_cpu())
        .filter(|claim| seen.insert((claim.index, &claim.name)))
        .filter_map(|claim| Some((Some(claim), claim.total?)));

    let mut any_fits = false;
    let mut misfit = None;
    let main = model.signature(None).map(|entry| model.graph_of(entry));
    for (claim, total) in claims.chain(splits).take(MAX_LINES_CHECKED) {
        let mut named = (model.graphs().iter())
            .filter(|graph| claim.is_none_or(|claim| names(claim, graph)))
            .peekable();
        let namesake = named.peek().copied();
        if named.any(|graph| has_size(model, graph, total)) {
            any_fits = true;
            continue;
        }
        let name = claim.and_then(|claim| claim.name.as_deref());
        let why = match (name, namesake) {
            (Some(name), None) => {
                format!("the log has a subgraph {name:?} that the model lacks there")
            }
            _ => {
                let ours = namesake.or(main).map_or(0, |graph| graph.nodes.len());
                format!("the log tells of a graph of {total} nodes, where the model has {ours}")
            }
        };
        // Any other line may be about a helper model that the runtime loaded beside this one.
        if name.is_some() && namesake.is_some() && !any_fits {
            return Err(why);
        }
        misfit.get_or_insert(why);
    }
    match misfit {
        Some(why) if !any_fits => Err(why),
        _ => Ok(()),
    }
}

fn tensor_of(line: &Refusal) -> Option<&str> {
    line.tensor.as_deref()
}

/// The first missing name, if most are missing. A few may be garbled by another thread's output.
fn mostly_missing<'a>(
    names: impl Iterator<Item = &'a str>,
    is_known: impl Fn(&str) -> bool,
) -> Option<&'a str> {
    let (known, missing): (Vec<_>, Vec<_>) = names.partition(|name| is_known(name));
    (missing.len() > known.len()).then(|| missing[0])
}

struct TensorNames<'a>(BTreeSet<&'a str>);

impl<'a> TensorNames<'a> {
    fn of(graphs: &'a [Graph]) -> Self {
        let tensors = graphs.iter().flat_map(|graph| &graph.tensors);
        Self(tensors.map(|tensor| tensor.name.as_str()).collect())
    }

    /// The log may have cut the name short.
    fn has(&self, start: &str) -> bool {
        let mut from = self.0.range::<&str, _>(start..);
        from.next().is_some_and(|name| name.starts_with(start))
    }
}
