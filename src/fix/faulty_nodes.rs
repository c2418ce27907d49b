//! Finds the nodes that the accelerator gets wrong or fails on.
//!
//! The check of the nodes names wrong ones. A failure names none, so it is narrowed down by running
//! ever smaller parts of the graph as models of their own.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use anyhow::Result;

use super::checked::Checked;
use super::grade::Health;
use super::prover::{Candidate, Prover};
use super::trials::{Trials, Unplannable};
use crate::model::{Format, Graph, Model, Node};
use crate::record::{Accelerator, FailureClass, Verdict};
use crate::rewrite::NodeAt;
use crate::rewrite::cut::{Cut, Weights};
use crate::target::{Partitions, Target};

/// The faulty nodes of one signature, by their places in the original.
pub struct NodeFault {
    pub kind: FaultKind,
    pub first: NodeAt,
    /// All of them. After a failure, these are the nodes like the one that was found.
    pub nodes: BTreeSet<NodeAt>,
    /// What the target knows about such nodes, in one sentence.
    pub cause: Option<&'static str>,
    /// No rule has touched the first node.
    pub is_in_original: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FaultKind {
    WrongResult,
    Failure,
}

pub fn find(prover: &mut Prover, candidate: &Candidate) -> Result<Vec<NodeFault>> {
    let bench = prover.bench;
    let target = bench.trials.target;
    let mut faults = Vec::new();
    for cell in candidate.trial.cells.iter().filter(|cell| cell.is_chosen) {
        let (kind, nodes) = if Health::of(&cell.result) == Health::Wrong {
            (FaultKind::WrongResult, wrong_nodes(cell))
        } else if may_be_one_nodes_fault(cell, target) {
            (bench.say)(&format!(
                "searching for the node that the {} fails on",
                target.name
            ));
            let file = prover.file_of(&candidate.recipe)?;
            let model = Model::open(file.path())?;
            (
                FaultKind::Failure,
                failing_nodes(bench.trials, &model, cell)?,
            )
        } else {
            continue;
        };
        let Some(found) = nodes.first() else {
            continue;
        };
        let rewritten = bench.rewriter.rewrite(&candidate.recipe)?;
        let Some(first) = rewritten.origin(*found) else {
            continue;
        };
        let graph = &cell.model.graphs()[found.graph];
        let known = target.wrong_kernel(graph, &graph.nodes[found.node]);
        let mut changes = candidate.changes.iter();
        faults.push(NodeFault {
            kind,
            first,
            nodes: nodes
                .iter()
                .filter_map(|at| rewritten.origin(*at))
                .collect(),
            // A fault that has a rule is only suspected, and the rule found that this is not it.
            cause: known.filter(|it| it.rule.is_none()).map(|it| it.cause),
            is_in_original: changes.all(|change| !change.nodes.contains(&first)),
        });
    }
    Ok(faults)
}

fn wrong_nodes(cell: &Checked) -> Vec<NodeAt> {
    let audit = &cell.result.audit;
    let mut graph = cell.graph;
    let mut numbers = Vec::from_iter(audit.parity.iter().flat_map(|it| it.wrong_nodes.clone()));
    // A bundle's cell runs many graphs, and gives the first wrong node of each.
    if cell.model.format() == Format::Litertlm {
        let mut sections = audit.sections.iter();
        let first = sections.find_map(|section| {
            let signature = cell.model.signature(Some(&section.signature))?;
            Some((signature.graph, section.first_divergence.as_ref()?.node))
        });
        let Some((its_graph, number)) = first else {
            return Vec::new();
        };
        graph = its_graph;
        numbers = vec![number];
    }
    let count = cell.model.graphs()[graph].nodes.len();
    let nodes = numbers.into_iter().map(|number| NodeAt {
        graph,
        node: number as usize,
    });
    nodes.filter(|at| at.node < count).collect()
}

fn may_be_one_nodes_fault(cell: &Checked, target: &Target) -> bool {
    let audit = &cell.result.audit;
    // These depend on the size of the whole model, and each try would take long.
    let is_about_size = matches!(
        audit.failure(),
        Some(FailureClass::Timeout | FailureClass::OutOfMemory)
    );
    // LiteRT-LM fails on any refusal, and so does a compiler that names the nodes it cannot take.
    let fails_on_refusals =
        cell.model.format() == Format::Litertlm || target.partitions == Partitions::All;
    let is_explained = fails_on_refusals && !audit.causes.is_empty();
    audit.verdict() == Verdict::Failed && !is_about_size && !is_explained
}

/// The first node that fails, followed by the other nodes like it.
fn failing_nodes(trials: &Trials, model: &Model, cell: &Checked) -> Result<Vec<NodeAt>> {
    let mut graphs = vec![cell.graph];
    if model.format() == Format::Litertlm {
        graphs = model.signatures().iter().map(|it| it.graph).collect();
    }
    for graph in graphs {
        let parts = Parts {
            trials,
            model,
            graph,
        };
        let Some(culprit) = parts.first_failing_node()? else {
            continue;
        };
        let whole = &model.graphs()[graph];
        let mut nodes = Vec::from_iter(culprit..whole.nodes.len());
        nodes.retain(|node| are_alike(whole, &whole.nodes[*node], &whole.nodes[culprit]));
        return Ok(nodes
            .into_iter()
            .map(|node| NodeAt { graph, node })
            .collect());
    }
    Ok(Vec::new())
}

fn are_alike(graph: &Graph, one: &Node, other: &Node) -> bool {
    let kinds = |node| {
        let tensors = graph.tensors_of(node);
        tensors.map(|tensor| (tensor.data_type, tensor.rank(), tensor.is_constant()))
    };
    one.op == other.op && one.detail == other.detail && kinds(one).eq(kinds(other))
}

/// Runs parts of one graph.
struct Parts<'a> {
    trials: &'a Trials<'a>,
    model: &'a Model,
    graph: usize,
}

