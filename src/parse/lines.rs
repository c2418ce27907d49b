//! Cuts a stream into numbered lines, whatever ends them.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::LogError;

/// The longest real lines, refusals with fused tensor names, are a few kilobytes.
pub const MAX_LINE_BYTES: usize = 4 << 20;
const BUFFER_BYTES: usize = 64 << 10;

pub struct Lines<R> {
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    line: Vec<u8>,
    newlines: u64,
    /// Carriage returns since the last text. They end lines of their own unless a newline follows.
    returns: u64,
}

impl<R: Read> Lines<R> {
    pub fn new(input: R) -> Self {
        Self {
            input: BufReader::with_capacity(BUFFER_BYTES, decoded(input)),
            line: Vec::new(),
            newlines: 0,
            returns: 0,
        }
    }

    /// The next line that is not empty, and its number. After an error, the rest of that line.
    pub fn next(&mut self) -> Result<Option<(u64, &str)>, LogError> {
        self.line.clear();
        loop {
            let buffer = self.input.fill_buf()?;
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            if end == Some(0) && self.line.is_empty() {
                if buffer[0] == b'\n' {
                    self.newlines += 1;
                    self.returns = 0;
                } else {
                    self.returns += 1;
                }
                self.input.consume(1);
                continue;
            }
            let length = end.unwrap_or(buffer.len());
            self.line.extend_from_slice(&buffer[..length]);
            self.input.consume(length);
            self.newlines += std::mem::take(&mut self.returns);
            let number = self.newlines + 1;
            if self.line.len() > MAX_LINE_BYTES {
                return Err(LogError::LineTooLong(number));
            }
            if self.line.is_empty() {
                return Ok(None);
            }
            if end.is_some() || length == 0 {
                return Ok(Some((
                    number,
                    str::from_utf8(&self.line).unwrap_or_default(),
                )));
            }
        }
    }
}

/// The stream as valid UTF-8.
pub fn decoded<R: Read>(input: R) -> DecodeReaderBytes<R, Vec<u8>> {
    DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .strip_bom(true)
        .build_with_buffer(input, vec![0; BUFFER_BYTES])
        .expect("the buffer holds more than one character")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_end_gives_the_same_numbers() {
        for end in ["\n", "\r\n", "\r\r\n", "\r"] {
            let text = ["a", "", "b", "c"].join(end);
            let mut lines = Lines::new(text.as_bytes());
            for expected in [Some((1, "a")), Some((3, "b")), Some((4, "c")), None] {
                assert_eq!(lines.next().unwrap(), expected, "{end:?}");
            }
        }
    }

    #[test]
    fn an_endless_line_is_refused() {
        let mut lines = Lines::new(std::io::repeat(b'x'));
        assert!(matches!(lines.next(), Err(LogError::LineTooLong(1))));
    }
}
