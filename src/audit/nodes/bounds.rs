//! The error that a node's arithmetic is expected to leave in its result.
//!
//! Errors are counted in *roundings*: one is the most that rounding a value to the accelerator's
//! precision changes it. No figure here comes from a model. `runner/nodes/compare.rs` adds the margin.

use std::collections::BTreeSet;

use crate::model::{DataType, Dim, Graph, Model, Node, OpFamily, Quantization, Tensor};
use crate::runner::wire::{ExpectedError, FP16_UNIT, FP32_UNIT, ResultCheck};

/// A GPU may round towards zero, which is twice as far as to the nearest value.
const ONE_OP: f32 = 2.0;
/// `exp`, `tanh`, a root or a quotient is approximated, in a few steps that each round.
const APPROXIMATED: f32 = 8.0;
/// Winograd's algorithm for 3×3 kernels sums transformed tiles, whose coefficients reach 8 and cancel.
const WINOGRAD: f32 = 8.0;
/// An accelerator may flush to zero all that is below fp16's smallest normal number.
const FP16_SMALLEST: f32 = 6.2e-5;
/// Rounding a row to 255 steps leaves a third of a step, and its range is about four times its
/// typical value. Probes measure rows with larger outliers.
const INT8_NOISE: f32 = 4.0 / 127.0 / 3.0;
/// A composite's body may hold composites, but not this many levels of them.
const MAX_NESTING: usize = 4;

/// The precision in which an accelerator computes a graph.
#[derive(Clone, Copy)]
pub struct Arithmetic<'a> {
    pub model: &'a Model,
    pub graph: &'a Graph,
    pub is_fp16: bool,
}

