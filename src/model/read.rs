//! Tells a file's format from its contents, and says what a file that is no model seems to be.

use std::path::Path;

use super::flat::{Source, corrupt};
use super::{Contents, Format, Problem, arithmetic, bundle, coreml, gerbil, onnx, tflite};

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

pub type Reader = fn(&Source, &Path) -> Result<(Format, Contents), Problem>;

pub fn runnable(source: &Source, path: &Path) -> Result<(Format, Contents), Problem> {
    let found = binary(source)?.ok_or_else(|| explain_unknown(source.bytes(), path, RUNNABLE))?;
    with_graph(found)
}

pub fn any(source: &Source, path: &Path) -> Result<(Format, Contents), Problem> {
    let found = match binary(source)? {
        None => text(source.bytes())?,
        found => found,
    };
    with_graph(found.ok_or_else(|| explain_unknown(source.bytes(), path, READABLE))?)
}

fn binary(source: &Source) -> Result<Option<(Format, Contents)>, Problem> {
    let mut contents = Contents::default();
    let format = if bundle::is_bundle(source.bytes()) {
        bundle::read(source.whole(), &mut contents)?;
        Format::Litertlm
    } else if tflite::is_tflite(source.bytes()) {
        tflite::read(source.whole(), None, &mut contents)?;
        Format::Tflite
    } else if onnx::is_onnx(source.bytes()) {
        contents = onnx::read(source)?;
        Format::Onnx
    } else {
        return Ok(None);
    };
    arithmetic::add_called_graphs(&mut contents.graphs);
    Ok(Some((format, contents)))
}

fn text(bytes: &[u8]) -> Result<Option<(Format, Contents)>, Problem> {
    let decode = |bytes| encoding_rs::UTF_8.decode(bytes).0;
    let head = decode(&bytes[..bytes.len().min(HEAD)]);
    let is_program = coreml::is_program(&head);
    if !is_program && !head.trim_start().starts_with('{') {
        return Ok(None);
    }
    if bytes.len() > LONGEST_TEXT_MIB << 20 {
        return Err(Problem::TooLong(LONGEST_TEXT_MIB));
    }
    let text = decode(bytes);
    Ok(match is_program {
        true => Some((Format::Coreml, coreml::read(&text)?)),
        false => gerbil::read(&text)?.map(|contents| (Format::Gerbil, contents)),
    })
}

fn with_graph(found: (Format, Contents)) -> Result<(Format, Contents), Problem> {
    match found.1.signatures.is_empty() {
        true => Err(Problem::NoGraph),
        false => Ok(found),
    }
}

/// Files that get mistaken for a model, by how they start.
const LOOKALIKES: [(&[u8], &str); 7] = [
    (b"PK\x03\x04", ZIP),
    (b"\0\0\0\0PK\x03\x04", ZIP),
    (b"GGUF", "a GGUF model, which must be converted first"),
    (b"\x1f\x8b", "a gzip archive, which must be unpacked first"),
    (b"<!doctype html", WEB_PAGE),
    (b"<html", WEB_PAGE),
    (
        b"program(",
        "a Core ML program, which bench can inspect but not run",
    ),
];
const ZIP: &str = "a zip archive (such as a .task bundle), which must be unpacked first";
const WEB_PAGE: &str = "a web page, probably saved in place of the download";

/// The problem with a file that has none of the `wanted` formats.
fn explain_unknown(bytes: &[u8], path: &Path, wanted: &'static str) -> Problem {
    const MAGIC_LENGTH: u64 = 8;
    let starts_with = |prefix: &[u8]| {
        bytes
            .get(..prefix.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    };
    if starts_with(b"version https://git-lfs") {
        return Problem::LfsPointer;
    }
    let limit = bytes.len() as u64;
    if limit < MAGIC_LENGTH && (bytes.contains(&0) || b"LITERTLM".starts_with(bytes)) {
        return Problem::Truncated {
            offset: 0,
            end: MAGIC_LENGTH,
            limit,
        };
    }
    let lookalike = LOOKALIKES.iter().find(|(prefix, _)| starts_with(prefix));
    if lookalike.is_none() && path.extension().is_some_and(|ending| ending == "onnx") {
        return corrupt(0, "it does not start as an ONNX model does");
    }
    let found = lookalike.map_or("not a model that bench reads", |(_, name)| name);
    Problem::WrongType { found, wanted }
}
