//! The user's own files: what kind each is, and what identifies them.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::npy;
use crate::files::digest::sha256_of;
use crate::record::DataDigest;
use crate::record::display::bytes;

const MAX_TEXT_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileKind {
    Npy,
    Npz,
    Picture,
}

impl FileKind {
    pub fn by_name(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "npy" => Some(Self::Npy),
            "npz" => Some(Self::Npz),
            "png" | "jpg" | "jpeg" => Some(Self::Picture),
            _ => None,
        }
    }

    pub fn by_content(path: &Path) -> Result<Option<Self>> {
        let starts = [
            (npy::MAGIC, Self::Npy),
            (b"PK\x03\x04", Self::Npz),
            (b"\x89PNG", Self::Picture),
            (b"\xff\xd8\xff", Self::Picture),
        ];
        let mut start = Vec::new();
        open(path)?.take(8).read_to_end(&mut start)?;
        let found = starts.iter().find(|(magic, _)| start.starts_with(magic));
        Ok(found.map(|(_, kind)| *kind))
    }
}

/// Refuses anything but a regular file, since opening a named pipe would block.
pub fn open(path: &Path) -> Result<BufReader<File>> {
    let unreadable = || format!("cannot read {}", path.display());
    let is_file = path.metadata().with_context(unreadable)?.is_file();
    ensure!(is_file, "{} is not a regular file", path.display());
    Ok(BufReader::new(File::open(path).with_context(unreadable)?))
}

/// A text without its byte order mark, and with Unix line ends.
pub fn read_text(path: &Path) -> Result<String> {
    let mut stored = Vec::new();
    let name = path.display();
    (open(path)?.take(MAX_TEXT_BYTES + 1)).read_to_end(&mut stored)?;
    ensure!(
        stored.len() as u64 <= MAX_TEXT_BYTES,
        "{name} is larger than the limit of {} for a text",
        bytes(MAX_TEXT_BYTES)
    );
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&stored);
    ensure!(
        !is_malformed && !text.contains('\0'),
        "{name} is not UTF-8 text; save it as UTF-8"
    );
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// One file has its own sha256. Several have that of their names, sizes and contents.
pub fn digest(files: &[(String, PathBuf)]) -> Result<Option<DataDigest>> {
    let mut hasher = Sha256::new();
    let mut size_bytes = 0;
    for (name, path) in files {
        let mut reader = open(path)?;
        let size = reader.get_ref().metadata()?.len();
        if files.len() == 1 {
            return Ok(Some(DataDigest {
                sha256: sha256_of(path)?,
                size_bytes: size,
            }));
        }
        hasher.update(format!("{name}\0{size}\0"));
        while let piece @ [_, ..] = reader.fill_buf()? {
            let length = piece.len();
            hasher.update(piece);
            reader.consume(length);
        }
        size_bytes += size;
    }
    let sha256 = hex::encode(hasher.finalize());
    Ok((!files.is_empty()).then_some(DataDigest { sha256, size_bytes }))
}
