//! Qualcomm's Hexagon NPU, through LiteRT's compiler plugin.
//!
//! All of it was seen with LiteRT 2.3.0 and QAIRT 2.50 for the SM8850, on Qualcomm's emulator.

use super::description::{KnownRefusal, Partitions, Target};
use crate::model::DataType;
use crate::record::{Accelerator, CauseKind};
use crate::rewrite::{OpVersions, rules};

pub static QUALCOMM: Target = Target {
    name: "NPU",
    accelerator: Accelerator::Npu,
    highest_rank: 5,
    refused_types: &[DataType::Int(64)],
    op_versions: OpVersions(&[]),
    partitions: Partitions::All,
    refusals: &[
        &HIGH_RANK,
        &INT64,
        &OTHER_TYPES,
        &CUSTOM_OP,
        &MISSING_OP,
        &ONE_SCALE,
    ],
    wrong_kernels: &[],
    graph_errors: &[
        "No graph inputs present",
        "could not create op",
        "does not support per-channel",
        "the NPU's compiler crashed",
    ],
    rules: &[
        &rules::fixed_shapes::RULE,
        &rules::sparse_weights::RULE,
        &rules::fold_constants::RULE,
        &rules::reshape_ops::RULE,
        &rules::int64::RULE,
        &rules::broadcast_to::RULE,
        &rules::gather::RULE,
        &rules::missing_ops::RULE,
        &rules::high_rank::RULE,
        &rules::fp16_epsilons::RULE,
        &rules::fp16_norms::RULE,
        &rules::fp16_masks::RULE,
        &rules::cancel_reshapes::RULE,
    ],
};

static HIGH_RANK: KnownRefusal = KnownRefusal {
    words: &["a tensor of rank"],
    kind: CauseKind::TensorRank,
    reason: None,
    remedy: "merge neighbouring axes until the op has at most 4",
    predicts: Some(Target::exceeds_rank),
    cures: &[],
};

static INT64: KnownRefusal = KnownRefusal {
    words: &["INT64"],
    kind: CauseKind::DataType,
    reason: None,
    remedy: "compute in INT32",
    predicts: Some(Target::lacks_type),
    cures: &[],
};

static OTHER_TYPES: KnownRefusal = KnownRefusal {
    words: &["has no kernel from"],
    kind: CauseKind::DataType,
    reason: None,
    remedy: "give the op types that the NPU has a kernel for, or use another op",
    predicts: None,
    cures: &[],
};

static CUSTOM_OP: KnownRefusal = KnownRefusal {
    words: &["custom op"],
    kind: CauseKind::UnsupportedOp,
    reason: None,
    remedy: "express the custom op in built-in ops, or move it out of the model",
    predicts: Some(|_, _, node| node.is_custom() && !node.is_npu_blob()),
    cures: &[],
};

static MISSING_OP: KnownRefusal = KnownRefusal {
    words: &["does not have this op"],
    kind: CauseKind::UnsupportedOp,
    reason: None,
    remedy: "express it in other ops, or move it out of the model",
    predicts: None,
    cures: &[],
};

static ONE_SCALE: KnownRefusal = KnownRefusal {
    words: &["only supports per-channel"],
    kind: CauseKind::Other,
    reason: None,
    remedy: "quantise the weights with one scale for each output channel",
    predicts: None,
    cures: &[],
};
