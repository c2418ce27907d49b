//! The reasons for which the GPU delegate refuses a node, with their remedies.

use super::ops;
use crate::model::{DataType, Graph, Node, Tensor};
use crate::record::CauseKind;
use crate::rewrite::rules;
use crate::target::description::{Cure, KnownRefusal, Target};

pub static HIGH_RANK: KnownRefusal = KnownRefusal {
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
    predicts: Some(Target::exceeds_rank),
    cures: &[Cure {
        rule: &rules::high_rank::RULE,
        words: &[
            "RESHAPE:",
            "TRANSPOSE:",
            "ADD:",
            "SUB:",
            "MUL:",
            "DIV:",
            "CONCATENATION:",
            "SUM:",
        ],
    }],
};

pub static INT64: KnownRefusal = KnownRefusal {
    words: &["INT64", "int64"],
    kind: CauseKind::DataType,
    reason: Some("INT64 tensors"),
    remedy: "use int32 for indices and positions, and export again",
    predicts: Some(Target::lacks_type),
    cures: &[Cure {
        rule: &rules::int64::RULE,
        words: &["type(INT64)"],
    }],
};

pub static OTHER_TYPE: KnownRefusal = KnownRefusal {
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
    predicts: Some(|_, graph, node| lacks_integer_kernel(graph, node)),
    cures: &[],
};

pub static UNSUPPORTED_OP: KnownRefusal = KnownRefusal {
    words: &[
        "Operation is not supported",
        "Not supported op",
        "Not supported custom op",
        "odml.",
    ],
    kind: CauseKind::UnsupportedOp,
    reason: Some("unsupported ops"),
    remedy: "replace them with supported ops, or move them to the start or end of the model",
    predicts: Some(|_, _, node| !ops::has_kernel(node)),
    cures: &[
        Cure {
            rule: &rules::broadcast_to::RULE,
            words: &["BROADCAST_TO:"],
        },
        Cure {
            rule: &rules::reshape_ops::RULE,
            words: &["EXPAND_DIMS:", "SQUEEZE:"],
        },
    ],
};

pub static SPARSE_WEIGHTS: KnownRefusal = KnownRefusal {
    words: &["Dequantize for Densify"],
    kind: CauseKind::UnsupportedOp,
    reason: Some("sparse weights"),
    remedy: "export the model with dense weights",
    predicts: Some(|_, graph, node| unpacks_sparse_weights(graph, node)),
    cures: &[Cure {
        rule: &rules::sparse_weights::RULE,
        words: &["DENSIFY:"],
    }],
};

pub static NEWER_OP: KnownRefusal = KnownRefusal {
    words: &["Max version supported"],
    kind: CauseKind::UnsupportedOp,
    reason: None,
    remedy: "use a newer runtime, or export with an older converter",
    predicts: None,
    cures: &[],
};

pub static SAME_INPUT_TWICE: KnownRefusal = KnownRefusal {
    words: &["identical inputs"],
    kind: CauseKind::Other,
    reason: Some("one tensor as both inputs"),
    remedy: "give the op a copy of the tensor as its second input, and export again",
    predicts: Some(|_, _, node| divides_by_itself(node)),
    cures: &[Cure {
        rule: &rules::same_operands::RULE,
        words: &["identical inputs"],
    }],
};

pub static CONSTANT_INPUT: KnownRefusal = KnownRefusal {
    words: &["Expected 0 const input"],
    kind: CauseKind::Other,
    reason: None,
    remedy: "compute what depends only on constants before you export",
    predicts: None,
    cures: &[],
};

pub static CONSTANT_LAYOUT: KnownRefusal = KnownRefusal {
    words: &["parse inputs with const tensors"],
    kind: CauseKind::Other,
    reason: Some("constant inputs that the GPU cannot lay out"),
    remedy: "give each constant the shape of the op's other input, at rank 4 or less",
    predicts: None,
    cures: &[],
};

pub static OPERAND_FORM: KnownRefusal = KnownRefusal {
    words: &[],
    kind: CauseKind::Other,
    reason: Some("operands in a form that the op's kernel does not take"),
    remedy: "use flat indices, constant slice positions, and padding at rank 4, and export again",
    predicts: Some(|_, graph, node| has_refused_form(graph, node)),
    cures: &[],
};

pub static ONLY_CONSTANTS: KnownRefusal = KnownRefusal {
    words: &[],
    kind: CauseKind::Other,
    reason: Some("ops whose inputs are all constants"),
    remedy: CONSTANT_INPUT.remedy,
    predicts: Some(|_, graph, node| has_only_constants(graph, node)),
    cures: &[],
};

pub static CUT_OFF: KnownRefusal = KnownRefusal {
    words: &[],
    kind: CauseKind::Unknown,
    reason: Some("reason unknown: the line was cut off"),
    remedy: "audit the whole log to learn why",
    predicts: None,
    cures: &[],
};

/// The delegate lists `DEQUANTIZE` with no reason whenever it takes a part of an fp16 model.
pub static FP16_WEIGHTS: KnownRefusal = KnownRefusal {
    words: &[],
    kind: CauseKind::Other,
    reason: Some("fp16 weights that are unpacked on the CPU"),
    remedy: "no change is needed, since these move to the GPU once every other op does",
    predicts: None,
    cures: &[],
};

/// `DENSIFY`, or the `DEQUANTIZE` of the fp16 weights that it has made.
pub fn unpacks_sparse_weights(graph: &Graph, node: &Node) -> bool {
    let input = node.inputs.first().map(|input| &graph.tensors[*input]);
    let is_computed_fp16 =
        |input: &Tensor| !input.is_constant() && input.data_type == DataType::Float(16);
    node.op == "DENSIFY" || (node.op == "DEQUANTIZE" && input.is_some_and(is_computed_fp16))
}

fn divides_by_itself(node: &Node) -> bool {
    node.op == "DIV" && matches!(node.inputs[..], [one, other] if one == other)
}

fn lacks_integer_kernel(graph: &Graph, node: &Node) -> bool {
    let is_integer =
        |tensor: &Tensor| tensor.data_type == DataType::Int(32) && !tensor.is_constant();
    let mut inputs = node.inputs.iter().map(|input| &graph.tensors[*input]);
    ops::FOR_FLOATS_ONLY.contains(&node.name()) && inputs.any(is_integer)
}

/// Nodes that the delegate refuses for the form of their operands.
fn has_refused_form(graph: &Graph, node: &Node) -> bool {
    let input = |at: usize| node.inputs.get(at).map(|input| &graph.tensors[*input]);
    match node.name() {
        "GATHER" => input(1).is_some_and(|indices| indices.rank() != 1),
        "SLICE" => input(1).is_some_and(|starts| !starts.is_constant()),
        "DYNAMIC_UPDATE_SLICE" => input(2).is_some_and(Tensor::is_constant),
        "PAD" | "PADV2" | "MIRROR_PAD" => input(0).is_some_and(|x| x.rank() < 3),
        "BATCH_MATMUL" => input(0).is_some_and(Tensor::is_constant),
        _ => false,
    }
}

fn has_only_constants(graph: &Graph, node: &Node) -> bool {
    let mut inputs = node.inputs.iter().map(|input| &graph.tensors[*input]);
    !matches!(node.name(), "DENSIFY" | "DEQUANTIZE") && inputs.all(Tensor::is_constant)
}
