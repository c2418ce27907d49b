//! Which nodes the GPU's refused lines are about.
//!
//! The list holds each distinct line once, and many lines name no tensor.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::gpu::{computes_int64, has_high_rank, unpacks_sparse_weights, widens_weights};
use crate::audit::causes::key_of;
use crate::audit::known_refusals::{SAME_INPUT_TWICE, SPARSE_WEIGHTS, known};
use crate::model::{DataType, Graph, Node, Tensor};
use crate::parse::{Refusal, Refusals};
use crate::record::{Cause, CauseKind};

/// For each node, the causes that keep it off the GPU, by their positions in the audit.
pub type Blockers = Vec<BTreeSet<usize>>;

pub struct Blame {
    pub certain: Blockers,
    pub doubts: Vec<Doubt>,
    /// The causes that have lines in this list.
    pub listed: BTreeSet<usize>,
    /// Causes whose nodes have the flaw of another cause, and that other.
    pub symptoms: HashMap<usize, usize>,
}

/// Lines that name an op but no tensor, and the op's nodes that nothing else accounts for.
pub struct Doubt {
    pub causes: BTreeSet<usize>,
    pub nodes: Vec<usize>,
    /// Some node with an evident flaw may have produced the lines, so that these are all sound.
    pub is_explained: bool,
}

/// The op as the delegate's list spells it.
pub fn listed_name(node: &Node) -> String {
    if node.is_custom() {
        format!("CUSTOM {}", node.name())
    } else {
        node.op.to_string()
    }
}

pub fn blame(graph: &Graph, list: &Refusals, causes: &[Cause]) -> Blame {
    let positions: HashMap<_, _> = causes.iter().map(Cause::key).zip(0..).collect();
    let index = Index::of(graph);
    let mut certain = vec![BTreeSet::new(); graph.nodes.len()];
    let mut vague: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
    let mut rank_cause = None;
    let mut int64_cause = None;
    let mut seen = HashSet::new();
    let mut listed = BTreeSet::new();
    for line in &list.lines {
        let Some(&cause) = positions.get(&key_of(line)) else {
            continue;
        };
        listed.insert(cause);
        let kind = causes[cause].kind();
        if kind == CauseKind::TensorRank {
            rank_cause = Some(cause);
        } else if line.reason.contains("type(INT64)") {
            int64_cause = Some(cause);
        }
        let tensor = line.tensor.as_deref().filter(|name| index.has(name));
        if !seen.insert((&line.op, &line.reason, tensor)) {
            continue;
        }
        let nodes = index.nodes_of(line, kind, tensor);
        if nodes.is_empty() {
            vague.entry(&line.op).or_default().insert(cause);
        }
        for node in nodes {
            certain[node].insert(cause);
        }
    }

    // The delegate reports a node's first flaw only, at times in words that hide what it is.
    let flaws = |node: &Node| {
        let rank = rank_cause.filter(|_| has_high_rank(graph, node));
        let int64 = int64_cause.filter(|_| computes_int64(graph, node));
        rank.into_iter().chain(int64)
    };
    let mut doubts = Vec::new();
    let mut symptoms = HashMap::new();
    for (op, causes) in vague {
        let mut nodes = index.by_op.get(op).cloned().unwrap_or_default();
        let mut is_explained = false;
        nodes.retain(|&at| {
            let node = &graph.nodes[at];
            if !certain[at].is_empty() {
                return false;
            }
            if looks_flawed(graph, node) {
                certain[at].extend(flaws(node));
                match certain[at].first() {
                    Some(&flaw) => symptoms.extend(causes.iter().map(|cause| (*cause, flaw))),
                    None => certain[at].clone_from(&causes),
                }
            } else if !widens_weights(graph, node) {
                return true;
            }
            is_explained = true;
            false
        });
        doubts.push(Doubt {
            causes,
            nodes,
            is_explained,
        });
    }
    // A list without its last line was cut off, as logcat does to long messages.
    let is_whole = list.split.is_some();
    for (node, blockers) in graph.nodes.iter().zip(&mut certain) {
        if !blockers.is_empty() || !is_whole {
            blockers.extend(flaws(node));
        }
    }
    Blame {
        certain,
        doubts,
        listed,
        symptoms,
    }
}

fn repeats_input(node: &Node) -> bool {
    node.inputs.windows(2).any(|pair| pair[0] == pair[1])
}

fn looks_flawed(graph: &Graph, node: &Node) -> bool {
    let is_int64 = |tensor: &Tensor| tensor.data_type == DataType::Int(64);
    has_high_rank(graph, node) || graph.tensors_of(node).any(is_int64)
}

/// A graph's nodes by their op, and by the names of their tensors.
struct Index<'a> {
    graph: &'a Graph,
    by_op: HashMap<String, Vec<usize>>,
    by_tensor: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Index<'a> {
    fn of(graph: &'a Graph) -> Self {
        let (mut by_op, mut by_tensor) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (at, node) in graph.nodes.iter().enumerate() {
            by_op.entry(listed_name(node)).or_default().push(at);
            for tensor in graph.tensors_of(node) {
                by_tensor.entry(tensor.name.trim()).or_default().push(at);
            }
        }
        Self {
            graph,
            by_op,
            by_tensor,
        }
    }

    fn has(&self, tensor: &str) -> bool {
        self.by_tensor.contains_key(tensor)
    }

    /// The nodes that a line is surely about. `tensor` is the one that it names, if it is whole.
    fn nodes_of(&self, line: &Refusal, kind: CauseKind, tensor: Option<&str>) -> Vec<usize> {
        let refused_type = (line.reason.strip_prefix("Tensor type("))
            .and_then(|rest| rest.split_once(')'))
            .map(|(name, _)| name);
        let has_refused_type = |tensor: &Tensor| {
            !tensor.is_constant() && Some(tensor.data_type.to_string().as_str()) == refused_type
        };
        let known = known(line);
        let is_meant = |node: &Node| match (kind, &node.detail) {
            _ if listed_name(node) != line.op => false,
            (CauseKind::TensorRank, _) => has_high_rank(self.graph, node),
            _ if refused_type.is_some() => self.graph.tensors_of(node).any(has_refused_type),
            (_, Some(name)) if node.is_composite() => line.reason.contains(name.as_str()),
            _ if line.reason.contains("version") => line
                .reason
                .contains(&format!("Requested version {}.", node.version)),
            _ if known == Some(&SAME_INPUT_TWICE) => repeats_input(node),
            _ if known == Some(&SPARSE_WEIGHTS) => unpacks_sparse_weights(self.graph, node),
            _ => kind == CauseKind::UnsupportedOp,
        };
        let candidates = match tensor {
            Some(name) => self.by_tensor.get(name),
            None => self.by_op.get(&line.op),
        };
        let candidates = candidates.into_iter().flatten().copied();
        candidates
            .filter(|&at| is_meant(&self.graph.nodes[at]))
            .collect()
    }
}
