//! Intel's NPU, through LiteRT's plugin for OpenVINO.
//!
//! It has been tried only on OpenVINO's CPU device, which took nearly every op. So no refusal or
//! wrong kernel is known, and only the rules that simplify a graph are listed.

use super::description::{Partitions, Target};
use crate::record::Accelerator;
use crate::rewrite::{OpVersions, rules};

pub static INTEL: Target = Target {
    name: "NPU",
    accelerator: Accelerator::Npu,
    highest_rank: crate::model::Tensor::HIGHEST_RANK,
    refused_types: &[],
    op_versions: OpVersions(&[]),
    partitions: Partitions::All,
    refusals: &[],
    wrong_kernels: &[],
    graph_errors: &[],
    rules: &[
        &rules::fixed_shapes::RULE,
        &rules::sparse_weights::RULE,
        &rules::fold_constants::RULE,
        &rules::composites::RULE,
        &rules::scatter::RULE,
        &rules::missing_ops::RULE,
        &rules::fp16_epsilons::RULE,
        &rules::fp16_norms::RULE,
        &rules::fp16_masks::RULE,
        &rules::fp16_sums::RULE,
        &rules::cancel_reshapes::RULE,
    ],
};
