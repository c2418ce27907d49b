//! Follows an error back along the graph to the node where it begins.
//!
//! Each round exposes the results of many nodes at once, on the accelerator and on the CPU. Most
//! models need one round. A larger one is sampled first, and then looked at around the suspect.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::distance::{Distance, UNRELATED, distances};
use super::{Tolerance, exposable, kind};
use crate::data::Outputs;
use crate::model::Graph;
use crate::record::display::number;
use crate::record::{Divergence, NodeError};

/// What one round may expose. A phone must hold all of it in its GPU's memory.
const MAX_TENSORS: usize = 1024;
const MAX_BYTES: u64 = 256 << 20;
/// A faulty node multiplies the error of its inputs by at least this much.
const JUMP: f64 = 10.0;

pub struct Trace<'a> {
    graph: &'a Graph,
    tolerance: Tolerance,
    /// For each node, the nodes that feed it.
    parents: Vec<Vec<usize>>,
    /// For each node, the result that can be exposed.
    exposable: Vec<Option<usize>>,
    /// The nodes whose result the GPU delegate may never write.
    fused: BTreeSet<usize>,
    /// The nodes that make the wrong outputs.
    ends: Vec<usize>,
    /// The nodes whose result has been compared with the CPU's.
    seen: BTreeMap<usize, Distance>,
}

impl<'a> Trace<'a> {
    pub fn new(graph: &'a Graph, wrong_outputs: &[usize], tolerance: Tolerance) -> Self {
        let producers = kind::producers(graph);
        let producers_of = |tensors: &[usize]| {
            Vec::from_iter(tensors.iter().filter_map(|it| producers.get(it).copied()))
        };
        let parents = graph.nodes.iter().map(|node| producers_of(&node.inputs));
        let (exposable, fused) = exposable::results(graph);
        Self {
            graph,
            tolerance,
            fused,
            parents: parents.collect(),
            exposable,
            ends: producers_of(wrong_outputs),
            seen: BTreeMap::new(),
        }
    }

    /// The tensors to expose next. Empty when the search is over.
    pub fn next_round(&self) -> Vec<usize> {
        let nodes = self.suspects();
        let tensors = Vec::from_iter(nodes.into_iter().filter_map(|node| self.exposable[node]));
        let values = |at: &usize| self.graph.tensors[*at].elements().unwrap_or(0);
        let values = tensors.iter().map(values).fold(0, u64::saturating_add);
        let by_size = values.saturating_mul(4).div_ceil(MAX_BYTES) as usize;
        let stride = tensors.len().div_ceil(MAX_TENSORS).max(by_size).max(1);
        tensors.into_iter().rev().step_by(stride).rev().collect()
    }

    /// Takes in one round. Each output is named by the index of its tensor.
    pub fn add(&mut self, on_accelerator: &Outputs, on_cpu: &Outputs) -> io::Result<()> {
        for distance in distances(on_accelerator, on_cpu, &BTreeMap::new())? {
            if let Ok(tensor) = distance.name.parse()
                && let Some(node) = self.exposable.iter().position(|it| *it == Some(tensor))
            {
                self.seen.insert(node, distance);
            }
        }
        self.forget_harmless();
        Ok(())
    }

    /// Drops the results with a huge error that the nodes after them do not inherit. They are
    /// harmless overflows, or tensors that a delegate has fused away and never writes.
    fn forget_harmless(&mut self) {
        let nodes = 0..self.parents.len();
        let moderate = |node| self.error(node).filter(|&error| error <= UNRELATED);
        // Before each node, and after it: the largest among the nearest errors that are not huge.
        let mut before = vec![0.0_f64; nodes.end];
        let mut after = vec![0.0_f64; nodes.end];
        self.ends.iter().for_each(|&end| after[end] = f64::INFINITY);
        for node in nodes.clone() {
            let inherited = (self.parents[node].iter())
                .map(|&parent| moderate(parent).unwrap_or(before[parent]));
            before[node] = inherited.fold(0.0, f64::max);
        }
        for node in nodes.rev() {
            let passed_on = moderate(node).unwrap_or(after[node]);
            for &parent in &self.parents[node] {
                after[parent] = after[parent].max(passed_on);
            }
        }
        // If the error is large afterwards too, the huge one is a step in its growth.
        let limit = |node: usize| (JUMP * before[node]).max(self.noise_floor());
        let is_harmless = |&node: &usize| {
            moderate(node).is_none() && after[node] <= limit(node).min(self.tolerance.wrong)
        };
        for node in Vec::from_iter(self.seen.keys().copied().filter(is_harmless)) {
            self.seen.remove(&node);
            self.exposable[node] = None;
        }
    }

