//! Graphs of the Gerbil WebGPU engine, saved as JSON.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::Value;

use super::{
    Contents, DataType, Dim, Family, Graph, Node, Problem, Quantization, Signature, Storage,
    Tensor, Weight, arithmetic,
};

/// Ops are named for what they fuse (`ResidualRMSNorm`, `MatMulInt4`). The first match counts.
const FAMILIES: [(Family, &[&str]); 14] = [
    (
        Family::Layout,
        &["append", "update", "slice", "split", "concat"],
    ),
    (Family::Lookup, &["embedding", "gather"]),
    (Family::MatMul, &["matmul", "matvec", "linear"]),
    (Family::Attention, &["attention"]),
    (Family::Convolution, &["conv"]),
    (Family::Recurrent, &["ssm", "mamba", "lstm"]),
    (Family::Normalization, &["norm"]),
    (Family::Softmax, &["softmax"]),
    (Family::Pooling, &["pool"]),
    (
        Family::Activation,
        &["glu", "elu", "silu", "sigmoid", "tanh", "softcap"],
    ),
    (Family::Layout, &["reshape", "transpose", "pad", "copy"]),
    (Family::Reduction, &["argmax", "topk", "mean", "sum"]),
    (Family::Conversion, &["cast", "quant"]),
    (
        Family::Elementwise,
        &["add", "sub", "mul", "div", "scale", "rope", "rotary"],
    ),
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

/// `None` for JSON of some other kind.
pub fn read(text: &str) -> Result<Option<Contents>, Problem> {
    let is_meant_as_graph = text.contains("\"tensors\"") && text.contains("\"storage\"");
    let saved: Saved = match serde_json::from_str(text) {
        Ok(saved) => saved,
        Err(_) if !is_meant_as_graph => return Ok(None),
        Err(error) => {
            let message = error.to_string();
            let what = match error.is_eof() {
                true => "the file is truncated",
                false => message.split(" at line ").next().unwrap_or_default(),
            };
            return Err(Problem::Malformed {
                line: error.line(),
                what: what.to_owned(),
            });
        }
    };
    let graph = graph_of(&saved, text)?;
    let context = saved.config.get("context_length").and_then(Value::as_u64);
    let settings = saved.config.into_iter().map(|(key, value)| match value {
        Value::String(text) => (key, text),
        other => (key, other.to_string()),
    });
    Ok(Some(Contents {
        signatures: vec![Signature::of_whole(&graph.name, 0, &graph)],
        graphs: vec![graph],
        metadata: settings.collect(),
        declared_context: context.and_then(|tokens| tokens.try_into().ok()),
        ..Contents::default()
    }))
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
        let family = FAMILIES
            .iter()
            .find(|(_, words)| words.iter().any(|word| op.contains(word)));
        let mut node = Node {
            op: saved.op.clone().into(),
            detail: None,
            version: 1,
            family: family.map_or(Family::Other, |(family, _)| *family),
            inputs: look_up(&saved.inputs)?,
            outputs: look_up(&saved.outputs)?,
            calls: Vec::new(),
            arithmetic: None,
        };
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
    let mut tensor = Tensor {
        name: name.to_owned(),
        data_type: DataType::from_short_name(&saved.dtype),
        shape: saved.shape.iter().map(dim).collect(),
        quantization: None,
        storage: Storage::Activation,
    };
    tensor.storage = match saved.storage.as_str() {
        "activation" => Storage::Activation,
        "constant" => Storage::Constant(Weight {
            place: (0, number),
            bytes: tensor.bytes(),
        }),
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
