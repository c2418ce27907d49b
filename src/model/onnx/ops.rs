//! What ONNX's ops do, and how much work they are.

use std::collections::HashMap;

use crate::model::OpFamily::{self, *};
use crate::model::{DataType, Dim, Node, Quantization, Tensor, arithmetic};

/// What a node's attributes hold.
#[derive(Default)]
pub struct Attributes {
    /// By the attribute's name.
    pub integers: HashMap<String, Vec<i64>>,
    /// The value of a `Constant`.
    pub tensor: Option<Tensor>,
    /// The positions of its branches or its body among the model's graphs.
    pub graphs: Vec<usize>,
}

/// The standard ops, and the ones that ONNX Runtime's optimiser and quantiser add.
const FAMILIES: [(OpFamily, &str); 15] = [
    (
        MatMul,
        "MatMul Gemm MatMulInteger QLinearMatMul MatMulNBits MatMulBnb4 FusedMatMul FusedGemm \
         QGemm MatMulIntegerToFloat DynamicQuantizeMatMul Einsum",
    ),
    (
        Convolution,
        "Conv ConvTranspose ConvInteger QLinearConv FusedConv DeformConv",
    ),
    (
        Attention,
        "Attention MultiHeadAttention GroupQueryAttention QAttention",
    ),
    (Recurrent, "LSTM GRU RNN DynamicQuantizeLSTM"),
    (
        Normalization,
        "BatchNormalization InstanceNormalization LayerNormalization GroupNormalization \
         RMSNormalization LpNormalization LRN MeanVarianceNormalization \
         SimplifiedLayerNormalization SkipLayerNormalization SkipSimplifiedLayerNormalization",
    ),
    (Softmax, "Softmax LogSoftmax Hardmax QLinearSoftmax"),
    (
        Activation,
        "Relu LeakyRelu PRelu Elu Selu Celu Gelu FastGelu BiasGelu QuickGelu Sigmoid HardSigmoid \
         HardSwish Swish Mish Tanh Softplus Softsign ThresholdedRelu Clip",
    ),
    (
        Elementwise,
        "Add Sub Mul Div Pow Mod Neg Abs Sign Sqrt Reciprocal Exp Log Erf Sin Cos Tan Atan Floor \
         Ceil Round Min Max Sum Mean Where Equal Less LessOrEqual Greater GreaterOrEqual And Or \
         Xor Not IsNaN IsInf RotaryEmbedding QLinearAdd QLinearMul",
    ),
    (
        Reduction,
        "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare \
         ReduceLogSum ReduceLogSumExp ArgMax ArgMin TopK CumSum",
    ),
    (
        Pooling,
        "MaxPool AveragePool LpPool GlobalMaxPool GlobalAveragePool GlobalLpPool",
    ),
    (Resize, "Resize Upsample GridSample"),
    (
        Lookup,
        "Gather GatherND GatherElements GatherBlockQuantized",
    ),
    (
        Layout,
        "Reshape Flatten Squeeze Unsqueeze Transpose Concat Split Slice Pad Tile Expand Identity \
         Shape Size Range ConstantOfShape DepthToSpace SpaceToDepth ScatterND ScatterElements \
         Trilu OneHot Dropout",
    ),
    (
        Conversion,
        "Cast CastLike QuantizeLinear DequantizeLinear DynamicQuantizeLinear",
    ),
    (ControlFlow, "If Loop Scan"),
];

pub fn families() -> HashMap<&'static str, OpFamily> {
    let rows = FAMILIES.iter();
    rows.flat_map(|(family, ops)| ops.split(' ').map(|op| (op, *family)))
        .collect()
}

/// Known only where the file declares the shapes.
pub fn arithmetic(node: &Node, tensors: &[Tensor], attributes: &Attributes) -> Option<u64> {
    let input = |position: usize| {
        let tensor = &tensors[*node.inputs.get(position)?];
        tensor.is_ranked().then_some(tensor.shape.as_slice())
    };
    let integers = |name: &str| attributes.integers.get(name);
    let product_from = |position: usize, first: usize| Dim::product(input(position)?.get(first..)?);
    let depth = match &*node.op {
        "Einsum" => None,
        "Conv" | "ConvInteger" | "FusedConv" | "DeformConv" => product_from(1, 1),
        "QLinearConv" => product_from(3, 1),
        "ConvTranspose" => {
            return arithmetic::multiply_adds(product_from(0, 0)?, product_from(1, 1)?);
        }
        "GlobalMaxPool" | "GlobalAveragePool" | "GlobalLpPool" => product_from(0, 2),
        _ if node.family == Pooling => {
            let times = |area: u64, size: &i64| area.checked_mul((*size).try_into().ok()?);
            integers("kernel_shape")?.iter().try_fold(1, times)
        }
        _ => {
            let is_transposed = integers("transA").is_some_and(|values| values != &[0]);
            input(0).and_then(|shape| arithmetic::matmul_depth(shape, is_transposed))
        }
    };
    arithmetic::of_node(node, tensors, depth)
}

/// ONNX has no quantised type: an integer weight is quantised if the op that reads it scales it.
pub fn mark_quantized_weight(node: &Node, tensors: &mut [Tensor], attributes: &Attributes) {
    let position = match &*node.op {
        "DequantizeLinear" | "GatherBlockQuantized" => 0,
        "MatMulInteger" | "ConvInteger" | "MatMulNBits" => 1,
        "MatMulIntegerToFloat" | "DynamicQuantizeMatMul" => 1,
        "QLinearConv" | "QLinearMatMul" | "QGemm" => 3,
        _ => return,
    };
    let Some(weight) = node.inputs.get(position).map(|at| &mut tensors[*at]) else {
        return;
    };
    if !weight.is_constant() || weight.quantization.is_some() {
        return;
    }
    let integer = |name: &str| attributes.integers.get(name)?.first().copied();
    weight.quantization = Some(match integer("block_size") {
        Some(1..) => Quantization::Blockwise,
        _ => Quantization::Affine,
    });
    // The file declares 2-bit and 4-bit values as the bytes that hold them.
    let bits = integer("bits").or((node.op == "MatMulNBits").then_some(4));
    if let (DataType::UInt(8), Some(bits @ (2 | 4)), Some(Dim::Fixed(bytes))) =
        (weight.data_type, bits, weight.shape.last_mut())
    {
        weight.data_type = DataType::UInt(bits as u8);
        *bytes = bytes.saturating_mul(8 / bits as u64);
    }
}