    /// An error below this is no trace of a fault.
    fn noise_floor(&self) -> f64 {
        self.tolerance.rounding / 4.0
    }

    /// Whether the search is complete, and found that the error grows without a jump at any node.
    pub fn is_gradual(&self) -> bool {
        matches!(self.culprit(), Some((_, false))) && self.suspects().is_empty()
    }

    pub fn errors(&self) -> Vec<NodeError> {
        let of_node = |(&node, distance): (&usize, &Distance)| NodeError {
            node: node as u32,
            relative_error: Some(distance.relative_error()).filter(|error| error.is_finite()),
        };
        self.seen.iter().map(of_node).collect()
    }

    pub fn first_wrong_node(&self) -> Option<Divergence> {
        let (index, is_sudden) = self.culprit()?;
        let node = &self.graph.nodes[index];
        let distance = &self.seen[&index];
        let mut detail = match distance.summary.oddity() {
            Some(oddity) => format!("its result {oddity}"),
            None if distance.is_unbounded => "its result is finite where the CPU's is not".into(),
            None if distance.sizes_differ => "its result has another size than the CPU's".into(),
            None => format!(
                "its result is off by up to {}, a relative error of {}",
                number(distance.max_abs),
                number(distance.relative_error())
            ),
        };
        if !is_sudden {
            detail += "; the error builds up gradually over the nodes before it";
        }
        let mut parents = self.parents[index].iter();
        if let Some(&parent) = parents.find(|parent| self.fused.contains(parent)) {
            let op = self.graph.nodes[parent].name();
            detail += &format!("; a delegate may compute it together with node {parent} ({op})");
        }
        if !self.suspects().is_empty() {
            detail += "; some nodes before it were not tested";
        }
        Some(Divergence {
            node: index as u32,
            op: node.name().to_owned(),
            module: self.graph.module_of(node),
            detail,
        })
    }

    fn error(&self, node: usize) -> Option<f64> {
        self.seen.get(&node).map(Distance::relative_error)
    }

