//! The task of checking each node of a graph, and what that finds.
//!
//! The host cuts the graph into pieces. Tensors keep their numbers in the model, and a piece names
//! each of its outputs by such a number.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::RuntimePort;

/// The most that rounding a number to fp16 changes it, as a share of that number.
pub const FP16_UNIT: f32 = 1.0 / 2048.0;
/// The same for fp32. Its own rounding is 128 times finer, but kernels approximate `exp` and its
/// kin only about this well, and sum in any order.
pub const FP32_UNIT: f32 = 1.0 / 131_072.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeTask {
    /// A file of prefixes, end to end. In front of the model's bytes, each makes it into one piece,
    /// so that the weights are not sent again.
    pub prefixes: String,
    pub prefix_length: u64,
    /// The numbers of the samples to run.
    pub samples: Vec<u64>,
    pub is_fp16: bool,
    /// The model's inputs in the runtime's order, each with its tensor.
    pub inputs: Vec<(usize, RuntimePort)>,
    /// The tensors that are written to the file of outputs, each with its name there.
    pub outputs: Vec<(usize, String)>,
    pub pieces: Vec<Piece>,
    /// By tensor, for every result of a delegated piece.
    pub checks: BTreeMap<usize, ResultCheck>,
}

impl NodeTask {
    pub fn unit(&self) -> f32 {
        if self.is_fp16 { FP16_UNIT } else { FP32_UNIT }
    }
}

/// Nodes that run together: all on the accelerator, or all on the CPU.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub model: PieceModel,
    /// Only for delegated nodes: the same nodes for the CPU, with none connected to another.
    pub reference: Option<PieceModel>,
    /// The accelerator is expected to take all of `model`.
    pub is_whole: bool,
    /// The tensors that no later piece reads.
    pub last_uses: Vec<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PieceModel {
    /// Its place in the file of prefixes.
    pub prefix: u64,
    /// By input name.
    pub feeds: BTreeMap<String, Feed>,
    /// The results that leave it with their signs changed.
    pub negated: Vec<usize>,
}

/// One input of a piece.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Feed {
    pub tensor: usize,
    /// As the file declares it.
    pub shape: Vec<usize>,
    /// Its reader has quantised weights, and may round this input to 8 bits.
    pub may_be_quantized: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResultCheck {
    /// The tensors that its node reads.
    pub inputs: Vec<usize>,
    /// Integer and boolean results ignore it, since they must be equal.
    pub error: ExpectedError,
    /// The result holds positions in the first input, so any position with the same value will do.
    pub is_position: bool,
}

/// The error that rounding is expected to leave in each value of a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExpectedError {
    /// As a share of the value's size.
    pub relative: f32,
    pub absolute: f32,
    /// A value is a sum, whose terms may be larger than it is.
    pub is_sum: bool,
    /// How many times its inputs' rounding the node may add, where it is ill-conditioned.
    pub gain: f32,
}

/// What the check has found so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NodeReport {
    /// By tensor.
    pub results: BTreeMap<usize, ResultFinding>,
    /// The first thing that kept some nodes from being checked.
    pub obstacle: Option<String>,
}

/// One result against the CPU's, over all samples.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ResultFinding {
    /// The samples in which it was compared. It is not compared where its node was given NaN.
    pub samples: u32,
    /// Its error as a multiple of its bound, in the worst sample. Above 1, the result is wrong.
    pub excess: f32,
    /// The norm of the difference over the norm of the CPU's result, in that sample.
    pub relative_error: Option<f32>,
    pub max_difference: f32,
    /// In that sample, the integers that differ, or the values that are not finite where the CPU's are.
    pub unequal: u64,
    /// In that sample, an input of its node was out of range.
    pub was_given_out_of_range: bool,
    /// In any sample, its node made NaN or infinity of such an input, where the CPU's kernel gives a
    /// number. That does not count in `excess`, since a later node may discard those places.
    pub spreads_overflow: bool,
    /// In any sample, it held NaN, infinity or a value beyond fp16's range.
    pub is_out_of_range: bool,
    /// The piece that computed it did not run wholly on the accelerator.
    pub may_have_run_on_cpu: bool,
}
