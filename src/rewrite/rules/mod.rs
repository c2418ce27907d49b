//! The rules. Each one changes only what the GPU delegate refuses or gets wrong.
//!
//! A "live" tensor is one that is not a constant.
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

use std::collections::BTreeMap;

// What most rules need. Each one starts with `use super::*`.
use super::axes::{GPU_RANK, View, axis, padded, product, strides};
use super::emit::ResultType::{Like, Plain};
use super::graph::{BOOL, Data, EditableGraph, FLOAT32, INT32, INT64, Id, Node, require};
#[cfg(test)]
use super::testing::{graph, with_input};
use super::{ops, rank_4, slices};
use crate::model::summary::count;
use crate::model::{DataType, Quantization};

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

type Rewrite = fn(&mut EditableGraph, &Node) -> Option<Vec<Id>>;

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Node(Rewrite),
    /// Runs only in a graph that another rule has changed.
    Tidy(Rewrite),
    /// Changes the graph's ports, and adds each change to the graph's list.
    Ports(fn(&mut EditableGraph)),
    /// The loop itself fixes shapes, since it needs them before any rule sees a node.
    FixShapes,
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Rule {
    /// The usual settings. A rule adds its name and its summary.
    const fn new(action: Action) -> Self {
        Self {
            name: "",
            summary: "",
            caveat: None,
            when: When::Always,
            cures_output: false,
            action,
        }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        RULES.iter().copied().find(|rule| rule.name == name)
    }

    /// In the order of [`RULES`].
    pub fn matching(test: impl Fn(&Self) -> bool) -> Vec<&'static Self> {
        RULES.iter().copied().filter(|rule| test(rule)).collect()
    }

    /// How often it changed each op, going by a graph's list of changes.
    pub(super) fn counts(&self, changes: &[(&str, &str)]) -> BTreeMap<String, usize> {
        let own = changes.iter().filter(|(rule, _)| *rule == self.name);
        count(own.map(|(_, op)| (*op).to_owned()))
    }

    /// It helps other rules, and changes no model by itself.
    pub fn only_supports(&self) -> bool {
        matches!(self.action, Action::Tidy(_) | Action::FixShapes)
    }

    pub fn fixes_shapes(&self) -> bool {
        matches!(self.action, Action::FixShapes)
    }

    pub(super) fn changes_ports(&self) -> bool {
        matches!(self.action, Action::Ports(_) | Action::FixShapes)
    }
}