    /// `starts` and their ancestors. The walk goes on behind a node only if `passes` it.
    fn ancestors(&self, starts: &[usize], passes: impl Fn(usize) -> bool) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        let mut pending = starts.to_vec();
        while let Some(node) = pending.pop() {
            if found.insert(node) && passes(node) {
                pending.extend(&self.parents[node]);
            }
        }
        found
    }

    /// The nodes between `starts` and the nearest ones that were seen, those included.
    fn back_to_seen(&self, starts: &[usize]) -> BTreeSet<usize> {
        self.ancestors(starts, |node| !self.seen.contains_key(&node))
    }

    /// The nodes that were not seen yet, and could be where the error begins.
    fn suspects(&self) -> Vec<usize> {
        let starts = (self.culprit()).map_or(&self.ends, |(node, _)| &self.parents[node]);
        let nodes = self.back_to_seen(starts).into_iter();
        (nodes.filter(|node| self.exposable[*node].is_some() && !self.seen.contains_key(node)))
            .collect()
    }

    /// The first wrong node whose error reaches a wrong output, and whether the error jumps there.
    fn culprit(&self) -> Option<(usize, bool)> {
        let rounding = self.tolerance.rounding;
        let wrong = self.tolerance.wrong;
        let carries_error = |node| self.error(node).is_none_or(|it| it > self.noise_floor());
        let reaching = self.ancestors(&self.ends, carries_error);
        let above =
            |limit| (reaching.iter().copied()).filter(move |&node| self.error(node) > Some(limit));
        let jumps = |&node: &usize| {
            let inputs = self.back_to_seen(&self.parents[node]).into_iter();
            let inherited = inputs.filter_map(|input| self.error(input));
            self.error(node) > Some(JUMP * inherited.fold(0.0, f64::max))
        };
        let sudden = above(wrong).chain(above(rounding)).find(jumps);
        (sudden.map(|node| (node, true))).or_else(|| above(wrong).next().map(|node| (node, false)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{DataType, Dim, Node, OpFamily, Storage, Tensor};
    use crate::record::{Accelerator, Conditions};

    /// Node `n` writes tensor `n + 1` from the tensors that `inputs` gives it.
    fn graph(nodes: usize, values: u64, inputs: impl Fn(usize) -> Vec<usize>) -> Graph {
        let tensor = Tensor {
            name: String::new(),
            data_type: DataType::Float(32),
            shape: vec![Dim::Fixed(values)],
            quantization: None,
            storage: Storage::Activation,
        };
        let node = |index| Node {
            op: "ADD".into(),
            detail: None,
            version: 1,
            family: OpFamily::Elementwise,
            inputs: inputs(index),
            outputs: vec![index + 1],
            calls: Vec::new(),
            axis: None,
            arithmetic: None,
        };
        Graph {
            tensors: vec![tensor; nodes + 1],
            nodes: (0..nodes).map(node).collect(),
            inputs: vec![0],
            ..Graph::default()
        }
    }

    /// The node that is found, and the rounds that it took, where each node has `error`.
    fn search(graph: &Graph, error: impl Fn(usize) -> f32) -> (Option<u32>, usize) {
        let tolerance = Tolerance::of(&Conditions::on(Accelerator::Gpu), false, None);
        let mut trace = Trace::new(graph, &[graph.nodes.len()], tolerance);
        let mut rounds = 0;
        while let tensors @ [_, ..] = trace.next_round().as_slice() {
            for node in tensors.iter().map(|tensor| tensor - 1) {
                let distance = Distance::of_rows(&[&[1.0 + error(node)]], &[&[1.0]]);
                trace.seen.insert(node, distance);
            }
            trace.forget_harmless();
            rounds += 1;
        }
        (trace.first_wrong_node().map(|found| found.node), rounds)
    }

    #[test]
    fn small_tensors_take_one_round_and_large_ones_two() {
        for (values, max_rounds) in [(1000, 1), (1 << 20, 2)] {
            let chain = graph(750, values, |node| vec![node]);
            for faulty in [0, 1, 617, 749] {
                let (found, rounds) =
                    search(&chain, |node| if node < faulty { 0.001 } else { 0.5 });
                assert!(
                    found == Some(faulty as u32) && rounds <= max_rounds,
                    "{found:?} in {rounds}"
                );
            }
        }
    }

    #[test]
    fn an_error_that_dies_out_is_not_blamed_and_one_that_is_diluted_is() {
        let chain = graph(6, 1, |node| vec![node]);
        let errors = [f32::INFINITY, 0.001, 0.001, 0.9, 0.02, 0.4];
        assert_eq!(search(&chain, |node| errors[node]).0, Some(3));
        let never_written = [0.01, f32::NAN, 0.02, 0.9, 0.9, 0.9];
        assert_eq!(search(&chain, |node| never_written[node]).0, Some(3));
        assert_eq!(search(&chain, |_| 0.001).0, None);
    }

    #[test]
    fn a_faulty_branch_that_feeds_no_wrong_output_is_not_blamed() {
        let branches = graph(3, 1, |node| vec![[0, 0, 2][node]]);
        assert_eq!(search(&branches, |_| 0.5).0, Some(1));
    }
}
