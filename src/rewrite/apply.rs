//! The loop that offers each node to the rules.

use foldhash::{HashMap, HashSet};

use super::change::RuleUse;
use super::graph::{Data, EditableGraph, INT64, Id, Node, require};
use super::rule::{Action, Rule, When};
use super::rules::fixed_shapes;
use super::{ops, ranges, shapes};

/// What a rule puts in a node's place is offered to the rules in turn, but only so many times.
const MOST_GENERATIONS: usize = 12;

/// What the rules did to one graph.
#[derive(Default)]
pub struct Applied {
    pub uses: Vec<RuleUse>,
    /// What they would also have done, had the graph proved the values.
    pub withheld: Vec<RuleUse>,
}

impl Applied {
    /// The uses of the rules that do more than support others.
    pub fn fixes(&self) -> impl Iterator<Item = &RuleUse> {
        self.uses.iter().filter(|used| !used.rule.only_supports())
    }

    pub fn has_fixed(&self) -> bool {
        self.fixes().next().is_some()
    }
}

/// The graph is tidied only if a rule fixed something. The rules in `assumed` need no proof.
pub fn apply(graph: &mut EditableGraph, rules: &[&'static Rule], assumed: &[&Rule]) -> Applied {
    let mut first_uses = Vec::new();
    for rule in rules {
        if let Action::Ports(rewrite) = rule.action {
            first_uses.extend(
                rewrite(graph)
                    .into_iter()
                    .map(|port| RuleUse::on(port, rule)),
            );
        }
    }
    let mut cures = rules.to_vec();
    cures.retain(|rule| rule.when != When::Faster && !matches!(rule.action, Action::Early(..)));
    let is_early = |rule: &&Rule| match rule.action {
        Action::Early(op, _) => graph.nodes.iter().any(|node| node.op == op),
        _ => false,
    };
    let mut early = Vec::from_iter(rules.iter().copied().filter(is_early));
    if !early.is_empty() {
        early.extend(rules.iter().filter(|rule| rule.fixes_shapes()));
        first_uses.extend(sweep(graph, &early, assumed).uses);
    }
    let mut without_tidying = cures.clone();
    without_tidying.retain(|rule| !matches!(rule.action, Action::Tidy(_)));
    let mut applied = sweep(graph, &without_tidying, assumed);
    applied.uses.extend(first_uses);
    // The rules for speed look at the cured graph. What they write is cured in the last sweep.
    let mut for_speed = rules.to_vec();
    for_speed.retain(|rule| rule.when == When::Faster);
    if !for_speed.is_empty() {
        applied.uses.extend(sweep(graph, &for_speed, assumed).uses);
    }
    if applied.has_fixed() {
        let again = sweep(graph, &cures, assumed);
        applied.uses.extend(again.uses);
        applied.withheld = again.withheld;
    }
    applied
}

/// Goes once through the graph in the order of execution, then drops the nodes that nothing needs.
pub fn sweep(graph: &mut EditableGraph, rules: &[&'static Rule], assumed: &[&Rule]) -> Applied {
    let nodes = std::mem::take(&mut graph.nodes);
    graph.producers.clear();
    note_readers(graph, &nodes);
    let mut sweep = Sweep {
        ports: graph.outputs.iter().copied().collect(),
        defined: graph.inputs.iter().copied().collect(),
        replaced: HashMap::default(),
        assumed,
        applied: Applied::default(),
    };
    let mut pending: Vec<_> = nodes.into_iter().rev().map(|node| (node, 0)).collect();
    let fixes_shapes = rules.contains(&&fixed_shapes::RULE);
    while let Some((mut node, generation)) = pending.pop() {
        for input in &mut node.inputs {
            *input = sweep.current(*input);
        }
        let has_own_results = sweep.has_own_results(graph, &node);
        let shapes = if has_own_results {
            shapes::infer(graph, &node)
        } else {
            None
        };
        if fixes_shapes
            && let Some(shapes) = &shapes
            && fixed_shapes::fix_results(graph, &node, shapes)
        {
            sweep
                .applied
                .uses
                .push(RuleUse::on("inner shapes", &fixed_shapes::RULE));
        }
        node.is_understood = check_results(graph, &node, shapes) && is_plain(graph, &node);
        let is_sound = node.is_understood || (has_own_results && is_movable(graph, &node));
        let is_open = is_sound && !node.is_final && generation < MOST_GENERATIONS;
        let offered = if is_open { rules } else { &[] };
        match offered
            .iter()
            .find_map(|rule| sweep.offer(graph, rule, &node))
        {
            Some(new) => pending.extend(new.into_iter().rev().map(|node| (node, generation + 1))),
            None => {
                sweep.defined.extend(node.tensors());
                graph.push(node);
            }
        }
    }
    drop_unused(graph);
    sweep.applied
}

fn note_readers(graph: &mut EditableGraph, nodes: &[Node]) {
    graph.readers.clear();
    graph.port_readers = graph.outputs.iter().map(|id| (*id, Vec::new())).collect();
    for node in nodes {
        for input in &node.inputs {
            graph.readers.entry(*input).or_default().push(node.op);
            if let Some(readers) = graph.port_readers.get_mut(input) {
                readers.push(node.clone());
            }
        }
    }
    if graph.tensors.iter().any(|tensor| tensor.data_type == INT64) {
        graph.read_in_32_bits = ranges::read_in_32_bits(graph, nodes);
    }
}

struct Sweep<'a> {
    assumed: &'a [&'a Rule],
    applied: Applied,
    ports: HashSet<Id>,
    /// The tensors that have been given, computed or read so far.
    defined: HashSet<Id>,
    /// Results whose readers now read another tensor.
    replaced: HashMap<Id, Id>,
}

