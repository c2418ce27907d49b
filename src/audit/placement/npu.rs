//! Where an NPU's compiler put each node, and why it left some to the CPU.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::counts::NodeCounts;
use super::flow::Flow;
use super::{identity, nodes};
use crate::audit::scope::Scope;
use crate::model::tflite::name_of_op;
use crate::model::{Graph, Model, Node, module_of};
use crate::parse::{Claim, DISPATCH, NpuRefusal, RefusedNode};
use crate::record::{Cause, CauseKind, GraphPlacement, LeftOff, RanOn};
use crate::target::qualcomm::QUALCOMM;

const MAX_MODULES: usize = 24;

/// The compiler's refusals by reason, the most frequent first.
pub fn causes(scope: &Scope) -> Vec<Cause> {
    let is_about_cell = |refusal: &&NpuRefusal| {
        let mut claims = scope.claims.iter();
        scope.is_whole_model || claims.any(|claim| claim.index == refusal.subgraph)
    };
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for refusal in scope.facts.npu.refusals.iter().filter(is_about_cell) {
        by_reason.entry(&refusal.reason).or_default().push(refusal);
    }
    let mut causes = Vec::from_iter(by_reason.values().map(|refusals| cause_of(refusals)));
    causes.sort_by_key(|cause| Reverse(cause.count));
    causes
}

/// `refusals` share their reason, and there is at least one.
fn cause_of(refusals: &[&NpuRefusal]) -> Cause {
    let first = refusals[0];
    let known = QUALCOMM.refusal_saying(&first.reason);
    let mut cause = Cause {
        kind: first.kind.name().into(),
        reason: first.reason.clone(),
        count: refusals.len() as u32,
        remedy: known.map(|known| known.remedy.into()),
        must_fix: true,
        ..Cause::default()
    };
    let mut seen = BTreeSet::new();
    for refusal in refusals {
        if seen.insert(refusal.key()) {
            cause.lines.push(refusal.line.text.clone());
        }
        if let Some(node) = &refusal.node {
            let module = node.result.as_deref().and_then(module_of);
            note_node(&mut cause, &op_name(node), module);
            if refusal.subgraph == first.subgraph {
                cause.nodes.push(node.index);
            }
        }
    }
    cause
}

fn op_name(node: &RefusedNode) -> String {
    let name = name_of_op(node.op_code);
    name.map_or_else(|| format!("BUILTIN_{}", node.op_code), str::to_owned)
}

fn note_node(cause: &mut Cause, op: &str, module: Option<String>) {
    if !cause.ops.iter().any(|known| known == op) {
        cause.ops.push(op.to_owned());
    }
    if let Some(module) = module
        && !cause.modules.contains(&module)
        && cause.modules.len() < MAX_MODULES
    {
        cause.modules.push(module);
    }
}

/// `None` where the log says nothing of the graph; an error where the graph contradicts it.
pub fn place(
    model: &Model,
    graph: &Graph,
    scope: &Scope,
    causes: &mut Vec<Cause>,
) -> Option<Result<GraphPlacement, String>> {
    let facts = scope.facts;
    let is_about_graph = |claim: &&Claim| identity::names(claim, graph);
    let mut claims = scope.claims.iter().copied().filter(is_about_graph);
    let dispatched = claims.find(|claim| claim.delegate.starts_with(DISPATCH));
    let Some(compiled) = facts.compiled.iter().find(is_about_graph) else {
        let dispatched = dispatched?;
        return (model.is_precompiled()).then(|| place_precompiled(graph, dispatched));
    };
    // A compiler can still fail after it has chosen its nodes.
    let has_failed = facts.failed.is_some() || facts.errors.step.is_some();
    let was_due_to_run = facts.live || !facts.claims.is_empty();
    if dispatched.is_none() && (has_failed || (was_due_to_run && compiled.delegated > 0)) {
        return None;
    }
    Some(place_compiled(model, graph, compiled, scope, causes))
}

/// Each of the model's nodes is a whole partition, or a node that was left to the CPU.
fn place_precompiled(graph: &Graph, dispatched: &Claim) -> Result<GraphPlacement, String> {
    let flow = Flow::of(graph);
    let taken = Vec::from_iter(graph.nodes.iter().map(Node::is_npu_blob));
    let logged = NodeCounts {
        partitions: None,
        ..NodeCounts::logged(dispatched)
    };
    let ours = NodeCounts::of(&flow, &taken);
    if !logged.agrees_with(ours) {
        return Err(logged.against(ours));
    }
    let place = |at: usize| (if taken[at] { RanOn::Npu } else { RanOn::Cpu }, None);
    Ok(nodes::describe(graph, &flow, &taken, place))
}

