//! Makes a graph editable. `model` has read and checked it already; this adds what that leaves out.

use std::borrow::Cow;

use super::graph::{Data, EditableGraph, FLOAT32, Id, Node, Scales, Tensor, is_plausible};
use super::ops::{self, OptionField};
use crate::model::flat::Table;
use crate::model::tflite::{field, layout};
use crate::model::{self, Dim, Problem, Quantization, Storage};

pub fn graph<'a>(
    read: &model::Graph,
    table: Table<'a>,
    file: &'a [u8],
) -> Result<EditableGraph<'a>, Problem> {
    let omitted = read.tensors.len();
    let mut graph = EditableGraph {
        inputs: read.inputs.clone(),
        outputs: read.outputs.clone(),
        omitted,
        shares_weights: read.shares_weights(),
        ..EditableGraph::default()
    };
    let tables = table.tables(field::subgraph::TENSORS)?;
    for (id, (read, table)) in read.tensors.iter().zip(tables).enumerate() {
        graph.tensors.push(tensor(id, read, table, file)?);
    }
    graph.add(Tensor::new(FLOAT32, &[0]));
    let tables = table.tables(field::subgraph::NODES)?;
    for (origin, (read, table)) in read.nodes.iter().zip(tables).enumerate() {
        let op = match read.op {
            Cow::Borrowed(op) => op,
            Cow::Owned(_) => "",
        };
        let options = options(op, table)?;
        graph.nodes.push(Node {
            op,
            version: read.version,
            inputs: ids(table, field::node::INPUTS, omitted)?,
            outputs: ids(table, field::node::OUTPUTS, omitted)?,
            is_opaque: options.is_none(),
            options: options.unwrap_or_default(),
            origin,
            stored: Some(origin),
            detail: read.detail.as_deref().map(Into::into),
            calls: read.calls.clone(),
            ..Node::default()
        });
        graph.stored_nodes.push(table);
    }
    Ok(graph)
}

pub fn ids(table: Table, field: usize, omitted: Id) -> Result<Vec<Id>, Problem> {
    let id = |stored| usize::try_from(stored).map_or(omitted, |id| id.min(omitted));
    Ok(table.numbers::<i32>(field)?.map(id).collect())
}

fn tensor<'a>(
    id: Id,
    read: &model::Tensor,
    table: Table<'a>,
    file: &'a [u8],
) -> Result<Tensor<'a>, Problem> {
    let size = |dim: &Dim| dim.size().unwrap_or(1) as usize;
    let shape: Vec<_> = read.shape.iter().map(size).collect();
    let is_fixed = |dim| matches!(dim, &Dim::Fixed(_));
    let mut data = match read.storage {
        Storage::Activation => Data::Runtime,
        Storage::Constant(model::Weight {
            place: (0, start),
            bytes: Some(length),
        }) => {
            let bytes = file.get(start as usize..(start + length) as usize);
            let bytes = bytes.unwrap_or_default();
            match table.table(field::tensor::SPARSITY)? {
                Some(sparsity) => Data::Sparse(bytes, sparsity),
                None => Data::Stored(table.number(field::tensor::BUFFER)?, bytes),
            }
        }
        Storage::Constant(_) => Data::External,
        Storage::State | Storage::KvCache => Data::Untouchable,
    };
    if layout::TENSOR.lacks_fields_of(table) {
        data = Data::Untouchable;
    }
    Ok(Tensor {
        data_type: read.data_type,
        is_static: read.shape.iter().all(is_fixed) && is_plausible(&shape),
        shape,
        quantization: read.quantization,
        scales: scales(read, table)?,
        data,
        named_after: id,
        is_edited: false,
    })
}

fn scales<'a>(read: &model::Tensor, tensor: Table<'a>) -> Result<Scales<'a>, Problem> {
    use field::quantization::{AXIS, DETAILS_TAG};
    if read.quantization.is_none() {
        return Ok(Scales::None);
    }
    let Some(table) = tensor.table(field::tensor::QUANTIZATION)? else {
        return Ok(Scales::None);
    };
    let mut axis = None;
    if read.quantization == Some(Quantization::PerChannel) && table.number::<u8>(DETAILS_TAG)? == 0
    {
        axis = usize::try_from(table.number::<i32>(AXIS)?).ok();
    }
    Ok(Scales::Stored { table, axis })
}

/// `None` if the node holds anything that a rewritten node would lose.
fn options(op: &str, node: Table) -> Result<Option<Vec<i32>>, Problem> {
    let (tag, fields) = ops::options_of(op);
    let holds_more = layout::NODE.lacks_fields_of(node)
        || node.position(field::node::MORE_OPTIONS).is_some()
        || node.vector::<u8>(field::node::CUSTOM_OPTIONS)?.len() > 0
        || node.vector::<i32>(field::node::INTERMEDIATES)?.len() > 0;
    let Some(table) = node.table(field::node::OPTIONS)? else {
        return Ok((!holds_more).then(Vec::new));
    };
    let is_other_kind = !fields.is_empty() && node.number::<u8>(field::node::OPTIONS_TAG)? != tag;
    if holds_more || is_other_kind || table.has_fields_from(fields.len()) {
        return Ok(None);
    }
    let mut options = Vec::new();
    for (at, field) in fields.iter().enumerate() {
        match (*field, table.position(at)) {
            (OptionField::Byte(default), None) => options.push(default.into()),
            (OptionField::Word(default), None) => options.push(default),
            (OptionField::Byte(_), _) => options.push(table.number::<u8>(at)?.into()),
            (OptionField::Word(_), _) => options.push(table.number(at)?),
            (OptionField::List, _) => options.extend(table.numbers::<i32>(at)?),
        }
    }
    Ok(Some(options))
}
