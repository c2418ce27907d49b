//! The reasons for which the GPU delegate refuses an op, by its own words, with their remedies.

use crate::parse::{NO_KERNEL, Refusal, contains_any};
use crate::record::CauseKind;

/// Refusals that mean the same.
#[derive(PartialEq)]
pub struct KnownReason {
    /// Any one of these in the delegate's reason selects this.
    words: &'static [&'static str],
    pub kind: CauseKind,
    /// `None` where the delegate's own words say it best.
    pub reason: Option<&'static str>,
    pub remedy: &'static str,
}

pub const HIGH_RANK: KnownReason = KnownReason {
    words: &[
        "must be less than 5",
        "rank > 4",
        "dims size: 5",
        "dims size: 6",
        "dims size: 7",
        "dims size: 8",
        "Expected 4D",
        "node has 5 dimensional",
        "node has 6 dimensional",
        "dimension <= 4",
        "supports 1D-4D",
    ],
    kind: CauseKind::TensorRank,
    reason: Some("tensors above rank 4"),
    remedy: "keep that block at rank 4 by merging two of its axes, and export again",
};

pub const INT64: KnownReason = KnownReason {
    words: &["INT64", "int64"],
    kind: CauseKind::DataType,
    reason: Some("INT64 tensors"),
    remedy: "use int32 for indices and positions, and export again",
};

const OTHER_TYPE: KnownReason = KnownReason {
    words: &[
        "Tensor type(",
        "nsupported data type",
        "nsupported dtype",
        "nsupported tensor type",
        "Not supported Cast case",
        "tensor type/shape isn't",
        "tensor type isn't",
        "must be float type",
    ],
    kind: CauseKind::DataType,
    reason: Some("tensors of an unsupported type"),
    remedy: "compute those ops in float32, and export again",
};

pub const UNSUPPORTED_OP: KnownReason = KnownReason {
    words: &[
        NO_KERNEL,
        "Not supported op",
        "Not supported custom op",
        "odml.",
    ],
    kind: CauseKind::UnsupportedOp,
    reason: Some("unsupported ops"),
    remedy: "replace them with supported ops, or move them to the start or end of the model",
};

pub const SPARSE_WEIGHTS: KnownReason = KnownReason {
    words: &["Dequantize for Densify"],
    kind: CauseKind::UnsupportedOp,
    reason: Some("sparse weights"),
    remedy: "export the model with dense weights",
};

const NEWER_OP: KnownReason = KnownReason {
    words: &["Max version supported"],
    kind: CauseKind::UnsupportedOp,
    reason: None,
    remedy: "use a newer runtime, or export with an older converter",
};

pub const SAME_INPUT_TWICE: KnownReason = KnownReason {
    words: &["identical inputs"],
    kind: CauseKind::Other,
    reason: Some("one tensor as both inputs"),
    remedy: "give the op a copy of the tensor as its second input, and export again",
};

const CONSTANT_INPUT: KnownReason = KnownReason {
    words: &["Expected 0 const input"],
    kind: CauseKind::Other,
    reason: None,
    remedy: "compute what depends only on constants before you export",
};

const CONSTANT_LAYOUT: KnownReason = KnownReason {
    words: &["parse inputs with const tensors"],
    kind: CauseKind::Other,
    reason: Some("constant inputs that the GPU cannot lay out"),
    remedy: "give each constant the shape of the op's other input, at rank 4 or less",
};

pub const CUT_OFF: KnownReason = KnownReason {
    words: &[],
    kind: CauseKind::Unknown,
    reason: Some("reason unknown: the line was cut off"),
    remedy: "audit the whole log to learn why",
};

/// The delegate lists `DEQUANTIZE` with no reason whenever it takes a part of an fp16 model.
pub const FP16_WEIGHTS: KnownReason = KnownReason {
    words: &[],
    kind: CauseKind::Other,
    reason: Some("fp16 weights that are unpacked on the CPU"),
    remedy: "no change is needed, since these move to the GPU once every other op does",
};

const BY_WORDS: [&KnownReason; 9] = [
    &HIGH_RANK,
    &INT64,
    &OTHER_TYPE,
    &UNSUPPORTED_OP,
    &SPARSE_WEIGHTS,
    &NEWER_OP,
    &SAME_INPUT_TWICE,
    &CONSTANT_INPUT,
    &CONSTANT_LAYOUT,
];

pub fn known(refusal: &Refusal) -> Option<&'static KnownReason> {
    let Refusal { op, reason, .. } = refusal;
    if op == "DENSIFY" {
        Some(&SPARSE_WEIGHTS)
    } else if reason.is_empty() && op == "DEQUANTIZE" && refusal.tensor.is_none() {
        Some(&FP16_WEIGHTS)
    } else if reason.is_empty() {
        Some(&CUT_OFF)
    } else if op.strip_prefix("CUSTOM ") == Some(reason) {
        // Of a custom op that it lacks, the classic delegate gives only the name again.
        Some(&UNSUPPORTED_OP)
    } else {
        (BY_WORDS.into_iter()).find(|known| contains_any(reason, known.words))
    }
}
