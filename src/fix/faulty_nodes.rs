//! Finds the nodes that the accelerator gets wrong or fails on.

use std::collections::BTreeSet;

use anyhow::Result;

use super::grade::Health;
use super::prover::{Candidate, Prover};
use super::trials::Checked;
use crate::rewrite::NodeAt;

/// The faulty nodes of one signature.
pub struct Fault {
    pub kind: FaultKind,
    /// Of the original, and never empty.
    pub nodes: BTreeSet<NodeAt>,
    /// What the target knows about such nodes, in one sentence.
    pub cause: Option<&'static str>,
    /// The original itself has the fault at the first node, so cutting that node out shows it.
    pub is_in_original: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FaultKind {
    WrongResult,
    Failure,
}

pub fn find(prover: &mut Prover, candidate: &Candidate) -> Result<Vec<Fault>> {
    let bench = prover.bench;
    let mut faults = Vec::new();
    for cell in candidate.trial.cells.iter().filter(|cell| cell.is_chosen) {
        let (kind, nodes) = match Health::of(&cell.result) {
            Health::Wrong => (FaultKind::WrongResult, wrong_nodes(cell)),
            Health::DoesNotRun => (FaultKind::Failure, Vec::new()),
            _ => continue,
        };
        let Some(first) = nodes.first() else {
            continue;
        };
        let rewritten = bench.rewriter.rewrite(&candidate.recipe)?;
        let Some(origin) = rewritten.origin(*first) else {
            continue;
        };
        let graph = &cell.model.graphs()[first.graph];
        let known = bench
            .trials
            .target
            .wrong_kernel(graph, &graph.nodes[first.node]);
        let mut changes = candidate.changes.iter();
        faults.push(Fault {
            kind,
            nodes: nodes
                .iter()
                .filter_map(|at| rewritten.origin(*at))
                .collect(),
            // A rule that exists for the fault and did not apply shows that this is another one.
            cause: known.filter(|it| it.rule.is_none()).map(|it| it.cause),
            is_in_original: changes.all(|change| !change.nodes.contains(&origin)),
        });
    }
    Ok(faults)
}

/// A bundle's cell runs several graphs, so the numbers of its wrong nodes name no one graph.
fn wrong_nodes(cell: &Checked) -> Vec<NodeAt> {
    if cell.model.format() != crate::model::Format::Tflite {
        return Vec::new();
    }
    let count = cell.model.graphs()[cell.graph].nodes.len();
    let numbers = cell
        .result
        .audit
        .parity
        .iter()
        .flat_map(|it| &it.wrong_nodes);
    let nodes = numbers.map(|number| NodeAt {
        graph: cell.graph,
        node: *number as usize,
    });
    nodes.filter(|at| at.node < count).collect()
}
