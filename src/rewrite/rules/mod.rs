//! The rules. Each one changes only what an accelerator refuses or gets wrong.
//!
//! A "live" tensor is one that is not a constant.
//!
//! A rule looks at one node, adds the nodes that replace it, and returns the new results. These may
//! have any shape with the right elements. If it returns `None`, whatever it added is undone.
//! A rule that holds only for some values tells `graph.assume_unless` whether they are proved.

pub mod blocks;
pub mod broadcast_to;
pub mod cancel_reshapes;
pub mod composites;
pub mod contractions;
pub mod conv_3d;
pub mod convolutions;
pub mod dynamic_slices;
pub mod embeddings;
pub mod equal_ranks;
pub mod faster;
pub mod fixed_shapes;
pub mod float_ports;
pub mod fold_constants;
pub mod fp16_epsilons;
pub mod fp16_masks;
pub mod fp16_norms;
pub mod fp16_sums;
pub mod fully_connected;
pub mod fused_rope;
pub mod gather;
pub mod grouped_heads;
pub mod high_rank;
pub mod int64;
pub mod integer_ops;
pub mod low_rank;
pub mod matmul_batches;
pub mod matmul_scales;
pub mod missing_ops;
pub mod npu;
pub mod odd_channels;
pub mod op_versions;
pub mod operand_order;
pub mod pads;
pub mod powers;
pub mod reshape_ops;
pub mod reused_outputs;
pub mod same_operands;
pub mod scatter;
pub mod sparse_weights;
pub mod strided_slices;
pub mod weight_only;
pub mod zero_scales;

use std::sync::LazyLock;

// What most rules need. Each one starts with `use super::*`.
use super::axes::{GPU_RANK, View, axis, padded, product, sizes, strides};
use super::emit::ResultType::{Like, Plain};
use super::graph::{BOOL, Data, EditableGraph, FLOAT32, INT32, INT64, Id, Node, require};
use super::ranges::Range;
use super::rule::{Action, Holds, Rule, When};
use super::slices::Cut;
#[cfg(test)]
use super::testing::{graph, with_input};
use super::{chat_template, ops, rank_4, slices};
use crate::model::{DataType, Quantization};

/// Every rule, in the order in which a node is offered to them.
pub static RULES: LazyLock<Vec<&Rule>> = LazyLock::new(|| {
    let tidying: &[&Rule] = &[&cancel_reshapes::RULE];
    [
        chat_template::RULES,
        npu::RULES,
        COMMON,
        faster::RULES,
        tidying,
    ]
    .concat()
});

static COMMON: &[&Rule] = &[
    &fixed_shapes::RULE,
    &float_ports::RULE,
    &zero_scales::RULE,
    &grouped_heads::RULE,
    &matmul_scales::RULE,
    &composites::RULE,
    &fused_rope::RULE,
    &scatter::RULE,
    &contractions::RULE,
    &sparse_weights::RULE,
    &fold_constants::RULE,
    &reshape_ops::RULE,
    &int64::RULE,
    &broadcast_to::RULE,
    &embeddings::RULE,
    &gather::RULE,
    &strided_slices::RULE,
    &dynamic_slices::RULE,
    &conv_3d::RULE,
    &weight_only::RULE,
    &fully_connected::RULE,
    &convolutions::RULE,
    &blocks::RULE,
    &powers::RULE,
    &integer_ops::RULE,
    &missing_ops::RULE,
    &pads::RULE,
    &odd_channels::RULE,
    &high_rank::RULE,
    &low_rank::RULE,
    &matmul_batches::RULE,
    &equal_ranks::RULE,
    &operand_order::RULE,
    &same_operands::RULE,
    &op_versions::RULE,
    &reused_outputs::RULE,
    &fp16_epsilons::RULE,
    &fp16_norms::RULE,
    &fp16_sums::RULE,
    &fp16_masks::RULE,
];

impl Rule {
    pub fn named(name: &str) -> Option<&'static Self> {
        RULES.iter().copied().find(|rule| rule.name == name)
    }

    /// In the order of [`RULES`].
    pub fn matching(test: impl Fn(&Self) -> bool) -> Vec<&'static Self> {
        RULES.iter().copied().filter(|rule| test(rule)).collect()
    }
}
