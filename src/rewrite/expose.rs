//! Copies of a model whose outputs are tensors from inside its graph.

use std::path::Path;

use super::error::Refusal;
use super::graph::{FLOAT32, Id, Node, Tensor};
use super::write::{self, Edits, Signature};
use super::{RewriteError, load, with_file};
use crate::model::flat::{Span, corrupt};
use crate::model::tflite::field;
use crate::model::{Model, Quantization};

/// Bytes that, in front of the unchanged `.tflite` file, give a model with one signature whose
/// outputs are these tensors of a graph. Each port is named by its tensor's number.
///
/// All nodes stay, so that a delegate takes the same part. A quantised tensor is given as floats.
pub fn expose(path: &Path, graph: usize, tensors: &[usize]) -> Result<Vec<u8>, RewriteError> {
    with_file(&Model::open(path)?, |model, file| {
        prefix(model, file, graph, tensors)
    })
}

fn prefix(model: &Model, file: Span, index: usize, tensors: &[Id]) -> Result<Vec<u8>, Refusal> {
    let missing = || corrupt(0, "it lacks the tensors to expose");
    let mut signatures = model.signatures().iter();
    let signature = signatures
        .find(|entry| entry.graph == index)
        .ok_or_else(missing)?;
    let tables = file.root()?.each(field::model::SUBGRAPHS, Ok)?;
    let table = tables.get(index).ok_or_else(missing)?;
    let mut graph = load::graph(model.graph_of(signature), *table, file.bytes())?;
    if tensors.iter().any(|id| *id >= graph.omitted) {
        return Err(missing().into());
    }
    graph.outputs = tensors.to_vec();
    for node in std::mem::take(&mut graph.nodes) {
        let (results, origin) = (node.outputs.clone(), node.origin);
        graph.nodes.push(node);
        for (port, id) in tensors
            .iter()
            .enumerate()
            .filter(|(_, id)| results.contains(id))
        {
            let Some((Quantization::PerTensor { .. }, _)) = graph.tensors[*id].quantization else {
                continue;
            };
            graph.outputs[port] = graph.add(Tensor {
                data_type: FLOAT32,
                quantization: None,
                ..graph.tensors[*id].clone()
            });
            let node = graph.convert("DEQUANTIZE", *id, graph.outputs[port]);
            graph.nodes.push(Node { origin, ..node });
        }
    }
    let inputs = signature.inputs.iter();
    let edits = Edits {
        signature: Some(Signature {
            name: signature.name.clone(),
            graph: index,
            inputs: inputs
                .map(|port| (port.name.clone(), port.tensor))
                .collect(),
            outputs: tensors.iter().map(Id::to_string).collect(),
        }),
        graphs: [(index, graph)].into(),
        metadata: Vec::new(),
    };
    write::prefix(file, &edits)
}
