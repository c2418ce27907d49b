//! Graphs of the Gerbil WebGPU engine, saved as JSON.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::Value;

use super::OpFamily::{self, *};
use super::{DataType, Dim, Graph, Model, Node, Problem, Quantization, Signature, Storage};
use super::{Tensor, arithmetic};

/// Ops are named for what they fuse (`ResidualRMSNorm`, `MatMulInt4`). The first match counts.
const FAMILIES: [(OpFamily, &str); 14] = [
    (Layout, "append update slice split concat"),
    (Lookup, "embedding gather"),
    (MatMul, "matmul matvec linear"),
    (Attention, "attention"),
    (Convolution, "conv"),
    (Recurrent, "ssm mamba lstm"),
    (Normalization, "norm"),
    (Softmax, "softmax"),
    (Pooling, "pool"),
    (Activation, "glu elu silu sigmoid tanh softcap"),
    (Layout, "reshape transpose pad copy"),
    (Reduction, "argmax topk mean sum"),
    (Conversion, "cast quant"),
    (Elementwise, "add sub mul div scale rope rotary"),
];

#[derive(Deserialize)]
struct Saved {
    architecture: Option<String>,
    #[serde(default)]
    config: BTreeMap<String, Value>,
    tensors: BTreeMap<String, SavedTensor>,
    nodes: Vec<SavedNode>,
    #[serde(default)]
    inputs: Vec<String>,
    #[serde(default)]
    outputs: Vec<String>,
}

#[derive(Deserialize)]
struct SavedTensor {
    shape: Vec<SavedDim>,
    dtype: String,
    storage: String,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a dimension must be a whole number or a symbol")]
enum SavedDim {
    Size(u64),
    Symbol(String),
}

#[derive(Deserialize)]
struct SavedNode {
    #[serde(rename = "opType")]
    op: String,
    inputs: Vec<String>,
    outputs: Vec<String>,
    #[serde(default)]
    attributes: BTreeMap<String, Value>,
}

/// `other_json` gives the problem with JSON of some other kind.
pub fn read(
    text: &str,
    model: &mut Model,
    other_json: impl Fn() -> Problem,
) -> Result<(), Problem> {
    let is_meant_as_graph = || text.contains("\"tensors\"") && text.contains("\"storage\"");
    let saved: Saved = serde_json::from_str(text).map_err(|error| {
        if !is_meant_as_graph() {
            return other_json();
        }
        let message = error.to_string();
        let what = if error.is_eof() {
            "the file is truncated"
        } else {
            message.split(" at line ").next().unwrap_or_default()
        };
        let line = error.line();
        let what = what.to_owned();
        Problem::Malformed { line, what }
    })?;
    let graph = graph_of(&saved, text)?;
    model.signatures = vec![Signature::of_whole(&graph.name, 0, &graph)];
    model.graphs = vec![graph];
    let context = saved.config.get("context_length").and_then(Value::as_u64);
    model.declared_context = context.and_then(|tokens| tokens.try_into().ok());
    for (key, value) in saved.config {
        let text = value.as_str().map_or(value.to_string(), str::to_owned);
        model.metadata.push((key, text));
    }
    Ok(())
}

fn graph_of(saved: &Saved, text: &str) -> Result<Graph, Problem> {
    let numbers: HashMap<_, _> = saved.tensors.keys().zip(0..).collect();
    let problem_with = |name: &str, what: &str| {
        let offset = text.find(&format!("{name:?}")).unwrap_or(0);
        Problem::in_text(text, offset, format!("the tensor {name:?} {what}"))
    };
    let look_up = |names: &[String]| -> Result<Vec<usize>, Problem> {
        let number = |name| numbers.get(name).copied();
        (names.iter())
            .map(|name| number(name).ok_or_else(|| problem_with(name, "is not declared")))
            .collect()
    };
    let mut graph = Graph {
        name: saved.architecture.clone().unwrap_or_else(|| "main".into()),
        inputs: look_up(&saved.inputs)?,
        outputs: look_up(&saved.outputs)?,
        ..Graph::default()
    };
    for ((name, tensor), number) in saved.tensors.iter().zip(0..) {
        if tensor.shape.len() > Tensor::HIGHEST_RANK {
            return Err(problem_with(name, "has too many dimensions"));
        }
        graph.tensors.push(tensor_of(name, tensor, number));
    }
    for saved in &saved.nodes {
        let op = saved.op.to_lowercase();
        let family = OpFamily::find(&FAMILIES, |word| op.contains(word));
        let mut node = Node::new(saved.op.clone(), family);
        node.inputs = look_up(&saved.inputs)?;
        node.outputs = look_up(&saved.outputs)?;
        let depth = saved.attributes.get("K").and_then(Value::as_u64);
        node.arithmetic = arithmetic::of_node(&node, &graph.tensors, depth);
        if op.contains("int4") {
            (node.inputs.iter()).for_each(|input| unpack(&mut graph.tensors[*input]));
        }
        graph.nodes.push(node);
    }
    Ok(graph)
}

fn tensor_of(name: &str, saved: &SavedTensor, number: u64) -> Tensor {
    let dim = |dim: &SavedDim| match dim {
        SavedDim::Size(size) => Dim::Fixed(*size),
        SavedDim::Symbol(symbol) => Dim::written(symbol),
    };
    let data_type = DataType::from_short_name(&saved.dtype);
    let shape = saved.shape.iter().map(dim).collect();
    let mut tensor = Tensor::new(name.to_owned(), data_type, shape);
    tensor.storage = match saved.storage.as_str() {
        "activation" => Storage::Activation,
        "constant" => Storage::constant((0, number), tensor.bytes()),
        "kv_cache" => Storage::KvCache,
        _ => Storage::State,
    };
    tensor
}

/// The 4-bit weights of an `…Int4` op are declared as words that hold eight each.
fn unpack(tensor: &mut Tensor) {
    if tensor.is_constant() && tensor.data_type == DataType::UInt(32) {
        tensor.data_type = DataType::UInt(4);
        tensor.quantization = Some(Quantization::Blockwise);
        if let Some(Dim::Fixed(words)) = tensor.shape.last_mut() {
            *words = words.saturating_mul(8);
        }
    }
}
