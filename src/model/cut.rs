//! Copies of a model that stop early, to show what one node computes.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::file::Mapped;
use super::flat::{Source, Span, Table};
use super::tflite::field;
use super::{Format, Model, ModelError, Problem};

/// Why a model could not be cut.
#[derive(Debug, thiserror::Error)]
pub enum CutError {
    #[error("only a .tflite model can be cut")]
    NotTflite,
    #[error("the model has no signature {0:?}")]
    NoSignature(String),
    #[error("node {0} has no result that could become the model's output")]
    NoResult(usize),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("cannot write {}", path.display())]
    Write {
        path: PathBuf,
        source: std::io::Error,
    },
}

/// A number to store at an offset in the file.
type Patch = (usize, u32);

/// Writes to `out` a model whose `signature` (the first, for `None`) ends at `node`, with that
/// node's first result as its only output. Inputs, node numbers and other signatures stay.
pub fn cut_after(
    model: &Model,
    signature: Option<&str>,
    node: usize,
    out: &Path,
) -> Result<(), CutError> {
    if model.format() != Format::Tflite {
        return Err(CutError::NotTflite);
    }
    let graph = model
        .signature(signature)
        .map(|signature| model.graph_of(signature))
        .ok_or_else(|| CutError::NoSignature(signature.unwrap_or_default().to_owned()))?;
    let result = graph.nodes.get(node).and_then(|node| node.outputs.first());
    let result = *result.ok_or(CutError::NoResult(node))?;

    let unreadable = |problem| ModelError::new(model.path(), problem);
    let file = Mapped::open(model.path()).map_err(unreadable)?;
    let release = || file.release();
    let source = Source::new(&file, &release);
    let patches = patches(source.whole(), graph.index, node, result as u32)
        .map_err(unreadable)?
        .ok_or(CutError::NoResult(node))?;
    write_patched(model.path(), out, &patches).map_err(|source| CutError::Write {
        path: out.to_owned(),
        source,
    })
}

/// Lists can be shortened where they lie, so nothing moves and weights keep their offsets.
/// `None` if the graph has no output whose place the result could take.
fn patches(
    file: Span,
    graph: usize,
    node: usize,
    result: u32,
) -> Result<Option<Vec<Patch>>, Problem> {
    let length_of = |list: Span| list.start - size_of::<u32>();
    let root = file.root()?;
    let Some(&subgraph) = root.each(field::model::SUBGRAPHS, Ok)?.get(graph) else {
        return Ok(None);
    };
    let nodes = subgraph.vector::<u32>(field::subgraph::NODES)?;
    let outputs = subgraph.vector::<i32>(field::subgraph::OUTPUTS)?;
    if outputs.len() == 0 || nodes.len() == 0 {
        return Ok(None);
    }
    let mut patches = vec![
        (length_of(nodes), node as u32 + 1),
        (length_of(outputs), 1),
        (outputs.start, result),
    ];
    for signature in root.each(field::model::SIGNATURES, Ok)? {
        if signature.number::<u32>(field::signature::SUBGRAPH)? as usize != graph {
            continue;
        }
        let list = signature.vector::<u32>(field::signature::OUTPUTS)?;
        let ports = signature.each(field::signature::OUTPUTS, Ok)?;
        // A port for tensor 0 stores no number that could be overwritten.
        let stored = |port: &Table| Some((port.offset, port.position(field::port::TENSOR)?));
        let Some((port, tensor_at)) = ports.iter().find_map(stored) else {
            return Ok(None);
        };
        patches.extend([
            (length_of(list), 1),
            (list.start, (port - list.start) as u32),
            (tensor_at, result),
        ]);
    }
    Ok(Some(patches))
}

fn write_patched(original: &Path, out: &Path, patches: &[Patch]) -> std::io::Result<()> {
    // Not `fs::copy`, which would carry over a read-only mode.
    let mut copy = File::create(out)?;
    std::io::copy(&mut File::open(original)?, &mut copy)?;
    for (offset, number) in patches {
        copy.seek(SeekFrom::Start(*offset as u64))?;
        copy.write_all(&number.to_le_bytes())?;
    }
    Ok(())
}
