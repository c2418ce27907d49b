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

use super::flat::{Source, corrupt};
use super::{Contents, Problem, Signature};
use proto::Message;

/// ONNX has no signatures, so the graph's inputs and outputs get this name.
const SIGNATURE: &str = "main";
/// From this version of the format on, a model must say which operator sets it uses.
const FIRST_WITH_OPSETS: i64 = 3;

/// ONNX has no magic number. Its first field is the format's version, and the producer's name or
/// another of the model's fields follows.
pub fn is_onnx(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [
            0x08,
            1..32,
            0x12 | 0x1a | 0x22 | 0x28 | 0x32 | 0x3a | 0x42,
            ..
        ]
    )
}

pub fn read<'a>(source: &'a Source<'a>) -> Result<Contents, Problem> {
    let model = Message::whole(source);
    let main = model.message(field::model::GRAPH)?;
    let mut metadata = vec![("producer".to_owned(), producer(model)?)];
    let (mut functions, mut has_opset) = (Vec::new(), false);
    model.each(|part| {
        match part.number {
            field::model::FUNCTION => functions.push(part.message()?),
            field::model::METADATA => metadata.push(entry(part.message()?)?),
            field::model::OPSET => {
                has_opset = true;
                metadata.push(opset(part.message()?)?);
            }
            _ => return Ok(()),
        }
        model.spend(size_of::<(String, String)>())
    })?;
    metadata.retain(|(_, value)| !value.is_empty());
    let needs_opset = model.integer(field::model::IR_VERSION)? >= Some(FIRST_WITH_OPSETS);
    let Some(main) = main.filter(|_| has_opset || !needs_opset) else {
        let what = "the file ends before its graph and its operator set";
        return Err(corrupt(model.span.len(), what));
    };
    let reader = graphs::Reader::read(main, &functions)?;
    // Each port takes a copy of its tensor's name, and a name was read for each port.
    let signature = Signature::of_whole(SIGNATURE, 0, &reader.graphs[0]);
    Ok(Contents {
        signatures: vec![signature],
        graphs: reader.graphs,
        external_files: reader.files.files,
        metadata,
        ..Contents::default()
    })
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