fn place_compiled(
    model: &Model,
    graph: &Graph,
    compiled: &Claim,
    scope: &Scope,
    causes: &mut Vec<Cause>,
) -> Result<GraphPlacement, String> {
    let total = compiled.total.unwrap_or(compiled.delegated) as usize;
    let missing = total.saturating_sub(compiled.delegated as usize);
    let total_in_file = graph.nodes.len();
    let inlined;
    // The compiler inlines the composites that it does not know, and numbers the nodes anew.
    let graph = if missing > 0 && total != total_in_file {
        inlined = model.inlined(graph);
        &inlined
    } else {
        graph
    };
    let reasons = if missing == 0 {
        BTreeMap::new()
    } else {
        left_on_cpu(graph, scope, missing, total_in_file)
    };
    if reasons.len() != missing {
        let took = NodeCounts::logged(compiled);
        return Err(format!(
            "the NPU's compiler took {took}, and its log does not name all the others"
        ));
    }
    let taken = Vec::from_iter((0..graph.nodes.len()).map(|at| !reasons.contains_key(&at)));
    let place = |at: usize| {
        if taken[at] {
            (RanOn::Npu, None)
        } else {
            (RanOn::Cpu, Some(LeftOff::Refused))
        }
    };
    let mut placed = nodes::describe(graph, &Flow::of(graph), &taken, place);
    placed.delegated_partitions = compiled.partitions.unwrap_or(placed.delegated_partitions);
    for (at, reason) in reasons {
        let position = position_of(reason.unwrap_or(NO_REASON), causes);
        let node = &mut placed.nodes[at];
        note_node(&mut causes[position], &node.op, node.module.clone());
        node.causes = vec![position as u32];
    }
    Ok(placed)
}

const NO_REASON: &str = "a refusal for which the compiler gives no reason";

fn position_of(reason: &str, causes: &mut Vec<Cause>) -> usize {
    let known = causes.iter().position(|cause| cause.reason == reason);
    known.unwrap_or_else(|| {
        causes.push(Cause {
            kind: CauseKind::Unknown.name().into(),
            reason: reason.to_owned(),
            must_fix: true,
            ..Cause::default()
        });
        causes.len() - 1
    })
}

/// The nodes that the log shows to be on the CPU, each with its reason. `missing` are sought.
fn left_on_cpu<'a>(
    graph: &Graph,
    scope: &Scope<'a>,
    missing: usize,
    total_in_file: usize,
) -> BTreeMap<usize, Option<&'a str>> {
    let npu = &scope.facts.npu;
    let subgraph = graph.index as u32;
    let mut refusals = Vec::from_iter(&npu.refusals);
    refusals.retain(|refusal| refusal.subgraph == Some(subgraph));
    let mut reasons = BTreeMap::new();
    let mut without_node = Vec::new();
    for refusal in refusals {
        let Some(named) = &refusal.node else {
            without_node.push(refusal.reason.as_str());
            continue;
        };
        let at = named.index as usize;
        if (graph.nodes.get(at)).is_some_and(|node| node.op == op_name(named)) {
            reasons.insert(at, Some(refusal.reason.as_str()));
        }
    }
    let named_by = |node: &Node| without_node.iter().copied().find(|it| mentions(it, node));

    // Our own lines number the nodes as the file does, which inlining a composite changes.
    let is_inlined = graph.nodes.len() != total_in_file;
    let listed = npu
        .left_on_cpu
        .iter()
        .filter(|(at, _)| *at == subgraph && !is_inlined);
    let mut unexplained = BTreeSet::from_iter(listed.map(|(_, node)| *node as usize));
    unexplained.retain(|at| *at < graph.nodes.len() && !reasons.contains_key(at));
    if reasons.len() + unexplained.len() < missing {
        // A reason that names only an op fits if every node of that op is needed for the count.
        let is_suspect =
            |at: &usize| !reasons.contains_key(at) && named_by(&graph.nodes[*at]).is_some();
        unexplained.extend((0..graph.nodes.len()).filter(is_suspect));
    }
    // The compiler goes through the nodes in order.
    let has_one_each = unexplained.len() == without_node.len();
    for (position, at) in unexplained.into_iter().enumerate() {
        let reason = if has_one_each {
            Some(without_node[position])
        } else {
            named_by(&graph.nodes[at])
        };
        reasons.insert(at, reason);
    }
    reasons
}

/// The compiler writes `FULLY_CONNECTED` as `FullyConnected`.
fn mentions(reason: &str, node: &Node) -> bool {
    let op = node.op.replace('_', "");
    let mut words = reason.split(|letter: char| !letter.is_ascii_alphanumeric());
    words.any(|word| word.eq_ignore_ascii_case(&op))
}
