//! A graph's nodes in order: where each ran, and why it was not on the accelerator.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::abridged;
use crate::model::Signature;
use crate::record::display::{bytes, capitalized, counted, percent};
use crate::record::{Audit, GraphPlacement, LeftOff, NodePlacement, RanOn};
use crate::result::grouped;

/// A larger graph's table has a row for each kind of node, and its strip no gaps.
const MOST_SINGLE_NODES: usize = 64;
const MOST_OP_NAMES: usize = 20;

pub struct Strip<'a> {
    pub graph: &'a GraphPlacement,
    audit: &'a Audit,
    /// The first node whose result is wrong, if it is in this graph.
    pub first_wrong: Option<usize>,
}

/// Some of a graph's nodes, by their numbers in rising order.
pub struct Nodes(pub Vec<usize>);

/// Nodes that are drawn together.
pub struct Lane {
    pub class: &'static str,
    pub label: String,
    /// The part of the page that explains them.
    pub anchor: Option<String>,
    pub nodes: Nodes,
}

/// A row of the table of nodes.
pub struct Row<'a> {
    pub nodes: Nodes,
    /// The first of them. All ran in the same place for the same reasons.
    pub first: &'a NodePlacement,
    pub ops: String,
    pub modules: String,
}

/// A strip for each placed graph.
pub fn strips(audit: &Audit) -> Vec<Strip<'_>> {
    let mut wrong = audit
        .parity
        .as_ref()
        .and_then(|parity| parity.first_divergence.as_ref());
    let graphs = audit
        .placement
        .iter()
        .flat_map(|placement| &placement.graphs);
    let strips = graphs.map(|graph| {
        let here = wrong.take_if(|at| {
            graph
                .nodes
                .get(at.node as usize)
                .is_some_and(|node| node.op == at.op)
        });
        Strip {
            graph,
            audit,
            first_wrong: here.map(|at| at.node as usize),
        }
    });
    strips.collect()
}

impl<'a> Strip<'a> {
    pub fn name(&self) -> &str {
        match self.graph.name.as_str() {
            Signature::UNNAMED => "The model",
            name => name,
        }
    }

    pub fn summary(&self) -> String {
        let graph = self.graph;
        let arithmetic = graph
            .share_by_arithmetic
            .map(|share| format!(" and {} of the arithmetic", percent(share)));
        let crossing = graph.crossing_bytes.filter(|&count| count > 0);
        let crossing = crossing.map(|count| {
            format!(
                " {} cross to and from the CPU in each inference.",
                bytes(count)
            )
        });
        format!(
            "The delegate took {} of the nodes{}, in {}.{}",
            percent(graph.share_by_count),
            arithmetic.unwrap_or_default(),
            counted(graph.delegated_partitions as usize, "partition"),
            crossing.unwrap_or_default(),
        )
    }

    pub fn has_op_names(&self) -> bool {
        self.graph.nodes.len() <= MOST_OP_NAMES
    }

    /// The SVG path of the gaps between the nodes of a small graph.
    pub fn gaps(&self) -> String {
        let count = self.graph.nodes.len();
        let edges = (1..count).filter(|_| count <= MOST_SINGLE_NODES);
        edges.map(|edge| format!("M{edge} 0v1")).collect()
    }

    /// The nodes of each processor. Together they fill the strip.
    pub fn places(&self) -> Vec<Lane> {
        let nodes = &self.graph.nodes;
        let by_place = grouped(0..nodes.len(), |&index| nodes[index].ran_on);
        let lanes = by_place.into_iter().map(|(ran_on, nodes)| {
            let (class, label) = place(&ran_on);
            Lane {
                class,
                label: label.into(),
                anchor: None,
                nodes: Nodes(nodes),
            }
        });
        lanes.collect()
    }

