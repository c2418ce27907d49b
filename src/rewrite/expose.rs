//! Copies of a model whose outputs are tensors from inside its graph.

use std::path::Path;

use super::error::RewriteProblem;
use super::graph::{FLOAT32, Id, Node, Tensor};
use super::write::{self, Edits};
use super::{RewriteError, load, with_file};
use crate::model::flat::{Span, corrupt};
use crate::model::tflite::field;
use crate::model::{Model, SignaturePort};

/// Bytes that, in front of the unchanged `.tflite` file, give a model with one signature whose
/// outputs are these tensors of a graph. Each port is named by its tensor's number.
///
/// All nodes stay, so that a delegate takes the same part. A quantised tensor is given as floats.
pub fn expose(path: &Path, graph: usize, tensors: &[usize]) -> Result<Vec<u8>, RewriteError> {
    let model = Model::open(path)?;
    with_file(&model, |file| prefix(&model, file, graph, tensors))
}

fn prefix(
    model: &Model,
    file: Span,
    index: usize,
    tensors: &[Id],
) -> Result<Vec<u8>, RewriteProblem> {
    let missing = || corrupt(0, "it lacks the tensors to expose");
    let signature = model.signatures().iter().find(|entry| entry.graph == index);
    let mut signature = signature.ok_or_else(missing)?.clone();
    let tables = file.root()?.tables(field::model::SUBGRAPHS)?;
    let table = tables.get(index).ok_or_else(missing)?;
    let mut graph = load::graph(model.graph_of(&signature), *table, file.bytes())?;
    if tensors.iter().any(|id| *id >= graph.omitted) {
        return Err(missing().into());
    }
    graph.outputs = tensors.to_vec();
    for node in std::mem::take(&mut graph.nodes) {
        let results = node.outputs.clone();
        let origin = node.origin;
        graph.nodes.push(node);
        for (port, id) in tensors.iter().enumerate() {
            if !results.contains(id) || !graph.tensors[*id].has_one_scale() {
                continue;
            }
            graph.outputs[port] = graph.add(Tensor {
                data_type: FLOAT32,
                quantization: None,
                ..graph.tensors[*id].clone()
            });
            let node = graph.convert("DEQUANTIZE", *id, graph.outputs[port]);
            graph.nodes.push(Node { origin, ..node });
        }
    }
    let port = |(old, tensor): (&Id, &Id)| SignaturePort {
        name: old.to_string(),
        tensor: *tensor,
    };
    signature.outputs = tensors.iter().zip(&graph.outputs).map(port).collect();
    let edits = Edits {
        signature: Some(signature),
        graphs: [(index, graph)].into(),
        metadata: Vec::new(),
    };
    write::prefix(file, &edits)
}
