//! The nodes that one refused line is surely about.

use std::collections::HashMap;

use crate::audit::known_refusals::{SAME_INPUT_TWICE, SPARSE_WEIGHTS, known};
use crate::audit::placement::gpu::{has_high_rank, unpacks_sparse_weights};
use crate::model::{Graph, Node};
use crate::parse::Refusal;
use crate::record::CauseKind;

/// The op as the delegate's list spells it.
pub fn listed_name(node: &Node) -> String {
    if node.is_custom() {
        format!("CUSTOM {}", node.name())
    } else {
        node.op.to_string()
    }
}

/// A graph's nodes by their op, and by the names of their tensors.
pub struct NodeIndex<'a> {
    graph: &'a Graph,
    by_op: HashMap<String, Vec<usize>>,
    by_tensor: HashMap<&'a str, Vec<usize>>,
}

impl<'a> NodeIndex<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        let mut index = Self {
            graph,
            by_op: HashMap::new(),
            by_tensor: HashMap::new(),
        };
        for (at, node) in graph.nodes.iter().enumerate() {
            index.by_op.entry(listed_name(node)).or_default().push(at);
            for tensor in graph.tensors_of(node) {
                let name = tensor.name.trim();
                index.by_tensor.entry(name).or_default().push(at);
            }
        }
        index
    }

    pub fn with_op(&self, op: &str) -> &[usize] {
        self.by_op.get(op).map_or(&[], Vec::as_slice)
    }

    /// The tensor that the line names, unless its name was cut short.
    pub fn tensor_of<'b>(&self, line: &'b Refusal) -> Option<&'b str> {
        let name = line.tensor.as_deref()?;
        self.by_tensor.contains_key(name).then_some(name)
    }

    /// The nodes that have the line's op, its tensor if it names one, and the flaw that it states.
    pub fn matching(&self, line: &Refusal, kind: CauseKind) -> Vec<usize> {
        let candidates = match self.tensor_of(line) {
            Some(name) => &self.by_tensor[name],
            None => self.with_op(&line.op),
        };
        let matches = |at: &usize| {
            let node = &self.graph.nodes[*at];
            listed_name(node) == line.op && shows_flaw(self.graph, node, line, kind)
        };
        candidates.iter().copied().filter(matches).collect()
    }
}

/// Whether the graph shows that the node has the flaw that the line states. For a reason that is
/// not checked here it is false, and the line's nodes are then found from the counts.
fn shows_flaw(graph: &Graph, node: &Node, line: &Refusal, kind: CauseKind) -> bool {
    let reason = &line.reason;
    if kind == CauseKind::TensorRank {
        return has_high_rank(graph, node);
    }
    if let Some(refused_type) = type_named(reason) {
        // The delegate checks the types of computed tensors only.
        let mut computed = graph.tensors_of(node).filter(|it| !it.is_constant());
        return computed.any(|tensor| tensor.data_type.to_string() == refused_type);
    }
    if let (true, Some(name)) = (node.is_composite(), &node.detail) {
        return reason.contains(name);
    }
    if reason.contains("version") {
        return reason.contains(&format!("Requested version {}.", node.version));
    }
    let known = known(line);
    if known == Some(&SAME_INPUT_TWICE) {
        return node.inputs.windows(2).any(|pair| pair[0] == pair[1]);
    }
    if known == Some(&SPARSE_WEIGHTS) {
        return unpacks_sparse_weights(graph, node);
    }
    // If the delegate lacks the op, it refuses every node of it.
    kind == CauseKind::UnsupportedOp
}

/// `INT64` in `Tensor type(INT64) is not supported.`
fn type_named(reason: &str) -> Option<&str> {
    let (name, _) = reason.strip_prefix("Tensor type(")?.split_once(')')?;
    Some(name)
}
