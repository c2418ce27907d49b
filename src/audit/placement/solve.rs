//! Finds the refusals under which the GPU delegate would have logged the counts that it did.

use std::collections::HashMap;

use super::blame::{Blame, Blockers, Doubt};
use super::counts::NodeCounts;
use super::flow::count;
use super::gpu::GpuDelegate;
use crate::model::Graph;

/// Guesses × nodes. Beyond it the search is given up.
const MAX_WORK: usize = 1 << 22;
/// Enough to tell whether the guesses that fit agree.
const MAX_FITS: usize = 256;

/// Refusals that explain the counts.
pub struct Fit {
    pub blockers: Blockers,
    pub taken: Vec<bool>,
    /// How many partitions are as large as the one taken; 1 if the log's counts single it out.
    pub equals: usize,
}

/// One graph's refused lines, and every fit to them. There is at least one.
pub struct Solution {
    pub blame: Blame,
    pub fits: Vec<Fit>,
}

pub fn refused(blockers: &Blockers) -> Vec<bool> {
    blockers.iter().map(|causes| !causes.is_empty()).collect()
}

/// Tries the doubts that nothing explains and then, if no guess fits, all of them.
pub fn fits(graph: &Graph, gpu: &GpuDelegate, blame: &Blame, logged: NodeCounts) -> Vec<Fit> {
    let unexplained = blame.doubts.iter().filter(|doubt| !doubt.is_explained);
    let fits = search(graph, gpu, &blame.certain, unexplained.collect(), logged);
    if !fits.is_empty() {
        return fits;
    }
    let all = blame.doubts.iter().collect();
    search(graph, gpu, &blame.certain, all, logged)
}

fn search(
    graph: &Graph,
    gpu: &GpuDelegate,
    certain: &Blockers,
    doubts: Vec<&Doubt>,
    logged: NodeCounts,
) -> Vec<Fit> {
    let most_units = (MAX_WORK / graph.nodes.len().max(1)).max(1).ilog2().min(12) as usize;
    let one_by_one = doubts.iter().map(|doubt| doubt.nodes.len()).sum::<usize>() <= most_units;
    let mut units = Vec::new();
    for (at, doubt) in doubts.iter().enumerate() {
        let groups = if one_by_one {
            doubt.nodes.iter().map(|node| vec![*node]).collect()
        } else {
            lookalikes(graph, &doubt.nodes)
        };
        units.extend(groups.into_iter().map(|nodes| (at, nodes)));
    }
    if units.len() > most_units {
        return Vec::new();
    }
    let surely_refused = refused(certain);
    let mut fits = Vec::new();
    for guess in 0..1_usize << units.len() {
        let chosen = units.iter().enumerate();
        let chosen = chosen.filter_map(|(bit, unit)| (guess >> bit & 1 == 1).then_some(unit));
        let has_culprit = |(at, doubt): (usize, &&Doubt)| {
            doubt.is_explained || doubt.nodes.is_empty() || chosen.clone().any(|unit| unit.0 == at)
        };
        if !doubts.iter().enumerate().all(has_culprit) {
            continue;
        }
        let mut refused = surely_refused.clone();
        (chosen.clone().flat_map(|(_, nodes)| nodes)).for_each(|node| refused[*node] = true);
        let choices = gpu.choices(&refused);
        let equally_large = choices.len();
        let mut choices = choices
            .take_while(|taken| count(taken) == logged.delegated)
            .take(MAX_FITS)
            .filter(|taken| logged.agrees_with(NodeCounts::of(&gpu.flow_with(taken), taken)));
        let Some(taken) = choices.next() else {
            continue;
        };
        if fits.len() == MAX_FITS {
            return Vec::new();
        }
        let mut blockers = certain.clone();
        for (at, nodes) in chosen {
            (nodes.iter()).for_each(|node| blockers[*node].clone_from(&doubts[*at].causes));
        }
        fits.push(Fit {
            blockers,
            taken,
            equals: choices.next().map_or(1, |_| equally_large),
        });
    }
    fits
}

/// Nodes of one op whose tensors are alike, as those of repeated layers are, share their fate.
fn lookalikes(graph: &Graph, nodes: &[usize]) -> Vec<Vec<usize>> {
    let mut groups: HashMap<_, Vec<usize>> = HashMap::new();
    for &at in nodes {
        let node = &graph.nodes[at];
        let tensors = graph.tensors_of(node);
        let look: Vec<_> = tensors
            .map(|tensor| (tensor.data_type, &tensor.shape, tensor.is_constant()))
            .collect();
        groups.entry(look).or_default().push(at);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort();
    groups
}
