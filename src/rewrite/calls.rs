//! Which graphs of a model are worth rewriting, and which no node calls any more.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Dim, Graph, Model, Node, Signature};

/// Why a graph is rewritten.
pub enum Role<'m> {
    Entry(Vec<&'m Signature>),
    /// A part of a loop, or a branch. Its ports must stay as they are.
    Block,
    /// It runs only on the CPU, or only where a delegate has no kernel for its composite.
    OffAccelerator,
}

pub fn roles(model: &Model) -> BTreeMap<usize, Role<'_>> {
    let mut callers = BTreeMap::<usize, Vec<(&Graph, &Node)>>::new();
    for graph in model.graphs() {
        for node in &graph.nodes {
            for callee in &node.calls {
                callers.entry(*callee).or_default().push((graph, node));
            }
        }
    }
    let mut roles = BTreeMap::new();
    for (callee, callers) in &callers {
        let graph = &model.graphs()[*callee];
        if !callers
            .iter()
            .all(|(caller, node)| keeps_shapes(model, caller, node, graph))
        {
            continue;
        }
        let is_body = callers.iter().all(|(_, node)| node.is_composite());
        roles.insert(
            *callee,
            if is_body {
                Role::OffAccelerator
            } else {
                Role::Block
            },
        );
    }
    for signature in model.signatures() {
        if callers.contains_key(&signature.graph) {
            roles.remove(&signature.graph);
            continue;
        }
        // LiteRT-LM runs a bundle's embedders on the CPU.
        let job = model.graph_of(signature).model_type.as_ref();
        let role = if job.is_some_and(|job| job.contains("embedder")) {
            Role::OffAccelerator
        } else {
            Role::Entry(Vec::new())
        };
        if let Role::Entry(signatures) = roles.entry(signature.graph).or_insert(role) {
            signatures.push(signature);
        }
    }
    roles
}

/// The runtime resizes a called graph to fit its caller, so the shapes in the file can be trusted
/// only if they agree with the caller's, in every round of a loop.
fn keeps_shapes(model: &Model, caller: &Graph, node: &Node, callee: &Graph) -> bool {
    fn shapes<'g>(graph: &'g Graph, ids: &[usize]) -> Vec<&'g Vec<Dim>> {
        ids.iter().map(|id| &graph.tensors[*id].shape).collect()
    }
    let given = match (node.op.as_ref(), &node.inputs[..]) {
        ("IF", [_condition, rest @ ..]) => shapes(caller, rest),
        ("WHILE" | "STABLEHLO_COMPOSITE", all) => shapes(caller, all),
        _ => return false,
    };
    if let ("WHILE", [_condition, body]) = (node.op.as_ref(), &node.calls[..]) {
        let body = &model.graphs()[*body];
        if shapes(body, &body.outputs) != given {
            return false;
        }
    }
    let is_fixed = given
        .iter()
        .copied()
        .flatten()
        .all(|dim| matches!(dim, Dim::Fixed(_)));
    is_fixed && shapes(callee, &callee.inputs) == given
}

/// The graphs that a signature leads to. `calls_of` gives the graphs that one graph calls.
pub fn reachable(model: &Model, calls_of: impl Fn(usize) -> Vec<usize>) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    let mut pending = Vec::from_iter(model.signatures().iter().map(|signature| signature.graph));
    while let Some(graph) = pending.pop() {
        if found.insert(graph) {
            pending.extend(calls_of(graph));
        }
    }
    found
}
