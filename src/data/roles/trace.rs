//! Visits the nodes that depend on an input, in their order and inside composites too.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeSet;

use super::constants::Range;
use super::flow::{Flow, Linear};
use super::step::{Flows, Links, Step, is_float};
use super::uses::Uses;
use crate::model::{Graph, Node, Tensor};

/// Composites may call each other in circles, or many times over.
const DEEPEST_CALL: usize = 4;
const MAX_VISITS: usize = 2_000_000;

pub struct Tracer<'a> {
    graphs: &'a [Graph],
    range_of: &'a dyn Fn(&Tensor) -> Option<Range>,
    /// For each graph.
    links: Vec<OnceCell<Links>>,
    visits: Cell<usize>,
}

impl<'a> Tracer<'a> {
    pub fn new(graphs: &'a [Graph], range_of: &'a dyn Fn(&Tensor) -> Option<Range>) -> Self {
        Self {
            graphs,
            range_of,
            links: graphs.iter().map(|_| OnceCell::new()).collect(),
            visits: Cell::new(0),
        }
    }

    pub fn uses(&self, graph: usize, input: usize) -> Uses {
        let mut walk = Walk {
            tracer: self,
            is_float: is_float(&self.graphs[graph].tensors[input]),
            uses: Uses::default(),
        };
        walk.through(
            graph,
            Flows::from([(input, Flow::Linear(Linear::INPUT))]),
            0,
        );
        walk.uses
    }

    fn links(&self, graph: usize) -> &Links {
        self.links[graph].get_or_init(|| Links::of(&self.graphs[graph]))
    }
}

/// The search for the uses of one input.
struct Walk<'a> {
    tracer: &'a Tracer<'a>,
    is_float: bool,
    uses: Uses,
}

impl Walk<'_> {
    /// Extends `flows` to the other tensors of a graph.
    fn through(&mut self, position: usize, mut flows: Flows, depth: usize) -> Flows {
        let tracer = self.tracer;
        let graph = &tracer.graphs[position];
        let links = tracer.links(position);
        let readers = |tensor: &usize| links.readers.get(tensor).into_iter().flatten().copied();
        let mut pending = BTreeSet::from_iter(flows.keys().flat_map(readers));
        while let Some(index) = pending.pop_first() {
            let node = &graph.nodes[index];
            tracer.visits.set(tracer.visits.get() + node.inputs.len());
            if tracer.visits.get() > MAX_VISITS {
                self.uses.has_unknown_limit = true;
                break;
            }
            let results = match node.calls[..] {
                [body] if depth < DEEPEST_CALL => self.through_call(node, body, &flows, depth),
                _ => {
                    let flow = self.through_node(graph, links, node, &flows);
                    vec![flow; node.outputs.len()]
                }
            };
            for (output, flow) in node.outputs.iter().zip(results) {
                if let Some(flow) = flow {
                    flows.insert(*output, flow);
                    pending.extend(readers(output).filter(|&reader| reader > index));
                }
            }
        }
        flows
    }

    /// The flow of each result of a composite or a function.
    fn through_call(
        &mut self,
        node: &Node,
        body: usize,
        flows: &Flows,
        depth: usize,
    ) -> Vec<Option<Flow>> {
        let called = &self.tracer.graphs[body];
        let arguments = called.inputs.iter().zip(&node.inputs);
        let inner = arguments.filter_map(|(inner, outer)| Some((*inner, *flows.get(outer)?)));
        let inner = self.through(body, inner.collect(), depth + 1);
        Vec::from_iter(called.outputs.iter().map(|it| inner.get(it).copied()))
    }

    fn through_node(
        &mut self,
        graph: &Graph,
        links: &Links,
        node: &Node,
        flows: &Flows,
    ) -> Option<Flow> {
        let results = node.inputs.iter().enumerate().filter_map(|(operand, it)| {
            self.uses.follow(Step {
                graph,
                links,
                node,
                operand,
                flow: *flows.get(it)?,
                flows,
                range_of: self.tracer.range_of,
                is_input_float: self.is_float,
            })
        });
        let flow = results.reduce(Flow::joined)?;
        // Nearly every tensor derives from a float input, and no limit on it is looked for.
        if self.is_float && flow == Flow::Derived {
            return None;
        }
        Some(flow)
    }
}