impl Sweep<'_> {
    fn current(&self, mut id: Id) -> Id {
        while let Some(other) = self.replaced.get(&id) {
            id = *other;
        }
        id
    }

    /// False for a node that overwrites a tensor, which would make the order of nodes matter.
    fn has_own_results(&self, graph: &EditableGraph, node: &Node) -> bool {
        let mut seen: HashSet<_> = node.inputs.iter().collect();
        node.outputs.iter().all(|id| {
            let is_taken = self.defined.contains(id) || self.replaced.contains_key(id);
            let is_computed = matches!(graph.tensors[*id].data, Data::Runtime);
            seen.insert(id) && !is_taken && is_computed && *id != graph.omitted
        })
    }

    /// The nodes that take the place of `node`, if the rule applies to it.
    fn offer(
        &mut self,
        graph: &mut EditableGraph,
        rule: &'static Rule,
        node: &Node,
    ) -> Option<Vec<Node>> {
        let rewrite = match (rule.action, node.is_understood) {
            (Action::Node(rewrite) | Action::Tidy(rewrite), true) => rewrite,
            (Action::Early(op, rewrite), true) if op == node.op => rewrite,
            (Action::Opaque(rewrite), false) => rewrite,
            _ => return None,
        };
        let first_tensor = graph.tensors.len();
        let first_node = graph.nodes.len();
        graph.is_assuming = false;
        let mut connected = rewrite(graph, node).and_then(|results| {
            let pairs = results.into_iter().zip(&node.outputs);
            let connect = |(new, old): (Id, &Id)| self.connect(graph, new, *old, first_node);
            pairs.map(connect).collect::<Option<Vec<_>>>()
        });
        let mut new = graph.nodes.split_off(first_node);
        let used = RuleUse {
            rule,
            subject: node.op,
            node: Some(node.origin),
            is_proved: !graph.is_assuming,
        };
        if connected.is_some() && !used.is_proved && !self.assumed.contains(&rule) {
            self.applied.withheld.push(used);
            connected = None;
        }
        let Some(connected) = connected else {
            graph.tensors.truncate(first_tensor);
            return None;
        };
        self.applied.uses.push(used);
        let pairs = node.outputs.iter().copied().zip(connected);
        self.replaced.extend(pairs.filter(|(old, new)| old != new));
        let named_after = graph.tensors[node.output()].named_after;
        for tensor in &mut graph.tensors[first_tensor..] {
            tensor.named_after = named_after;
        }
        for new in &mut new {
            new.origin = node.origin;
        }
        Some(new)
    }

    /// Makes a rule's `result` stand for `output`, and returns the tensor that is read from now on.
    fn connect(
        &self,
        graph: &mut EditableGraph,
        result: Id,
        output: Id,
        first_node: usize,
    ) -> Option<Id> {
        if result == output {
            return Some(output);
        }
        let mut result = graph.reshape(result, &graph.shape(output))?;
        require(graph.is_same_kind(result, output))?;
        let last = graph.nodes[first_node..].last();
        if last.is_none_or(|last| last.outputs != [result]) {
            if !self.ports.contains(&output) {
                return Some(result);
            }
            // Only a node can fill an output port, and the GPU takes no node without a live input.
            require(!graph.is_constant(result))?;
            result = graph.copy(result)?;
        }
        graph.producers.remove(&result);
        graph.nodes.last_mut()?.outputs = vec![output];
        Some(output)
    }
}

