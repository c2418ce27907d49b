//! Tells what a file that a user has saved holds, by how it starts.

use std::io::{Cursor, Read};

use super::{Facts, LogError, read_log, read_result_file};

/// Enough to hold any result file.
const HEAD_BYTES: u64 = 1 << 20;

/// A record or a table, as against a log.
pub fn is_json(start: &[u8]) -> bool {
    let (text, ..) = encoding_rs::UTF_8.decode(start);
    text.trim_start().starts_with('{')
}

/// The processes of a log, or the one in a protobuf result file.
pub fn read_processes(
    mut input: impl Read,
) -> Result<impl Iterator<Item = Result<Facts, LogError>>, LogError> {
    let mut head = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    if crate::model::is_runnable(&head) {
        return Err(LogError::IsAModel);
    }
    let result = read_result_file(&head);
    let log = (result.is_none()).then(|| read_log(Cursor::new(head).chain(input)));
    Ok(result.map(Ok).into_iter().chain(log.into_iter().flatten()))
}
