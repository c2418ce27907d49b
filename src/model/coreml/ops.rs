//! What Core ML's ops do.

use crate::model::OpFamily::{self, *};
use crate::model::Quantization;

const FAMILIES: [(OpFamily, &str); 15] = [
    (MatMul, "linear matmul einsum"),
    (Convolution, "conv conv_transpose conv_quantized"),
    (Attention, "scaled_dot_product_attention"),
    (Recurrent, "lstm gru rnn"),
    (
        Normalization,
        "layer_norm batch_norm instance_norm l2_norm local_response_norm",
    ),
    (Softmax, "softmax"),
    (
        Activation,
        "relu relu6 leaky_relu clamped_relu thresholded_relu prelu elu gelu silu sigmoid \
         sigmoid_hard tanh scaled_tanh softplus softplus_parametric softsign linear_activation",
    ),
    (
        Elementwise,
        "add sub mul real_div floor_div mod pow maximum minimum abs sign clip threshold ceil floor \
         round exp exp2 log sqrt rsqrt square inverse erf sin cos tan asin acos atan sinh cosh \
         atanh equal not_equal greater greater_equal less less_equal logical_and logical_or \
         logical_xor logical_not select",
    ),
    (Reduction, "cumsum topk argsort"),
    (Pooling, "avg_pool max_pool l2_pool"),
    (
        Resize,
        "resize resize_bilinear resize_nearest_neighbor upsample_bilinear \
         upsample_nearest_neighbor resample crop_resize affine",
    ),
    (Lookup, "gather gather_nd gather_along_axis"),
    (
        Layout,
        "reshape reshape_like transpose expand_dims squeeze flatten2d concat stack split tile pad \
         crop slice_by_index slice_by_size slice_update reverse reverse_sequence depth_to_space \
         space_to_depth batch_to_space space_to_batch pixel_shuffle pixel_unshuffle \
         sliding_windows band_part scatter scatter_nd scatter_along_axis identity shape fill \
         fill_like range_1d one_hot non_zero read_state write_state",
    ),
    (Conversion, "cast quantize dequantize"),
    (ControlFlow, "cond while_loop"),
];

pub fn family_of(op: &str) -> OpFamily {
    if op.starts_with("reduce_") {
        return Reduction;
    }
    OpFamily::find(&FAMILIES, |known| known == op)
}

/// How a `constexpr_` op's weights are compressed, and which of its operands holds them.
pub fn compression_of(op: &str) -> Option<(Quantization, &'static str)> {
    Some(match op.strip_prefix("constexpr_")? {
        "affine_dequantize" => (Quantization::Affine, "quantized_data"),
        "blockwise_shift_scale" => (Quantization::Affine, "data"),
        "sparse_blockwise_shift_scale" => (Quantization::Affine, "nonzero_data"),
        "lut_to_dense" => (Quantization::LookupTable, "indices"),
        "lut_to_sparse" => (Quantization::LookupTable, "indices_nonzero_data"),
        "sparse_to_dense" => (Quantization::Sparse, "nonzero_data"),
        _ => return None,
    })
}
