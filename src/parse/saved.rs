//! Tells what a file that a user has saved holds, by how it starts.

use std::io::{Cursor, Error, Read};

use flate2::read::MultiGzDecoder;

use super::{Facts, LogError, read_log, read_result_file};

/// Enough to hold any result file.
const HEAD_BYTES: u64 = 1 << 20;

const OTHER_ARCHIVES: [(&[u8], &str); 4] = [
    (b"PK\x03\x04", "zip"),
    (b"\xfd7zXZ\0", "xz"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"BZh9", "bzip2"),
];

/// A record or a table, as against a log.
pub fn is_json(start: &[u8]) -> bool {
    let (text, ..) = encoding_rs::UTF_8.decode(start);
    text.trim_start().starts_with('{')
}

pub fn is_gzip(start: &[u8]) -> bool {
    start.starts_with(b"\x1f\x8b")
}

/// The input, unpacked if it is a gzip file, and whether it is one.
pub fn unpacked<'a>(mut input: impl Read + 'a) -> std::io::Result<(Box<dyn Read + 'a>, bool)> {
    let mut start = Vec::new();
    input.by_ref().take(2).read_to_end(&mut start)?;
    let packed = is_gzip(&start);
    let whole = Cursor::new(start).chain(input);
    Ok(if packed {
        (Box::new(Gzip(MultiGzDecoder::new(whole))), true)
    } else {
        (Box::new(whole), false)
    })
}

/// Names the format in its errors, which the decoder does not.
struct Gzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let named = |error: Error| {
            Error::new(
                error.kind(),
                format!("this gzip file cannot be unpacked: {error}"),
            )
        };
        self.0.read(buffer).map_err(named)
    }
}

/// The runs in a log, or the one in a protobuf result file.
pub fn read_processes<'a>(
    input: impl Read + 'a,
) -> Result<impl Iterator<Item = Result<Facts, LogError>> + 'a, LogError> {
    let (mut input, was_packed) = unpacked(input)?;
    let mut head = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    if crate::model::is_runnable(&head) {
        return Err(LogError::IsAModel);
    }
    if let Some((_, format)) = OTHER_ARCHIVES
        .iter()
        .find(|(magic, _)| head.starts_with(magic))
    {
        return Err(LogError::Archive(format));
    }
    if was_packed && is_json(&head) {
        return Err(LogError::PackedJson);
    }
    let result = read_result_file(&head);
    let log = (result.is_none()).then(|| read_log(Cursor::new(head).chain(input)));
    Ok(result.map(Ok).into_iter().chain(log.into_iter().flatten()))
}
