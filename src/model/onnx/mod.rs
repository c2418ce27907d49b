//! `.onnx` models.

mod external;
mod field;
mod graphs;
mod ops;
mod proto;
mod tensors;
#[cfg(test)]
mod tests;

pub use external::ExternalFile;

use super::flat::{Span, corrupt};
use super::{Model, Problem, Signature};
use proto::Message;

/// ONNX has no signatures, so the graph's inputs and outputs get this name.
const SIGNATURE: &str = "main";
/// From this version of the format on, a model must say which operator sets it uses.
const FIRST_WITH_OPSETS: i64 = 3;

/// ONNX has no magic number. Its first field is the format's version, and the producer's name or
/// another of the model's fields follows.
pub fn is_onnx(bytes: &[u8]) -> bool {
    const SECOND_KEYS: [u8; 7] = [0x12, 0x1a, 0x22, 0x28, 0x32, 0x3a, 0x42];
    matches!(bytes, [0x08, 1..32, key, ..] if SECOND_KEYS.contains(key))
}

pub fn read(span: Span, model: &mut Model) -> Result<(), Problem> {
    let root = Message { span };
    let main = root.message(field::model::GRAPH)?;
    model.metadata.push(("producer".into(), producer(root)?));
    let mut functions = Vec::new();
    let mut has_opset = false;
    root.each(|part| {
        match part.number {
            field::model::FUNCTION => functions.push(part.message()?),
            field::model::METADATA => model.metadata.push(entry(part.message()?)?),
            field::model::OPSET => {
                has_opset = true;
                model.metadata.push(opset(part.message()?)?);
            }
            _ => return Ok(()),
        }
        span.spend(size_of::<(String, String)>())
    })?;
    model.metadata.retain(|(_, value)| !value.is_empty());
    let needs_opset = root.integer(field::model::IR_VERSION)? >= Some(FIRST_WITH_OPSETS);
    let Some(main) = main.filter(|_| has_opset || !needs_opset) else {
        let what = "the file ends before its graph and its operator set";
        return Err(corrupt(span.len(), what));
    };
    let reader = graphs::GraphReader::read(main, &functions)?;
    // The ports' copies of the tensors' names need no budget: a name was read for each port.
    model.signatures = vec![Signature::of_whole(SIGNATURE, 0, &reader.graphs[0])];
    model.graphs = reader.graphs;
    model.external_files = reader.files.files;
    Ok(())
}

fn producer(model: Message) -> Result<String, Problem> {
    let name = model.text(field::model::PRODUCER_NAME)?;
    let version = model.text(field::model::PRODUCER_VERSION)?;
    Ok(format!("{name} {version}").trim().to_owned())
}

fn opset(message: Message) -> Result<(String, String), Problem> {
    let key = format!("opset {}", message.text(field::opset::DOMAIN)?);
    let version = message.integer(field::opset::VERSION)?.unwrap_or_default();
    Ok((key.trim_end().to_owned(), version.to_string()))
}

/// A long value, such as a vocabulary, is shown by its size.
fn entry(message: Message) -> Result<(String, String), Problem> {
    const LONGEST_SHOWN: usize = 256;
    let value = match message.message(field::entry::VALUE)? {
        Some(value) if value.span.len() > LONGEST_SHOWN => format!("({} bytes)", value.span.len()),
        _ => message.text(field::entry::VALUE)?,
    };
    Ok((message.text(field::entry::KEY)?, value))
}
