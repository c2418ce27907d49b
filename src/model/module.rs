//! The source module that a tensor's name points to.

/// How the names of PyTorch's layers start that become matrix products or convolutions.
const PRODUCTS: [&str; 2] = ["Linear", "Conv"];

/// The innermost module in a converter's tensor name.
///
/// From PyTorch, `…/models.llama.LlamaDecoderLayer_3/models.llama.LlamaMLP_mlp;7` gives
/// `LlamaMLP`. From TensorFlow, `net/block_3_expand/Conv2D` gives `block_3_expand`. A PyTorch
/// path without its closing `;` was cut off, and gives nothing.
pub fn module_of(tensor_name: &str) -> Option<String> {
    parts(tensor_name).find_map(module_of_part)
}

/// The same for the result of a matrix product or a convolution. Its name starts with whatever
/// was fused into it, which may be the normalisation that ends the module before.
pub fn module_of_product(tensor_name: &str) -> Option<String> {
    let is_product = |part: &&str| {
        let layer = part.rsplit('/').next().and_then(class_in);
        layer.is_some_and(|layer| PRODUCTS.iter().any(|product| layer.starts_with(product)))
    };
    let mut products = parts(tensor_name).filter(is_product);
    (products.find_map(module_of_part)).or_else(|| module_of(tensor_name))
}

/// A fused op has the names of all its parts, each ended by a semicolon.
fn parts(tensor_name: &str) -> impl Iterator<Item = &str> {
    const LONGEST_READ: usize = 4096;
    tensor_name[..tensor_name.floor_char_boundary(LONGEST_READ)].split_inclusive(';')
}

fn module_of_part(part: &str) -> Option<String> {
    let path = part.trim_end_matches(';').trim();
    if !path.split('/').any(is_python_path) {
        scope_of(path)
    } else if part.ends_with(';') {
        class_of(path)
    } else {
        None
    }
}

/// `package.Class_attribute`, as against TensorFlow's `tf.nn.relu_1` or MLIR's `tfl.pack`.
fn is_python_path(step: &str) -> bool {
    class_in(step).is_some() && !step.starts_with("tf.")
}

fn class_in(step: &str) -> Option<&str> {
    let mut names = step.split('.').skip(1);
    let class = names.find(|name| name.starts_with(|first: char| first.is_ascii_uppercase()))?;
    class.split('_').next()
}

/// The innermost class that the model's author wrote: `Linear` alone would say little.
fn class_of(path: &str) -> Option<String> {
    let is_stock = |step: &&str| {
        step.starts_with("torch.")
            || step.contains(".activations.")
            || step.contains("_utils.Conv1D")
    };
    let steps = || path.rsplit('/');
    let class = steps()
        .filter(|step| !is_stock(step))
        .find_map(class_in)
        .or_else(|| steps().find_map(class_in))?;
    Some(class.to_owned())
}

/// The scope around the op, whose own name comes last.
fn scope_of(path: &str) -> Option<String> {
    let is_op = |step: &&str| step.starts_with(|first: char| first.is_ascii_uppercase());
    let mut scopes = path.rsplit('/').skip(1).filter(|step| !step.is_empty());
    let innermost = scopes.clone().next()?;
    let scope = scopes.find(|step| !is_op(step) || step.contains('_'));
    Some(scope.unwrap_or(innermost).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_projection_belongs_to_its_layer_and_not_to_the_norm_that_was_folded_into_it() {
        let name = "a.Net/a.Embeddings_embeddings/torch.nn.LayerNorm_norm;;\
                    a.Net/a.SelfAttention_self/torch.nn.Linear_query;1";
        assert_eq!(module_of_product(name).unwrap(), "SelfAttention");
        assert_eq!(module_of_product("a.Net/a.Head_head;").unwrap(), "Head");
    }

    #[test]
    fn names_the_innermost_module() {
        let cases = [
            ("a.Net/a.b.Layer_3/a.b.LlamaMLP_mlp;7", Some("LlamaMLP")),
            ("a.Net/a.Block_0;;a.Net/a.Other_1;2", Some("Block")),
            (
                "a.Net/a.Attention_self_attn/torch.nn.modules.linear.Linear_q_proj;",
                Some("Attention"),
            ),
            ("torch.nn.modules.conv.Conv2d_conv1;1", Some("Conv2d")),
            (
                "a.GPT2MLP_mlp/a.pytorch_utils.Conv1D_c_fc;",
                Some("GPT2MLP"),
            ),
            ("__main__.Net;", Some("Net")),
            ("arith.constant;a.Net/a.Norm_norm;", Some("Norm")),
            ("a.Net/a.Layer_3/a.b.Llam", None),
            ("a.Net/transformers.models.gran", None),
            ("net/block_13_expand/Conv2D", Some("block_13_expand")),
            ("net/dense_1/MatMul;net/dense_1/BiasAdd", Some("dense_1")),
            ("net/conv2d/Conv2D/ReadVariableOp", Some("conv2d")),
            ("net/tf.nn.relu_2/Relu", Some("tf.nn.relu_2")),
            ("tfl.pack", None),
            ("t24", None),
            ("", None),
        ];
        for (name, module) in cases {
            assert_eq!(module_of(name).as_deref(), module, "{name}");
        }
    }
}
