//! A model file's bytes, and what a file that is no model seems to be.

use std::fs::File;
use std::io::ErrorKind;
use std::ops::Deref;
use std::path::Path;

use memmap2::Mmap;

use super::Problem;

/// A whole file, mapped read-only.
pub struct Mapped(Mmap);

impl Mapped {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        // Asked before opening, which would block on a named pipe.
        let metadata = path.metadata().map_err(|error| match error.kind() {
            ErrorKind::NotFound => Problem::Missing,
            _ => Problem::Unreadable(error),
        })?;
        if !metadata.is_file() {
            return Err(Problem::NotAFile);
        }
        if metadata.len() == 0 {
            return Err(Problem::Empty);
        }
        let file = File::open(path).map_err(Problem::Unreadable)?;
        #[allow(unsafe_code)]
        // SAFETY: the map lives only while the graph is read, and every offset taken from it is
        // checked before use. Like the runtime, we trust that nobody shortens the file meanwhile.
        let map = unsafe { Mmap::map(&file) }.map_err(Problem::Unreadable)?;
        Ok(Self(map))
    }

    /// Unmaps the pages read so far. The kernel maps many pages around each one that is touched,
    /// so the small headers between the weights would otherwise make the weights resident.
    pub fn release(&self) {
        #[cfg(unix)]
        #[allow(unsafe_code)]
        // SAFETY: the map is shared and read-only, so dropped pages come back unchanged.
        let _ = unsafe { self.0.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
    }
}

impl Deref for Mapped {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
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
    (b"program(", "a Core ML program, which LiteRT cannot run"),
];
const ZIP: &str = "a zip archive (such as a .task bundle), which must be unpacked first";
const WEB_PAGE: &str = "a web page, probably saved in place of the download";

/// The problem with a file that has none of the `wanted` formats.
pub fn explain_unknown(bytes: &[u8], wanted: &'static str) -> Problem {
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
    let found = LOOKALIKES
        .iter()
        .find(|(prefix, _)| starts_with(prefix))
        .map_or("not a model that bench reads", |(_, name)| name);
    Problem::WrongType { found, wanted }
}
