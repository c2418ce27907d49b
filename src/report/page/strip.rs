//! A graph's nodes in order, coloured by where each ran.

use std::collections::BTreeSet;

use super::abridged;
use crate::record::display::{bytes, counted, percent};
use crate::record::{GraphPlacement, LeftOff, NodePlacement, RanOn};
use crate::report::entry::grouped;

/// In a larger graph, neighbours that ran in the same place are drawn as one.
const MOST_SINGLE_NODES: usize = 64;
const MOST_LABELS: usize = 20;

pub struct Strip {
    pub title: String,
    pub summary: String,
    /// Whether there is room to name each node's op.
    pub is_labelled: bool,
    pub stretches: Vec<Stretch>,
    /// Each place's class and name, and its number of nodes.
    pub legend: Vec<(String, String, usize)>,
}

pub struct Stretch {
    pub class: String,
    pub place: String,
    pub count: usize,
    /// `7`, or `7–12`.
    pub nodes: String,
    pub ops: String,
    pub modules: String,
}

impl From<&GraphPlacement> for Strip {
    fn from(graph: &GraphPlacement) -> Self {
        let whereabouts = |node: &NodePlacement| (node.ran_on, node.left_off);
        let merges = graph.nodes.len() > MOST_SINGLE_NODES;
        let mut next = 0;
        let stretches = graph
            .nodes
            .chunk_by(|a, b| merges && whereabouts(a) == whereabouts(b))
            .map(|nodes| {
                let first = next;
                next += nodes.len();
                let (class, place) = look(&nodes[0]);
                Stretch {
                    class,
                    place,
                    count: nodes.len(),
                    nodes: if nodes.len() == 1 {
                        first.to_string()
                    } else {
                        format!("{first}–{}", next - 1)
                    },
                    ops: distinct(nodes.iter().map(|node| &*node.op), 6),
                    modules: distinct(nodes.iter().filter_map(|node| node.module.as_deref()), 2),
                }
            });
        let legend = grouped(&graph.nodes, |node| whereabouts(node))
            .into_values()
            .map(|nodes| {
                let (class, place) = look(nodes[0]);
                (class, place, nodes.len())
            });
        Self {
            title: format!("{}: {}", graph.name, counted(graph.nodes.len(), "node")),
            summary: summary(graph),
            is_labelled: graph.nodes.len() <= MOST_LABELS,
            stretches: stretches.collect(),
            legend: legend.collect(),
        }
    }
}

fn summary(graph: &GraphPlacement) -> String {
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

fn look(node: &NodePlacement) -> (String, String) {
    let (hue, place) = match node.ran_on {
        RanOn::Gpu => (1, "GPU"),
        RanOn::Npu => (2, "NPU"),
        RanOn::Xnnpack => (0, "CPU (XNNPACK)"),
        RanOn::PlainKernel => (4, "CPU (plain kernel)"),
        RanOn::Cpu => (0, "CPU"),
    };
    let (pattern, why) = match node.left_off {
        Some(LeftOff::Refused) => (" refused", ", refused"),
        Some(LeftOff::Stranded) => (" stranded", ", cut off by a refused node"),
        None => ("", ""),
    };
    (format!("hue{hue}{pattern}"), format!("{place}{why}"))
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>, most: usize) -> String {
    let mut seen = BTreeSet::new();
    abridged(
        &names.filter(|&name| seen.insert(name)).collect::<Vec<_>>(),
        most,
    )
}
