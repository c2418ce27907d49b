//! What the GPU would gain if one cause were removed.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::flow::count;
use super::gpu::GpuDelegate;
use super::nodes::share_of_arithmetic;
use super::solve::{Fit, Solution};
use crate::model::Graph;
use crate::record::Cause;

/// Causes beyond these are rare ones, and are left unranked.
const MAX_RANKED: usize = 32;

/// Fills in each cause's gain, where all fits agree on it, and puts the largest first. Gives the
/// new position of each cause.
pub fn rank(graph: &Graph, solution: &Solution, causes: &mut Vec<Cause>) -> Vec<u32> {
    let gpu = GpuDelegate::new(graph);
    let Solution { blame, fits } = solution;
    let mut reach = vec![0; causes.len()];
    for &at in blame.listed.iter().take(MAX_RANKED) {
        let is_blocked = |node: &usize| fits.iter().all(|fit| fit.blockers[*node].contains(&at));
        let blocked: Vec<_> = (0..graph.nodes.len()).filter(is_blocked).collect();
        reach[at] = blocked.len();
        if blocked.is_empty()
            && let Some(&flaw) = blame.symptoms.get(&at)
        {
            let flaw = &causes[flaw].reason;
            causes[at].remedy = Some(format!("these nodes have {flaw}, so fix that first"));
            causes[at].must_fix = false;
        }
        let cause = &mut causes[at];
        if cause.modules.is_empty() {
            let modules = blocked.iter().map(|at| graph.module_of(&graph.nodes[*at]));
            cause.modules = Vec::from_iter(modules.flatten().collect::<BTreeSet<_>>());
        }
        let mut gains = fits.iter().map(|fit| gain(graph, &gpu, fit, at));
        if let Some((nodes, share)) = gains.next()
            && gains.all(|other| other == (nodes, share))
        {
            cause.nodes_won_back = Some(nodes);
            cause.arithmetic_share_won_back = share;
        }
    }
    let mut ranked: Vec<_> = causes.drain(..).enumerate().collect();
    ranked.sort_by_key(|(at, cause)| Reverse((cause.nodes_won_back.unwrap_or(0), reach[*at])));
    let mut positions = vec![0; ranked.len()];
    for (position, (earlier, cause)) in (0..).zip(ranked) {
        positions[earlier] = position;
        causes.push(cause);
    }
    positions
}

fn gain(graph: &Graph, gpu: &GpuDelegate, fit: &Fit, cause: usize) -> (u32, Option<f64>) {
    let blockers = fit.blockers.iter();
    let still_refused: Vec<_> = blockers
        .map(|causes| causes.iter().any(|other| *other != cause))
        .collect();
    let taken = gpu.choice(&still_refused);
    let nodes = count(&taken).saturating_sub(count(&fit.taken));
    let shares = share_of_arithmetic(graph, &taken).zip(share_of_arithmetic(graph, &fit.taken));
    // Of two partitions of one size, either may be the one taken.
    let share = shares.map(|(after, before)| if nodes == 0 { 0.0 } else { after - before });
    (nodes as u32, share)
}
