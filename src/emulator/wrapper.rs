//! An ONNX model whose one `EPContext` node holds a partition that was compiled for Qualcomm's NPU.

use prost::Message;

use crate::runner::Result;
use crate::runner::onnxruntime::api::element;
use crate::runner::wire::RuntimePort;

const IR_VERSION: i64 = 9;
const DOMAIN: &str = "com.microsoft";
const INTEGER_ATTRIBUTE: i32 = 2;
const TEXT_ATTRIBUTE: i32 = 3;
/// ONNX's codes for the element types that we know end here.
const LAST_ELEMENT_CODE: i32 = 16;

/// `name` is the graph's within `code`, which may hold several.
pub fn around(
    name: &str,
    code: &[u8],
    inputs: &[RuntimePort],
    outputs: &[RuntimePort],
) -> Result<Vec<u8>> {
    let inputs = inputs.iter().map(value).collect::<Result<Vec<_>>>()?;
    let outputs = outputs.iter().map(value).collect::<Result<Vec<_>>>()?;
    let names = |values: &[Value]| values.iter().map(|value| value.name.clone()).collect();
    let text = |name: &str, text: &[u8]| Attribute {
        name: name.to_owned(),
        text: text.to_vec(),
        kind: TEXT_ATTRIBUTE,
        ..Attribute::default()
    };
    let embedded = Attribute {
        name: "embed_mode".to_owned(),
        integer: 1,
        kind: INTEGER_ATTRIBUTE,
        ..Attribute::default()
    };
    let node = Node {
        inputs: names(&inputs),
        outputs: names(&outputs),
        name: name.to_owned(),
        op: "EPContext".to_owned(),
        attributes: vec![
            embedded,
            text("source", b"QNN"),
            text("ep_cache_context", code),
        ],
        domain: DOMAIN.to_owned(),
    };
    let opset = |domain: &str, version| Opset {
        domain: domain.to_owned(),
        version,
    };
    let model = Model {
        ir_version: IR_VERSION,
        graph: Some(Graph {
            nodes: vec![node],
            name: name.to_owned(),
            inputs,
            outputs,
        }),
        opsets: vec![opset("", 17), opset(DOMAIN, 1)],
    };
    Ok(model.encode_to_vec())
}

fn value(port: &RuntimePort) -> Result<Value> {
    let is_its_code = |code: &i32| element(*code).is_some_and(|(kind, _)| kind == port.element);
    let element = (1..=LAST_ELEMENT_CODE).find(is_its_code);
    let element = element.ok_or_else(|| format!("the emulator cannot pass {}", port.name))?;
    // The compiler gives a scalar one dimension.
    let sizes = if port.shape.is_empty() {
        &[1][..]
    } else {
        &port.shape
    };
    let dimensions = sizes.iter().map(|&size| Dimension { size: size as i64 });
    let shape = Some(Shape {
        dimensions: dimensions.collect(),
    });
    Ok(Value {
        name: compiled_name(&port.name),
        kind: Some(Type {
            tensor: Some(TensorType { element, shape }),
        }),
    })
}

/// LiteRT's plugin turns each run of other characters than letters, digits and `_` into one `_`.
fn compiled_name(name: &str) -> String {
    let is_kept = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let runs = name.as_bytes().chunk_by(|a, b| !is_kept(a) && !is_kept(b));
    let letter = |run: &[u8]| {
        if is_kept(&run[0]) {
            char::from(run[0])
        } else {
            '_'
        }
    };
    runs.map(letter).collect()
}

#[derive(Message)]
struct Model {
    #[prost(int64, tag = "1")]
    ir_version: i64,
    #[prost(message, optional, tag = "7")]
    graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    opsets: Vec<Opset>,
}

#[derive(Message)]
struct Opset {
    #[prost(string, tag = "1")]
    domain: String,
    #[prost(int64, tag = "2")]
    version: i64,
}

#[derive(Message)]
struct Graph {
    #[prost(message, repeated, tag = "1")]
    nodes: Vec<Node>,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(message, repeated, tag = "11")]
    inputs: Vec<Value>,
    #[prost(message, repeated, tag = "12")]
    outputs: Vec<Value>,
}

#[derive(Message)]
struct Node {
    #[prost(string, repeated, tag = "1")]
    inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    outputs: Vec<String>,
    #[prost(string, tag = "3")]
    name: String,
    #[prost(string, tag = "4")]
    op: String,
    #[prost(message, repeated, tag = "5")]
    attributes: Vec<Attribute>,
    #[prost(string, tag = "7")]
    domain: String,
}

#[derive(Message)]
struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(int64, tag = "3")]
    integer: i64,
    #[prost(bytes = "vec", tag = "4")]
    text: Vec<u8>,
    #[prost(int32, tag = "20")]
    kind: i32,
}

#[derive(Message)]
struct Value {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, optional, tag = "2")]
    kind: Option<Type>,
}

#[derive(Message)]
struct Type {
    #[prost(message, optional, tag = "1")]
    tensor: Option<TensorType>,
}

#[derive(Message)]
struct TensorType {
    #[prost(int32, tag = "1")]
    element: i32,
    #[prost(message, optional, tag = "2")]
    shape: Option<Shape>,
}

#[derive(Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    dimensions: Vec<Dimension>,
}

#[derive(Message)]
struct Dimension {
    #[prost(int64, tag = "1")]
    size: i64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_changed_as_the_plugin_changes_them() {
        assert_eq!(compiled_name("a.Net/b_;;é:0"), "a_Net_b__0");
    }
}
