//! The placement of one graph, from the log's lines about it.

use std::borrow::Cow;

use super::counts::NodeCounts;
use super::flow::Flow;
use super::gpu::GpuDelegate;
use super::solve::{self, Fit, Solution};
use super::{blame, identity, nodes, xnnpack};
use crate::audit::scope::Scope;
use crate::model::{Graph, Model, Node};
use crate::parse::{Claim, Refusals};
use crate::record::{Accelerator, Cause, GraphPlacement, LeftOff, RanOn};

/// `None` where the log says nothing of a graph; an error where the graph contradicts it.
type Placed<T = GraphPlacement> = Option<Result<T, String>>;

/// The log's lines about one graph.
pub struct GraphLines<'a> {
    model: &'a Model,
    graph: &'a Graph,
    claims: Vec<&'a Claim>,
    list: Option<&'a Refusals>,
    /// Another graph has its name and its size, so the lines may be about that one.
    is_ambiguous: bool,
}

impl<'a> GraphLines<'a> {
    /// Takes from `unclaimed` the first list that fits the graph, unless one names it.
    pub fn about(
        model: &'a Model,
        graph: &'a Graph,
        scope: &Scope<'a>,
        unclaimed: &mut Vec<&'a Refusals>,
    ) -> Self {
        // Each model of a bundle calls its graph `main`, so only their sizes tell them apart.
        let is_namesake = |other: &&Graph| {
            !std::ptr::eq(*other, graph) && other.index == graph.index && other.name == graph.name
        };
        let namesakes = Vec::from_iter(model.graphs().iter().filter(is_namesake));
        let fits_a_namesake = |total| {
            namesakes
                .iter()
                .any(|it| identity::has_size(model, it, total))
        };
        let is_of_another =
            |total| !identity::has_size(model, graph, total) && fits_a_namesake(total);
        let mut claims = scope.claims.clone();
        claims.retain(|claim| {
            identity::names(claim, graph) && !claim.total.is_some_and(is_of_another)
        });
        let mut lines = Self {
            model,
            graph,
            claims,
            list: None,
            is_ambiguous: fits_a_namesake(graph.nodes.len() as u32),
        };
        lines.list = match lines.last_of(Accelerator::Gpu) {
            Some(claim) => (scope.refusals.iter().copied())
                .find(|list| scope.facts.claim_of(list) == Some(claim)),
            None => (unclaimed.iter())
                .position(|list| identity::fits_list(graph, list))
                .map(|at| unclaimed.remove(at)),
        };
        lines
    }

    /// A graph is delegated anew once its composites are inlined, so the last line holds.
    fn last_of(&self, accelerator: Accelerator) -> Option<&'a Claim> {
        let mut claims = self.claims.iter().rev().copied();
        claims.find(|claim| claim.accelerator() == Some(accelerator))
    }

    /// The graph as it stood when a delegate saw `total` nodes in it.
    fn graph_at(&self, total: Option<usize>) -> Cow<'a, Graph> {
        let is_inlined = total != Some(self.graph.nodes.len())
            && total == Some(self.model.inlined_size(self.graph));
        if is_inlined {
            Cow::Owned(self.model.inlined(self.graph))
        } else {
            Cow::Borrowed(self.graph)
        }
    }

    pub fn on_cpu(&self) -> Placed {
        let logged = NodeCounts::logged(self.last_of(Accelerator::Cpu)?);
        let graph = self.graph_at(logged.total);
        let flow = Flow::of(&graph);
        let taken = match xnnpack::nodes(&graph, &flow, &vec![false; flow.len()], logged) {
            Ok(taken) => taken,
            Err(_) if self.is_ambiguous => return None,
            Err(ours) => return Some(Err(logged.against(ours))),
        };
        let place = |at: usize| {
            if taken[at] {
                (RanOn::Xnnpack, None)
            } else if graph.nodes[at].is_composite() {
                (RanOn::Cpu, None)
            } else {
                (RanOn::PlainKernel, None)
            }
        };
        Some(Ok(GraphPlacement {
            crossing_bytes: None,
            ..nodes::describe(&graph, &flow, &taken, place)
        }))
    }

    pub fn on_gpu(&self, causes: &[Cause]) -> Placed<(GraphPlacement, Solution)> {
        let logged = match self.last_of(Accelerator::Gpu) {
            Some(claim) => NodeCounts::logged(claim),
            None => NodeCounts::of_split(self.list?.split.as_ref()?),
        };
        let graph = self.graph;
        let gpu = GpuDelegate::new(graph);
        let blame = blame::blame(graph, self.list.unwrap_or(&Refusals::default()), causes);
        let fits = solve::fits(graph, &gpu, &blame, logged);
        let Some(Fit { taken, .. }) = fits.first() else {
            let taken = gpu.choice(&solve::refused(&blame.certain));
            return Some(Err(
                logged.against(NodeCounts::of(&gpu.flow_with(&taken), &taken))
            ));
        };
        if fits.iter().any(|fit| fit.taken != *taken) {
            let why = "some refused lines name no tensor, and several choices of nodes fit";
            return Some(Err(format!("the runtime took {logged}; {why}")));
        }
        let flow = gpu.flow_with(taken);
        let kernels = self.cpu_kernels(&flow, taken);
        let place = |at: usize| {
            if taken[at] {
                return (RanOn::Gpu, None);
            }
            let refusing = fits.iter().filter(|fit| !fit.blockers[at].is_empty());
            match refusing.count() {
                0 => (kernels[at], Some(LeftOff::OutsidePartition)),
                all if all == fits.len() => (kernels[at], Some(LeftOff::Refused)),
                _ => (kernels[at], None),
            }
        };
        let mut placed = nodes::describe(graph, &flow, taken, place);
        for (at, node) in placed.nodes.iter_mut().enumerate() {
            let in_every_fit =
                |cause: &&usize| fits.iter().all(|fit| fit.blockers[at].contains(cause));
            let causes = fits[0].blockers[at].iter().filter(in_every_fit);
            node.causes = causes.map(|cause| *cause as u32).collect();
        }
        Some(Ok((placed, Solution { blame, fits })))
    }

    /// The kernel of each node that the GPU left.
    fn cpu_kernels(&self, flow: &Flow, taken: &[bool]) -> Vec<RanOn> {
        let graph = self.graph;
        let claim = self.last_of(Accelerator::Cpu);
        let chosen = claim
            .and_then(|claim| xnnpack::nodes(graph, flow, taken, NodeCounts::logged(claim)).ok());
        let kernel = |(at, node): (usize, &Node)| match &chosen {
            Some(chosen) if chosen[at] => RanOn::Xnnpack,
            Some(_) if !node.is_composite() => RanOn::PlainKernel,
            _ => RanOn::Cpu,
        };
        graph.nodes.iter().enumerate().map(kernel).collect()
    }
}
