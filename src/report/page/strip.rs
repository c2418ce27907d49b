//! A graph's nodes in order: where each ran, and why it was not on the accelerator.

use std::collections::BTreeMap;

use crate::model::Signature;
use crate::record::display::{bytes, capitalized, counted, percent};
use crate::record::{Audit, GraphPlacement, LeftOff, NodePlacement, RanOn};
use crate::report::wording::abridged;
use crate::result::grouped;

/// A larger graph's table has a row for each kind of node, and its strip no gaps.
const MAX_SINGLE_NODES: usize = 64;
const MAX_OP_NAMES: usize = 20;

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
    let mut wrong = (audit.parity.as_ref()).and_then(|parity| parity.first_divergence.as_ref());
    let graphs = audit.placement.iter().flat_map(|it| &it.graphs);
    let strips = graphs.map(|graph| {
        let op_of = |node: u32| graph.nodes.get(node as usize).map(|node| &node.op);
        let here = wrong.take_if(|at| op_of(at.node) == Some(&at.op));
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
        let nodes = percent(graph.share_by_count);
        let mut text = format!("The delegate took {nodes} of the nodes");
        if let Some(share) = graph.share_by_arithmetic {
            text += &format!(" and {} of the arithmetic", percent(share));
        }
        let partitions = counted(graph.delegated_partitions as usize, "partition");
        text += &format!(", in {partitions}.");
        if let Some(size) = graph.crossing_bytes.filter(|&count| count > 0).map(bytes) {
            text += &format!(" {size} cross to and from the CPU in each inference.");
        }
        text
    }

    pub fn has_op_names(&self) -> bool {
        self.graph.nodes.len() <= MAX_OP_NAMES
    }

    /// The SVG path of the gaps between the nodes of a small graph.
    pub fn gaps(&self) -> String {
        let count = self.graph.nodes.len();
        if count > MAX_SINGLE_NODES {
            return String::new();
        }
        (1..count).map(|edge| format!("M{edge} 0v1")).collect()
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

    /// The lanes under the strip: the wrong nodes, then each reason for leaving a node on the CPU.
    pub fn reasons(&self) -> Vec<Lane> {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for (index, node) in self.graph.nodes.iter().enumerate() {
            for (cause, words) in self.reasons_of(node) {
                let numbered_first = (cause.is_none(), cause, words);
                by_reason.entry(numbered_first).or_default().push(index);
            }
        }
        let lanes = (by_reason.into_iter()).map(|((_, cause, words), nodes)| Lane {
            class: if cause.is_some() { "failed" } else { "neutral" },
            label: capitalized(words),
            anchor: cause.map(|number| format!("cause{number}")),
            nodes: Nodes(nodes),
        });
        self.wrong_nodes().into_iter().chain(lanes).collect()
    }

    fn wrong_nodes(&self) -> Option<Lane> {
        let first = self.first_wrong?;
        let mut nodes = Nodes::numbered(&self.audit.parity.as_ref()?.wrong_nodes);
        let mut label = "Wrong nodes";
        // An older record names only the first.
        if nodes.0.len() < 2 {
            nodes = Nodes(vec![first]);
            label = "First wrong node";
        }
        Some(Lane {
            class: "wrong-output",
            label: label.into(),
            anchor: Some("output".into()),
            nodes,
        })
    }

    /// Why a node is not on the accelerator: each cause's number on the page, if it has one, and its words.
    pub fn reasons_of(&self, node: &NodePlacement) -> Vec<(Option<usize>, &'a str)> {
        let causes = node.causes.iter().filter_map(|&position| {
            let cause = self.audit.causes.get(position as usize)?;
            Some((Some(position as usize + 1), &*cause.reason))
        });
        let causes: Vec<_> = causes.collect();
        match node.left_off {
            Some(LeftOff::OutsidePartition) if causes.is_empty() => {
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
            let is_alone = all.len() <= MAX_SINGLE_NODES || Some(index) == self.first_wrong;
            let alone = is_alone.then_some(index);
            let refused_op = (node.left_off == Some(LeftOff::Refused)).then_some(&node.op);
            (alone, node.ran_on, node.left_off, &node.causes, refused_op)
        });
        let rows = kinds.into_values().map(|indices| {
            let nodes = || indices.iter().map(|&index| &all[index]);
            Row {
                first: &all[indices[0]],
                ops: abridged(nodes().map(|node| &*node.op), 6),
                modules: abridged(nodes().filter_map(|node| node.module.as_deref()), 2),
                nodes: Nodes(indices),
            }
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| row.nodes.0[0]);
        rows
    }
}

impl Nodes {
    pub fn numbered(numbers: &[u32]) -> Self {
        Self(numbers.iter().map(|&node| node as usize).collect())
    }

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
            _ => format!("{} nodes: {}", self.0.len(), abridged(self.ranges(), 6)),
        }
    }

    /// An SVG path in which each node is a square of one unit.
    pub fn path(&self) -> String {
        let rectangle = |run: &[usize]| format!("M{} 0h{1}v1h-{1}z", run[0], run.len());
        self.runs().map(rectangle).collect()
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