/// Whether the results have the inferred shapes. A result that may not is marked as not static.
fn check_results(graph: &mut EditableGraph, node: &Node, shapes: Option<Vec<Vec<usize>>>) -> bool {
    for (at, output) in node.outputs.iter().enumerate() {
        let tensor = &mut graph.tensors[*output];
        tensor.is_static &= match &shapes {
            Some(shapes) => shapes[at] == tensor.shape,
            // Converters also write an unknown shape as an empty one.
            None => !tensor.shape.is_empty(),
        };
    }
    shapes.is_some() && node.outputs.iter().all(|id| graph.tensors[*id].is_static)
}

/// Whether a node that is not understood could still be replaced.
fn is_movable(graph: &EditableGraph, node: &Node) -> bool {
    let is_movable = |id: Id| {
        let tensor = &graph.tensors[id];
        tensor.is_static && !matches!(tensor.data, Data::Untouchable)
    };
    !node.outputs.is_empty() && node.tensors().all(is_movable)
}

/// Whether a rule could move the node's values around without changing what they mean.
fn is_plain(graph: &EditableGraph, node: &Node) -> bool {
    let has_lists = matches!(node.op, "RESHAPE" | "FILL") || ops::is_reduction(node.op);
    let is_plain = |id: Id, is_input: bool| {
        let tensor = &graph.tensors[id];
        if matches!(tensor.data, Data::Untouchable) {
            return false;
        }
        if is_weights(graph, node, id) {
            return id == graph.omitted || !tensor.shape.contains(&0);
        }
        if matches!(tensor.data, Data::Sparse(..) | Data::External) {
            return false;
        }
        if tensor.shape.contains(&0) {
            return has_lists && is_input && tensor.shape == [0];
        }
        tensor.data_type.bits().is_some() && !tensor.has_several_scales()
    };
    node.inputs.iter().all(|id| is_plain(*id, true))
        && node.outputs.iter().all(|id| is_plain(*id, false))
        && (node.op == "FILL" || graph.elements(node.inputs[0]) > 0)
}

/// Weights may be stored in any way, so the rules for their ops check how.
fn is_weights(graph: &EditableGraph, node: &Node, id: Id) -> bool {
    let is_later_input = id != node.inputs[0] && node.inputs.contains(&id);
    match node.op {
        "DENSIFY" => true,
        "BATCH_MATMUL" => is_later_input || graph.is_packed(id),
        "DEQUANTIZE" | "EMBEDDING_LOOKUP" => graph.is_packed(id),
        op => (ops::is_layer(op) || op == "CONV_3D") && is_later_input,
    }
}

fn drop_unused(graph: &mut EditableGraph) {
    let mut needed: HashSet<_> = graph.outputs.iter().copied().collect();
    graph.nodes.reverse();
    graph.nodes.retain(|node| {
        let stays = !node.is_understood || node.outputs.iter().any(|id| needed.contains(id));
        if stays {
            needed.extend(&node.inputs);
        }
        stays
    });
    graph.nodes.reverse();
    graph.producers.clear();
}
