//! Joins a log and a graph, to say where each node ran.
//!
//! The log gives counts and reasons but no nodes. We redo the runtime's partitioning, and keep
//! the result only where it gives the counts that the runtime logged.

mod blame;
mod counts;
pub(super) mod flow;
mod gains;
pub(super) mod gpu;
mod identity;
mod lines;
mod nodes;
mod npu;
mod solve;
mod xnnpack;

use std::collections::HashSet;

pub use identity::belongs_to;
pub(super) use npu::causes as npu_causes;

use super::scope::Scope;
use crate::model::{Graph, Model};
use crate::record::{Accelerator, Audit, Cause, GraphPlacement, Placement};
use flow::count;
use lines::GraphLines;
use solve::Solution;

/// Fills in the audit's placement and ranks its causes, as far as the log allows.
pub(super) fn place(model: &Model, scope: &Scope, signature: Option<&str>, audit: &mut Audit) {
    let mut placement = Placement::default();
    if let Err(why) = belongs_to(model, scope.facts) {
        placement.disagreements.push(why);
        audit.placement = Some(placement);
        return;
    }
    if scope.facts.plan_restored.is_some() {
        return;
    }
    let mut unclaimed = scope.refusals.clone();
    unclaimed.retain(|list| list.claim.is_none());
    // The causes' gains are those of the graph whose counts are published: the largest.
    let mut largest: Option<(&Graph, Solution)> = None;
    let mut seen = HashSet::new();
    for entry in model.signatures() {
        if signature.is_some_and(|name| name != entry.name) || !seen.insert(entry.graph) {
            continue;
        }
        let graph = model.graph_of(entry);
        let lines = GraphLines::about(model, graph, scope, &mut unclaimed);
        let placed = match scope.accelerator {
            Accelerator::Cpu => lines.on_cpu(),
            Accelerator::Gpu => lines.on_gpu(&audit.causes).map(|found| {
                let (placed, solution) = found?;
                let fit = &solution.fits[0];
                audit.caveats.extend(tie_caveat(&entry.name, fit.equals));
                let size = graph.nodes.len();
                let largest_size = largest.as_ref().map_or(0, |(other, _)| other.nodes.len());
                if count(&fit.taken) < size && largest_size < size {
                    largest = Some((graph, solution));
                }
                Ok(placed)
            }),
            Accelerator::Npu => npu::place(model, graph, scope, &mut audit.causes),
            _ => None,
        };
        let name = entry.name.clone();
        match placed {
            Some(Ok(placed)) => placement.graphs.push(GraphPlacement { name, ..placed }),
            Some(Err(why)) => placement.disagreements.push(format!("{name}: {why}")),
            None => {}
        }
    }
    if let Some((graph, solution)) = largest {
        let positions = gains::rank(graph, &solution, &mut audit.causes);
        let nodes = (placement.graphs.iter_mut()).flat_map(|graph| &mut graph.nodes);
        for cause in nodes.flat_map(|node| &mut node.causes) {
            *cause = positions[*cause as usize];
        }
    }
    if !placement.graphs.is_empty() {
        list_nodes(&placement, &mut audit.causes);
    }
    audit.placement = (placement != Placement::default()).then_some(placement);
}

/// Gives each cause its nodes in the largest graph that has any.
fn list_nodes(placement: &Placement, causes: &mut [Cause]) {
    causes.iter_mut().for_each(|cause| cause.nodes.clear());
    let mut graphs = Vec::from_iter(&placement.graphs);
    graphs.sort_by_key(|graph| std::cmp::Reverse(graph.nodes.len()));
    for graph in graphs {
        for (number, node) in (0..).zip(&graph.nodes) {
            for &position in &node.causes {
                let cause = &mut causes[position as usize];
                if *cause.graph.get_or_insert_with(|| graph.name.clone()) == graph.name {
                    cause.nodes.push(number);
                }
            }
        }
    }
}

fn tie_caveat(name: &str, equals: usize) -> Option<String> {
    (equals > 1).then(|| {
        format!(
            "{equals} partitions of {name} are equally large, and the log does not say which the \
             GPU took; the first is shown"
        )
    })
}