impl Arithmetic<'_> {
    /// `may_quantize`: the node is one of those that [`may_quantize`] lists.
    pub fn check_of(self, node: &Node, result: usize, may_quantize: bool) -> ResultCheck {
        let roundings = self.roundings(node, 0);
        let mut error = ExpectedError {
            relative: roundings * self.unit(),
            absolute: self.floor(node)
                + quantization_noise(&self.graph.tensors[result], self.unit()),
            is_sum: terms(self.graph, node) > 1 || !node.calls.is_empty(),
            // A probe moves the inputs by two roundings.
            gain: roundings / 2.0,
        };
        if may_quantize {
            error.relative += INT8_NOISE;
            // The probes of such a node carry the noise of 8 bits already.
            error.gain = 1.0;
        }
        let chooses = matches!(node.name(), "ARG_MAX" | "ARG_MIN")
            || (node.name() == "TOPK_V2" && node.outputs.get(1) == Some(&result));
        ResultCheck {
            inputs: node.inputs.clone(),
            error,
            is_position: chooses,
        }
    }

    /// Why a node may be as far off as it may, to follow "rounding explains about 0.1% for".
    pub fn reason(self, node: &Node, may_quantize: bool) -> String {
        let mut results = node
            .outputs
            .iter()
            .map(|result| &self.graph.tensors[*result]);
        let precision = if results.any(|result| result.quantization.is_some()) {
            "with a quantised result"
        } else if may_quantize {
            "with quantised weights"
        } else if self.is_fp16 {
            "in fp16"
        } else {
            "in fp32"
        };
        match terms(self.graph, node) {
            _ if !node.calls.is_empty() => format!("the ops in its body {precision}"),
            0 | 1 => format!("one op {precision}"),
            terms => format!("a sum of {terms} terms {precision}"),
        }
    }

    /// The rounding of all nodes together, as a share of a value. Their errors are independent, so
    /// their squares add up.
    pub fn rounding_of_graph(self) -> f32 {
        let in_floats = self.graph.nodes.len() as f32 * self.unit().powi(2);
        (in_floats + self.rounding_to_8_bits().powi(2)).sqrt()
    }

    /// The same, of the nodes that round to 8 bits. The CPU does that too, with other ties, so the
    /// difference is no loss of the accelerator's.
    pub fn rounding_to_8_bits(self) -> f32 {
        let has_8_bit_result = |node: &&Node| {
            let mut results = node
                .outputs
                .iter()
                .map(|result| &self.graph.tensors[*result]);
            node.family != OpFamily::Layout && results.any(is_8_bit)
        };
        let with_results = self.graph.nodes.iter().filter(has_8_bit_result).count();
        let count = with_results + may_quantize(self.model, self.graph).len();
        (count as f32).sqrt() * INT8_NOISE
    }

    fn unit(self) -> f32 {
        if self.is_fp16 { FP16_UNIT } else { FP32_UNIT }
    }

    fn roundings(self, node: &Node, nesting: usize) -> f32 {
        if !node.calls.is_empty() && nesting < MAX_NESTING {
            let mut squares = 0.0;
            for graph in node.calls.iter().map(|body| &self.model.graphs()[*body]) {
                let body = Self { graph, ..self };
                let each = graph
                    .nodes
                    .iter()
                    .map(|node| body.roundings(node, nesting + 1));
                squares += each.map(|roundings| roundings * roundings).sum::<f32>();
            }
            return squares.sqrt().max(ONE_OP);
        }
        let own = if is_approximated(node) || is_gated_activation(self.graph, node) {
            APPROXIMATED
        } else {
            ONE_OP
        };
        let terms = terms(self.graph, node);
        if terms <= 1 {
            return own;
        }
        // Each addition rounds the sum so far. The errors walk at random, and so grow as a root.
        let of_sum = (terms as f32).sqrt() / 2.0;
        if may_use_winograd(self.graph, node) {
            // It sums over the channels alone, which are a ninth of the terms.
            own + WINOGRAD * of_sum / 3.0
        } else {
            own + of_sum
        }
    }

    /// The error that does not shrink with the value.
    fn floor(self, node: &Node) -> f32 {
        let flushed = if self.is_fp16 {
            FP16_SMALLEST
        } else {
            f32::MIN_POSITIVE
        };
        match node.name() {
            // The gate's error is multiplied by its input, which is up to about 4 where the gate is steep.
            "MUL" if is_gated_activation(self.graph, node) => 4.0 * self.unit(),
            // Kernels may compute either form of GELU for the other. The two differ by this much.
            "GELU" => 5e-4,
            // These pass through a value near 1, and keep that value's error where they are near 0.
            "LOGISTIC" | "TANH" | "ELU" | "HARD_SWISH" | "LOG" | "LOG_SOFTMAX" => self.unit(),
            // Shader languages promise no more than this, in any precision.
            "SIN" | "COS" => FP16_UNIT,
            // Flushing moves a value by half of the limit on average, and a sum's terms each may be.
            _ if matches!(node.family, OpFamily::MatMul | OpFamily::Convolution) => {
                flushed / 2.0 * (terms(self.graph, node) as f32).sqrt().max(1.0)
            }
            _ => flushed / 2.0,
        }
    }
}

/// The nodes that take floats and quantised weights. A kernel may then round the floats to 8 bits,
/// as the CPU's does, or keep them, as a GPU's may.
pub fn may_quantize(model: &Model, graph: &Graph) -> BTreeSet<usize> {
    let mut weights = BTreeSet::<usize>::new();
    let mut nodes = BTreeSet::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        let is_weight = |input: &usize| {
            let tensor = &graph.tensors[*input];
            (tensor.is_constant() && tensor.quantization.is_some()) || weights.contains(input)
        };
        let bodies = node.calls.iter().map(|body| &model.graphs()[*body]);
        let mut in_bodies = bodies.flat_map(|body| &body.tensors);
        let has_weights = node.inputs.iter().any(is_weight)
            || in_bodies.any(|tensor| tensor.quantization.is_some());
        let mut results = node.outputs.iter().map(|result| &graph.tensors[*result]);
        if !has_weights || results.any(|result| result.quantization.is_some()) {
            continue;
        }
        if node.name() == "DEQUANTIZE" {
            weights.extend(&node.outputs);
        } else if matches!(
            node.family,
            OpFamily::MatMul | OpFamily::Convolution | OpFamily::Recurrent
        ) || !node.calls.is_empty()
        {
            nodes.insert(index);
        }
    }
    nodes
}