impl Parts<'_> {
    /// The node with which the graph, taken from its start, begins to fail.
    fn first_failing_node(&self) -> Result<Option<usize>> {
        let accelerator = self.trials.target.accelerator;
        let Some(mut last) = self.model.graphs()[self.graph].nodes.len().checked_sub(1) else {
            return Ok(None);
        };
        // A model's own cell has shown that its graph fails. A bundle's does not say which one does.
        if self.model.format() == Format::Litertlm && !self.fails(0..=last, accelerator)? {
            return Ok(None);
        }
        let end = last;
        let mut first = 0;
        while first < last {
            let middle = first.midpoint(last);
            if self.fails(0..=middle, accelerator)? {
                last = middle;
            } else {
                first = middle + 1;
            }
        }
        let is_shown = last < end || self.fails(0..=end, accelerator)?;
        // A part that fails on the CPU too shows only that its seeded inputs do not suit it.
        let is_the_targets_fault = is_shown && !self.fails(0..=last, Accelerator::Cpu)?;
        Ok(is_the_targets_fault.then_some(last))
    }

    fn fails(&self, nodes: RangeInclusive<usize>, accelerator: Accelerator) -> Result<bool> {
        let Ok(cut) = Cut::new(self.model, self.graph, nodes) else {
            return Ok(false);
        };
        let file = tempfile::Builder::new()
            .prefix("part-")
            .suffix(".tflite")
            .tempfile()?;
        std::fs::write(&file, cut.write(Weights::Original)?)?;
        match self
            .trials
            .check_excerpt(file.path(), None, accelerator, true)
        {
            Ok(cells) => Ok(cells
                .iter()
                .any(|it| it.result.verdict() == Verdict::Failed)),
            Err(error) if error.is::<Unplannable>() => Ok(false),
            Err(fault) => Err(fault),
        }
    }
}