    /// The lanes under the strip: the first wrong node, then each reason for leaving a node on the CPU.
    pub fn reasons(&self) -> Vec<Lane> {
        let wrong = self.first_wrong.map(|index| Lane {
            class: "wrong-output",
            label: "First wrong node".into(),
            anchor: Some("output".into()),
            nodes: Nodes(vec![index]),
        });
        let nodes = self.graph.nodes.iter().enumerate();
        let reasons = nodes.flat_map(|(index, node)| {
            self.reasons_of(node)
                .into_iter()
                .map(move |reason| (reason, index))
        });
        let by_reason = grouped(reasons, |((cause, words), _)| {
            (cause.is_none(), *cause, *words)
        });
        let lanes = by_reason
            .into_iter()
            .map(|((_, cause, words), nodes)| Lane {
                class: if cause.is_some() { "failed" } else { "neutral" },
                label: capitalized(words),
                anchor: cause.map(|number| format!("cause{number}")),
                nodes: Nodes(nodes.into_iter().map(|(_, index)| index).collect()),
            });
        wrong.into_iter().chain(lanes).collect()
    }

    /// Why a node is not on the accelerator: each cause's number on the page, if it has one, and its words.
    pub fn reasons_of(&self, node: &NodePlacement) -> Vec<(Option<usize>, &'a str)> {
        let causes = node.causes.iter().filter_map(|&position| {
            let cause = self.audit.causes.get(position as usize)?;
            Some((Some(position as usize + 1), &*cause.reason))
        });
        let causes: Vec<_> = causes.collect();
        match node.left_off {
            Some(LeftOff::Stranded) if causes.is_empty() => {
                vec![(None, "supported, but cut off by a refused node")]
            }
            Some(LeftOff::Refused) if causes.is_empty() => vec![(None, "refused")],
            _ => causes,
        }
    }

    pub fn rows(&self) -> Vec<Row<'a>> {
        let all = &self.graph.nodes;
        let kinds = grouped(0..all.len(), |&index| {
            let node = &all[index];
            let alone = (all.len() <= MOST_SINGLE_NODES || Some(index) == self.first_wrong)
                .then_some(index);
            let refused_op = (node.left_off == Some(LeftOff::Refused)).then_some(&node.op);
            (alone, node.ran_on, node.left_off, &node.causes, refused_op)
        });
        let rows = kinds.into_values().map(|indices| {
            let nodes = || indices.iter().map(|&index| &all[index]);
            Row {
                first: &all[indices[0]],
                ops: distinct(nodes().map(|node| &*node.op), 6),
                modules: distinct(nodes().filter_map(|node| node.module.as_deref()), 2),
                nodes: Nodes(indices),
            }
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| row.nodes.0[0]);
        rows
    }
}

impl Nodes {
    fn runs(&self) -> impl Iterator<Item = &[usize]> {
        self.0.chunk_by(|earlier, later| earlier + 1 == *later)
    }

    /// `7`, `12–15`, …
    pub fn ranges(&self) -> Vec<String> {
        let range = |run: &[usize]| match run {
            [first, .., last] => format!("{first}–{last}"),
            _ => run[0].to_string(),
        };
        self.runs().map(range).collect()
    }

    /// `node 7`, or `200 nodes: 20–21, 60–61, …`.
    pub fn summary(&self) -> String {
        match self.0[..] {
            [only] => format!("node {only}"),
            _ => format!("{} nodes: {}", self.0.len(), abridged(&self.ranges(), 6)),
        }
    }

    /// An SVG path in which each node is a square of one unit.
    pub fn path(&self) -> String {
        self.runs().fold(String::new(), |mut path, run| {
            let _ = write!(path, "M{} 0h{1}v1h-{1}z", run[0], run.len());
            path
        })
    }
}

/// The CSS class and the name of the kernels that ran a node.
pub fn place(ran_on: &RanOn) -> (&'static str, &'static str) {
    match ran_on {
        RanOn::Gpu => ("hue1", "GPU"),
        RanOn::Npu => ("hue2", "NPU"),
        RanOn::Xnnpack => ("hue0", "CPU (XNNPACK)"),
        RanOn::PlainKernel => ("hue4", "CPU (plain kernel)"),
        RanOn::Cpu => ("hue0", "CPU"),
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>, most: usize) -> String {
    let mut seen = BTreeSet::new();
    abridged(
        &Vec::from_iter(names.filter(|&name| seen.insert(name))),
        most,
    )
}
