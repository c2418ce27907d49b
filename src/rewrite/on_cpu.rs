//! Keeps a node off the GPU, which takes only its largest partition.
//!
//! The node is put between `BROADCAST_TO` nodes that change nothing. The delegate refuses those, so
//! the node is alone in its partition. The smaller side of the graph moves to the CPU with it.

use super::emit::ResultType::Like;
use super::graph::{Data, EditableGraph, Id, Node, require};
use super::rule::{Action, Rule, When};

pub static RULE: Rule = Rule {
    name: "keep_on_cpu",
    summary: "Keeps a node on the CPU, between ops that the GPU refuses.",
    when: When::OnRequest,
    ..Rule::new(Action::KeepOnCpu)
};

/// With fewer nodes, no other partition is sure to be larger than the one node.
const FEWEST_NODES: usize = 4;

/// Returns the op of the original's node `origin`, unless that cannot be kept on the CPU.
pub fn isolate(graph: &mut EditableGraph, origin: usize) -> Option<&'static str> {
    let is_meant = |node: &Node| node.origin == origin && node.stored.is_some();
    let place = graph.nodes.iter().position(is_meant)?;
    let mut node = graph.nodes[place].clone();
    require(!node.is_final && node.tensors().all(|id| graph.tensors[id].is_static))?;
    let mut new = Vec::new();
    for input in &mut node.inputs {
        if is_activation(graph, *input) {
            let inner = twin(graph, *input);
            new.push(copy(graph, "BROADCAST_TO", *input, inner)?);
            *input = inner;
        }
    }
    let mut after = Vec::new();
    let mut steps = vec!["BROADCAST_TO"];
    if graph.nodes.len() < FEWEST_NODES {
        steps.extend(["RESHAPE"; 2]);
    }
    for output in &mut node.outputs {
        for op in steps.iter().rev() {
            let inner = twin(graph, *output);
            after.insert(0, copy(graph, op, inner, *output)?);
            *output = inner;
        }
    }
    let op = node.op;
    new.push(node);
    new.extend(after);
    let finished = |node| Node {
        origin,
        is_final: true,
        ..node
    };
    graph
        .nodes
        .splice(place..=place, new.into_iter().map(finished));
    Some(op)
}

/// Weights that are only unpacked at run time are not.
fn is_activation(graph: &EditableGraph, id: Id) -> bool {
    let is_stored = |id: &Id| graph.stored_bytes(*id).is_some();
    let unpacks = |node: &Node| node.outputs == [id] && node.inputs.iter().all(is_stored);
    let is_computed = matches!(graph.tensors[id].data, Data::Runtime);
    is_computed && id != graph.omitted && !graph.nodes.iter().any(unpacks)
}

fn twin(graph: &mut EditableGraph, id: Id) -> Id {
    let twin = graph.add_with(Like(id), &graph.shape(id), Data::Runtime);
    graph.tensors[twin].named_after = graph.tensors[id].named_after;
    twin
}

fn copy(graph: &mut EditableGraph, op: &'static str, from: Id, to: Id) -> Option<Node> {
    let shape = graph.integers(&graph.shape(from))?;
    let mut node = Node::new(op, &[from, shape], to);
    if op == "BROADCAST_TO" {
        // The runtime has no version 1 of this op.
        node.version = 2;
    }
    Some(node)
}
