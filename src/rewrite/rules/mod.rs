//! The rules. Each one changes only what the GPU delegate refuses or gets wrong.
//!
//! A rule looks at one node, adds the nodes that replace it, and returns the new results. These may
//! have any shape with the right elements. If it returns `None`, whatever it added is undone.

mod broadcast_to;
pub mod cancel_reshapes;
mod equal_ranks;
pub mod fixed_shapes;
mod float_ports;
mod fold_constants;
mod fp16_epsilons;
mod fp16_masks;
mod fp16_norms;
mod gather;
mod high_rank;
mod int64;
mod integer_ops;
mod low_rank;
mod matmul_batches;
mod missing_ops;
mod op_versions;
mod operand_order;
mod pads;
mod reshape_ops;
mod same_operands;
mod sparse_weights;
mod strided_slices;

use super::graph::{Graph, Id, Node};

/// In the order in which a node is offered to them.
pub static RULES: &[&Rule] = &[
    &fixed_shapes::RULE,
    &float_ports::RULE,
    &sparse_weights::RULE,
    &fold_constants::RULE,
    &reshape_ops::RULE,
    &int64::RULE,
    &broadcast_to::RULE,
    &gather::RULE,
    &strided_slices::RULE,
    &missing_ops::RULE,
    &integer_ops::RULE,
    &pads::RULE,
    &high_rank::RULE,
    &low_rank::RULE,
    &matmul_batches::RULE,
    &equal_ranks::RULE,
    &operand_order::RULE,
    &same_operands::RULE,
    &op_versions::RULE,
    &fp16_epsilons::RULE,
    &fp16_norms::RULE,
    &fp16_masks::RULE,
    &cancel_reshapes::RULE,
];

#[derive(Debug)]
pub struct Rule {
    pub name: &'static str,
    /// What it does, in one sentence.
    pub summary: &'static str,
    /// For a rule that holds only for some values or shapes.
    pub caveat: Option<&'static str>,
    pub when: When,
    /// It fixes something that the GPU accepts, but computes wrongly.
    pub cures_output: bool,
    pub(super) action: Action,
}

/// When a rule should be chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Always,
    /// Only if the output is wrong in fp16, since the rule costs time.
    Fp16Fails,
    OnRequest,
}

type Rewrite = fn(&mut Graph, &Node) -> Option<Vec<Id>>;

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Node(Rewrite),
    /// Runs only in a graph that another rule has changed.
    Tidy(Rewrite),
    /// Changes the graph's ports, and says what each changed port is.
    Graph(fn(&mut Graph) -> Vec<&'static str>),
    /// The loop itself fixes shapes, since it needs them before any rule sees a node.
    FixShapes,
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Rule {
    const fn new(name: &'static str, summary: &'static str, action: Action) -> Self {
        Self {
            name,
            summary,
            caveat: None,
            when: When::Always,
            cures_output: false,
            action,
        }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        RULES.iter().copied().find(|rule| rule.name == name)
    }

    #[cfg(test)]
    pub fn defaults() -> Vec<&'static Self> {
        RULES
            .iter()
            .copied()
            .filter(|rule| rule.when == When::Always)
            .collect()
    }

    /// It helps other rules, and changes no model by itself.
    pub fn only_supports(&self) -> bool {
        matches!(self.action, Action::Tidy(_) | Action::FixShapes)
    }

    pub(super) fn changes_ports(&self) -> bool {
        matches!(self.action, Action::Graph(_) | Action::FixShapes)
    }
}
