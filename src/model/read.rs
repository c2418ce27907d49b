//! Tells a file's format from its contents, and says what a file that is no model seems to be.

use std::borrow::Cow;
use std::path::Path;

use encoding_rs::UTF_8;

use super::flat::{Source, corrupt};
use super::{Format, Model, Problem, arithmetic, bundle, coreml, gerbil, onnx, tflite};

const RUNNABLE: &str = "a .tflite or .onnx model, or a .litertlm bundle";
const READABLE: &str = "a .tflite or .onnx model, a .litertlm bundle, a Core ML text program \
                        (model.mil, or the .mlmodelc folder that holds one) or a Gerbil graph \
                        saved as JSON";
const LONGEST_TEXT_MIB: usize = 256;
/// A text format shows itself within this many bytes.
const HEAD: usize = 4096;

pub const FOLDER_WITHOUT_PROGRAM: Problem = Problem::WrongType {
    found: "a folder without a model.mil",
    wanted: READABLE,
};

/// The formats that the caller can use.
#[derive(Clone, Copy)]
pub enum Wanted {
    Runnable,
    Any,
}

pub fn model(source: &Source, path: &Path, wanted: Wanted) -> Result<Model, Problem> {
    let bytes = source.bytes();
    let (format, wanted) = match wanted {
        Wanted::Runnable => (runnable_format(bytes), RUNNABLE),
        Wanted::Any => (
            runnable_format(bytes).or_else(|| text_format(bytes)),
            READABLE,
        ),
    };
    let unknown = || explain_unknown(bytes, path, wanted);
    let mut model = Model {
        path: path.to_owned(),
        format: format.ok_or_else(unknown)?,
        size_bytes: bytes.len() as u64,
        ..Model::default()
    };
    match model.format {
        Format::Tflite => tflite::read(source.whole(), None, &mut model)?,
        Format::Litertlm => bundle::read(source.whole(), &mut model)?,
        Format::Onnx => onnx::read(source.whole(), &mut model)?,
        Format::Coreml => coreml::read(&text(bytes)?, &mut model)?,
        Format::Gerbil => gerbil::read(&text(bytes)?, &mut model, unknown)?,
    }
    if model.signatures.is_empty() {
        return Err(Problem::NoGraph);
    }
    arithmetic::add_called_graphs(&mut model.graphs);
    Ok(model)
}

pub fn runnable_format(bytes: &[u8]) -> Option<Format> {
    if bytes.starts_with(bundle::MAGIC) {
        Some(Format::Litertlm)
    } else if tflite::is_tflite(bytes) {
        Some(Format::Tflite)
    } else {
        onnx::is_onnx(bytes).then_some(Format::Onnx)
    }
}

fn text_format(bytes: &[u8]) -> Option<Format> {
    let head = UTF_8.decode(&bytes[..bytes.len().min(HEAD)]).0;
    if coreml::is_program(&head) {
        Some(Format::Coreml)
    } else {
        head.trim_start().starts_with('{').then_some(Format::Gerbil)
    }
}

fn text(bytes: &[u8]) -> Result<Cow<'_, str>, Problem> {
    if bytes.len() > LONGEST_TEXT_MIB << 20 {
        return Err(Problem::TooLong(LONGEST_TEXT_MIB));
    }
    Ok(UTF_8.decode(bytes).0)
}

/// Files that get mistaken for a model, by how they start.
const LOOKALIKES: [(&[u8], &str); 7] = [
    (b"PK\x03\x04", ZIP),
    (b"\0\0\0\0PK\x03\x04", ZIP),
    (b"GGUF", "a GGUF model, which must be converted first"),
    (b"\x1f\x8b", "a gzip archive, which must be unpacked first"),
    (b"<!doctype html", WEB_PAGE),
    (b"<html", WEB_PAGE),
    (b"program(", CORE_ML),
];
const ZIP: &str = "a zip archive (such as a .task bundle), which must be unpacked first";
const CORE_ML: &str = "a Core ML program, which bench can inspect but not run";
const WEB_PAGE: &str = "a web page, probably saved in place of the download";

/// The problem with a file that has none of the `wanted` formats.
fn explain_unknown(bytes: &[u8], path: &Path, wanted: &'static str) -> Problem {
    let starts_with = |prefix: &[u8]| {
        let start = bytes.get(..prefix.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    };
    if starts_with(b"version https://git-lfs") {
        return Problem::LfsPointer;
    }
    let offset = 0;
    let end = bundle::MAGIC.len() as u64;
    let limit = bytes.len() as u64;
    if limit < end && (bytes.contains(&0) || bundle::MAGIC.starts_with(bytes)) {
        return Problem::Truncated { offset, end, limit };
    }
    let lookalike = LOOKALIKES.iter().find(|(prefix, _)| starts_with(prefix));
    if lookalike.is_none() && path.extension().is_some_and(|ending| ending == "onnx") {
        return corrupt(0, "it does not start as an ONNX model does");
    }
    let found = lookalike.map_or("not a model that bench reads", |(_, name)| name);
    Problem::WrongType { found, wanted }
}