/// How many values are summed for each value of the result.
fn terms(graph: &Graph, node: &Node) -> u64 {
    let tensor = |numbers: &[usize]| numbers.first().map(|number| &graph.tensors[*number]);
    let (Some(input), Some(result)) = (tensor(&node.inputs), tensor(&node.outputs)) else {
        return 1;
    };
    let per_result = |count: Option<u64>| Some(count? / result.elements()?.max(1));
    let longest_axis = || {
        let sizes = node
            .inputs
            .iter()
            .flat_map(|input| &graph.tensors[*input].shape);
        sizes.filter_map(Dim::size).max()
    };
    let terms = match (node.name(), node.family) {
        (
            "REDUCE_MAX" | "REDUCE_MIN" | "MAX_POOL_2D" | "TOPK_V2" | "RESIZE_NEAREST_NEIGHBOR",
            _,
        ) => Some(1),
        ("ADD_N", _) => Some(node.inputs.len() as u64),
        ("CUMSUM", _) => longest_axis(),
        (_, OpFamily::MatMul | OpFamily::Convolution) => {
            per_result(node.arithmetic).map(|operations| operations / 2)
        }
        (_, OpFamily::Pooling) => per_result(node.arithmetic),
        (_, OpFamily::Reduction) => per_result(input.elements()),
        (_, OpFamily::Softmax | OpFamily::Normalization) => input.shape.last().and_then(Dim::size),
        // A value between four neighbours.
        (_, OpFamily::Resize) => Some(4),
        (
            _,
            OpFamily::Attention | OpFamily::Recurrent | OpFamily::ControlFlow | OpFamily::Other,
        ) => None,
        _ => Some(1),
    };
    terms.or_else(longest_axis).unwrap_or(1)
}

fn is_approximated(node: &Node) -> bool {
    matches!(node.family, OpFamily::Softmax | OpFamily::Normalization)
        || matches!(
            node.name(),
            "ATAN2"
                | "COS"
                | "DIV"
                | "ELU"
                | "EXP"
                | "GELU"
                | "HARD_SWISH"
                | "LOG"
                | "LOGISTIC"
                | "POW"
                | "RSQRT"
                | "SIN"
                | "SQRT"
                | "TANH"
        )
}

/// `x * sigmoid(x)`. A compiler may give it one approximated kernel, which never reads the sigmoid
/// that was computed beside it.
fn is_gated_activation(graph: &Graph, node: &Node) -> bool {
    let is_its_gate = |gate: &Node| {
        gate.name() == "LOGISTIC"
            && gate
                .inputs
                .iter()
                .chain(&gate.outputs)
                .all(|tensor| node.inputs.contains(tensor))
    };
    node.name() == "MUL" && graph.nodes.iter().any(is_its_gate)
}

fn may_use_winograd(graph: &Graph, node: &Node) -> bool {
    let kernel = node
        .inputs
        .get(1)
        .map(|weights| &graph.tensors[*weights].shape[..]);
    node.name() == "CONV_2D" && matches!(kernel, Some([_, Dim::Fixed(3), Dim::Fixed(3), _]))
}

fn is_8_bit(tensor: &Tensor) -> bool {
    tensor.quantization.is_some()
        && matches!(tensor.data_type, DataType::Int(8) | DataType::UInt(8))
}

/// The two sides may round a quantised result to neighbouring steps. An accelerator that computes
/// in floats also rounds each value's distance from the end of the range.
fn quantization_noise(result: &Tensor, unit: f32) -> f32 {
    let Some(Quantization::PerTensor { scale, .. }) = result.quantization else {
        return 0.0;
    };
    let steps = 2_f32.powi(result.data_type.bits().unwrap_or(8).min(32) as i32);
    scale * (0.5 + steps * unit)
}
