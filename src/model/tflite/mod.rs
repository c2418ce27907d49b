//! `.tflite` models, alone or as a section of a bundle.

pub mod field;
pub mod layout;
mod nodes;
mod ops;
mod tensors;

use super::flat::{Span, Table};
use super::{Graph, Model, Problem, Signature, SignaturePort};
use nodes::Ops;
pub use nodes::code_and_version;
pub use ops::{code_of_op, name_of_op};
use tensors::Weights;
pub use tensors::code_of_type;

const SCHEMA_VERSION: u32 = 3;
/// Longer metadata values are described by their size.
pub const LONGEST_SHOWN: usize = 1000;

pub fn is_tflite(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(b"TFL3")
}

/// Adds the graphs, signatures and metadata in `span` to `model`.
pub(super) fn read(span: Span, model_type: Option<&str>, model: &mut Model) -> Result<(), Problem> {
    if !is_tflite(span.bytes()) {
        return Err(span.corrupt("a model section holds no model"));
    }
    let root = span.root()?;
    let version = root.number(field::model::VERSION)?;
    if version != SCHEMA_VERSION {
        return Err(Problem::Version("schema", version));
    }
    let weights = Weights::read(span, root)?;
    let first = model.graphs.len();
    let subgraphs = root.tables(field::model::SUBGRAPHS)?;
    let ops = Ops::read(span, root, first..first + subgraphs.len())?;
    for (index, subgraph) in subgraphs.into_iter().enumerate() {
        subgraph.spend(model_type.map_or(0, str::len))?;
        let tensors = subgraph.each(field::subgraph::TENSORS, |tensor| weights.tensor(tensor))?;
        model.graphs.push(Graph {
            name: subgraph.text(field::subgraph::NAME)?,
            model_type: model_type.map(str::to_owned),
            index,
            nodes: subgraph.each(field::subgraph::NODES, |node| ops.node(node, &tensors))?,
            inputs: tensor_indices(subgraph, field::subgraph::INPUTS, tensors.len())?,
            outputs: tensor_indices(subgraph, field::subgraph::OUTPUTS, tensors.len())?,
            tensors,
            ..Graph::default()
        });
    }
    read_signatures(root, first, model)?;
    read_metadata(root, &weights, model)
}

/// A list of tensors, less the optional ones that were omitted.
fn tensor_indices(table: Table, field: usize, count: usize) -> Result<Vec<usize>, Problem> {
    const OMITTED: i32 = -1;
    table
        .numbers::<i32>(field)?
        .filter(|index| *index != OMITTED)
        .map(|index| table.index(index, count, "tensor"))
        .collect()
}

fn read_signatures(root: Table, first: usize, model: &mut Model) -> Result<(), Problem> {
    let graphs = &model.graphs[first..];
    let mut signatures = root.each(field::model::SIGNATURES, |signature| {
        let index: u32 = signature.number(field::signature::SUBGRAPH)?;
        let index = signature.index(index, graphs.len(), "subgraph")?;
        let port = |port: Table| {
            let tensor: u32 = port.number(field::port::TENSOR)?;
            Ok(SignaturePort {
                name: port.text(field::port::NAME)?,
                tensor: port.index(tensor, graphs[index].tensors.len(), "tensor")?,
            })
        };
        Ok(Signature {
            name: signature.text(field::signature::NAME)?,
            graph: first + index,
            inputs: signature.each(field::signature::INPUTS, port)?,
            outputs: signature.each(field::signature::OUTPUTS, port)?,
        })
    })?;
    if let (true, Some(main)) = (signatures.is_empty(), graphs.first()) {
        // Each port takes a copy of its tensor's name.
        let ports = main.inputs.iter().chain(&main.outputs);
        root.spend(ports.map(|port| main.tensors[*port].name.len()).sum())?;
        signatures.push(Signature::of_whole(Signature::UNNAMED, first, main));
    }
    model.signatures.append(&mut signatures);
    Ok(())
}

fn read_metadata(root: Table, weights: &Weights, model: &mut Model) -> Result<(), Problem> {
    let description = root.text(field::model::DESCRIPTION)?;
    if !description.is_empty() {
        model.metadata.push(("description".into(), description));
    }
    let entries = root.each(field::model::METADATA, |entry| {
        let name = entry.text(field::metadata::NAME)?;
        Ok((name, weights.buffer(entry, field::metadata::BUFFER)?))
    })?;
    for (name, value) in entries {
        let value = value.map_or(Ok(String::new()), describe)?;
        if name == "LiteRtStamp" {
            model.npu_target = Some(value.clone());
        }
        model.metadata.push((name, value));
    }
    Ok(())
}

/// Short text, whose fields may be padded with zeros, as itself; anything else by its size.
fn describe(value: Span) -> Result<String, Problem> {
    let is_text = |byte: &u8| *byte == 0 || (b' '..=b'~').contains(byte);
    if value.len() > LONGEST_SHOWN || !value.bytes().iter().all(is_text) {
        return Ok(format!("({} bytes)", value.len()));
    }
    let text = value.text()?;
    let fields: Vec<_> = text.split('\0').filter(|field| !field.is_empty()).collect();
    Ok(fields.join(" "))
}
