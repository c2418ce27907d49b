//! Which nodes the GPU's refused lines are about.
//!
//! The delegate prints each distinct line once, reports only a node's first flaw, and never gives a
//! node's number. So the nodes are found in three steps:
//!
//! 1. A line whose reason the graph can show blames the nodes that show it (`matching.rs`).
//! 2. Any other line is *vague*. If a node of its op has a rank above 4 or an INT64 tensor, the line
//!    is taken for a symptom of that. The op's other nodes become a [`Doubt`], which `solve.rs`
//!    settles from the counts in the log.
//! 3. Each refused node also gets the rank and INT64 causes that it has, since they would be
//!    reported once its first flaw was fixed.
//!
//! For example, with these lines and this graph:
//!
//! ```text
//! FILL: Operation is not supported.          0 FILL
//! RESHAPE: Tensor "a" … dims size: 5.        1 RESHAPE, whose result "a" has rank 5
//! ADD: Unknown layout.                       2 ADD of "a"
//! PAD: Odd padding.                          3 PAD      4 PAD
//! ```
//!
//! Step 1 blames node 0 and node 1. Step 2 blames node 2 on its rank, with the ADD line as a
//! symptom, and leaves a doubt: node 3, node 4 or both have the PAD line's cause.
//!
//! So a new kind of refusal needs no code. It is a doubt until `matching.rs` can check its reason.

mod matching;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

pub use matching::listed_name;

use super::gpu::{computes_int64, has_high_rank, widens_weights};
use crate::audit::causes::key_of;
use crate::model::{DataType, Graph, Node, Tensor};
use crate::parse::Refusals;
use crate::record::{Cause, CauseKind};
use matching::NodeIndex;

/// For each node, the causes that keep it off the GPU, by their positions in the audit.
pub type Blockers = Vec<BTreeSet<usize>>;

#[derive(Default)]
pub struct Blame {
    pub certain: Blockers,
    pub doubts: Vec<Doubt>,
    /// The causes that have lines in this list.
    pub listed: BTreeSet<usize>,
    /// For a cause that is a symptom, the cause behind it.
    pub symptoms: HashMap<usize, usize>,
}

/// The vague lines of one op, and the op's nodes that nothing else accounts for.
pub struct Doubt {
    pub causes: BTreeSet<usize>,
    pub nodes: Vec<usize>,
    /// Another node of the op may have produced the lines, so all of `nodes` may be supported.
    pub is_explained: bool,
}

/// The causes of the list that the graph shows on any node, even where no line names the node.
#[derive(Default)]
struct VisibleCauses {
    high_rank: Option<usize>,
    int64: Option<usize>,
}

impl VisibleCauses {
    fn of_node(&self, graph: &Graph, node: &Node) -> BTreeSet<usize> {
        let mut causes = BTreeSet::new();
        if has_high_rank(graph, node) {
            causes.extend(self.high_rank);
        }
        if computes_int64(graph, node) {
            causes.extend(self.int64);
        }
        causes
    }
}

struct Blamer<'a> {
    graph: &'a Graph,
    index: NodeIndex<'a>,
    visible: VisibleCauses,
    blame: Blame,
}

pub fn blame(graph: &Graph, list: &Refusals, causes: &[Cause]) -> Blame {
    let mut blamer = Blamer {
        graph,
        index: NodeIndex::of(graph),
        visible: VisibleCauses::default(),
        blame: Blame {
            certain: vec![BTreeSet::new(); graph.nodes.len()],
            ..Blame::default()
        },
    };
    for (op, causes) in blamer.match_lines(list, causes) {
        blamer.weigh_vague_lines(op, causes);
    }
    // Logcat cuts long messages, and such a list lacks its last line.
    blamer.add_hidden_flaws(list.split.is_none());
    blamer.blame
}

impl Blamer<'_> {
    /// Step 1. Gives the causes of the vague lines, by their op.
    fn match_lines<'b>(
        &mut self,
        list: &'b Refusals,
        causes: &[Cause],
    ) -> BTreeMap<&'b str, BTreeSet<usize>> {
        let positions: HashMap<_, _> = causes.iter().map(Cause::key).zip(0..).collect();
        let mut vague = BTreeMap::<_, BTreeSet<_>>::new();
        let mut seen = HashSet::new();
        for line in &list.lines {
            let Some(&cause) = positions.get(&key_of(line)) else {
                continue;
            };
            self.blame.listed.insert(cause);
            let kind = causes[cause].kind();
            if kind == CauseKind::TensorRank {
                self.visible.high_rank = Some(cause);
            } else if line.reason.contains("type(INT64)") {
                self.visible.int64 = Some(cause);
            }
            // Hundreds of lines may differ only in a name that was cut short.
            if !seen.insert((&line.op, &line.reason, self.index.tensor_of(line))) {
                continue;
            }
            let nodes = self.index.matching(line, kind);
            if nodes.is_empty() {
                vague.entry(line.op.as_str()).or_default().insert(cause);
            }
            for node in nodes {
                self.blame.certain[node].insert(cause);
            }
        }
        vague
    }

    /// Step 2, for one op.
    fn weigh_vague_lines(&mut self, op: &str, causes: BTreeSet<usize>) {
        let graph = self.graph;
        let mut doubtful = Vec::new();
        let mut is_explained = false;
        for &at in self.index.with_op(op) {
            let node = &graph.nodes[at];
            let blockers = &mut self.blame.certain[at];
            if !blockers.is_empty() {
                continue;
            }
            if looks_flawed(graph, node) {
                is_explained = true;
                *blockers = self.visible.of_node(graph, node);
                match blockers.first() {
                    Some(&flaw) => {
                        let symptoms = causes.iter().map(|cause| (*cause, flaw));
                        self.blame.symptoms.extend(symptoms);
                    }
                    // No line states the node's flaw, so the vague lines are its only cause.
                    None => blockers.clone_from(&causes),
                }
            } else if widens_weights(graph, node) {
                // The delegate lists these nodes whenever it takes only a part of an fp16 model.
                is_explained = true;
            } else {
                doubtful.push(at);
            }
        }
        self.blame.doubts.push(Doubt {
            causes,
            nodes: doubtful,
            is_explained,
        });
    }

    /// Step 3. If the list was cut, a node may be refused although none of its lines is left.
    fn add_hidden_flaws(&mut self, is_list_cut: bool) {
        for (node, blockers) in self.graph.nodes.iter().zip(&mut self.blame.certain) {
            if is_list_cut || !blockers.is_empty() {
                blockers.extend(self.visible.of_node(self.graph, node));
            }
        }
    }
}

fn looks_flawed(graph: &Graph, node: &Node) -> bool {
    let is_int64 = |tensor: &Tensor| tensor.data_type == DataType::Int(64);
    has_high_rank(graph, node) || graph.tensors_of(node).any(is_int64)
}
