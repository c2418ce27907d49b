//! Which of the CPU's nodes XNNPACK takes. It logs counts only, so this is a prediction, kept
//! only when those counts bear it out.

use super::counts::NodeCounts;
use super::flow::Flow;
use crate::model::{DataType, Graph, Node, Tensor};

const OPS: &str = "ABS CEIL COS DEQUANTIZE ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC \
    NEG QUANTIZE RELU RELU6 RELU_N1_TO_1 ROUND RSQRT SIN SQRT SQUARE TANH SOFTMAX ADD SUB MUL DIV \
    MAXIMUM MINIMUM PRELU SQUARED_DIFFERENCE MEAN SUM REDUCE_MAX REDUCE_MIN AVERAGE_POOL_2D \
    MAX_POOL_2D CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED BATCH_MATMUL PAD RESHAPE \
    DEPTH_TO_SPACE SPACE_TO_DEPTH EXPAND_DIMS RESIZE_BILINEAR SLICE STRIDED_SLICE TRANSPOSE SPLIT \
    CONCATENATION";
const FLOAT_ONLY: [&str; 2] = ["SOFTMAX", "AVERAGE_POOL_2D"];
const HIGHEST_RANK: usize = 6;

/// The nodes that XNNPACK took after another delegate had `taken` some, or else the counts that
/// were predicted in vain.
pub fn nodes(
    graph: &Graph,
    flow: &Flow,
    taken: &[bool],
    logged: NodeCounts,
) -> Result<Vec<bool>, NodeCounts> {
    let (plan, moved_to) = flow.collapsed(taken);
    let check = |accepts: &dyn Fn(&Node) -> bool| {
        let nodes = graph.nodes.iter().zip(taken);
        let chosen: Vec<_> = nodes.map(|(node, taken)| !taken && accepts(node)).collect();
        let mut steps = vec![false; plan.len()];
        for (step, is_chosen) in moved_to.iter().zip(&chosen) {
            steps[*step] = *is_chosen;
        }
        let counts = NodeCounts::of(&plan, &steps);
        logged.agrees_with(counts).then_some(chosen).ok_or(counts)
    };
    check(&|_| true).or_else(|_| check(&|node| is_supported(graph, node)))
}

fn is_supported(graph: &Graph, node: &Node) -> bool {
    let is_usable = |tensor: &Tensor| match tensor.data_type {
        DataType::Float(32) => true,
        DataType::Int(8) | DataType::UInt(8) => {
            tensor.quantization.is_some() && !FLOAT_ONLY.contains(&node.op.as_ref())
        }
        _ => false,
    };
    // Shapes, axes and paddings are integers, so this also demands that they be constant.
    let mut computed = graph
        .tensors_of(node)
        .filter(|tensor| !tensor.is_constant());
    OPS.split(' ').any(|op| op == node.op)
        && computed.all(|tensor| is_usable(tensor) && tensor.rank() <= HIGHEST_RANK)
}
