//! Cuts a stream into numbered lines, whatever ends them.

use std::io::Read;
use std::sync::LazyLock;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use regex::Regex;

use super::LogError;

/// The longest real lines, refusals with fused tensor names, are a few kilobytes.
pub const MAX_LINE_BYTES: usize = 4 << 20;
const BUFFER_BYTES: usize = 64 << 10;

pub struct Lines<R> {
    input: DecodeReaderBytes<R, Vec<u8>>,
    /// Whole lines, of which those from `position` on are still to come.
    block: String,
    position: usize,
    /// The start of the line after the block.
    unfinished: Vec<u8>,
    newlines: u64,
    /// Carriage returns since the last text. They end lines of their own unless a newline follows.
    returns: u64,
}

impl<R: Read> Lines<R> {
    pub fn new(input: R) -> Self {
        Self {
            input: decoded(input),
            block: String::new(),
            position: 0,
            unfinished: Vec::new(),
            newlines: 0,
            returns: 0,
        }
    }

    /// The next line that is not empty, and its number. After an error, the rest of that line.
    pub fn next(&mut self) -> Result<Option<(u64, &str)>, LogError> {
        loop {
            let next = self.block.as_bytes().get(self.position).copied();
            match next {
                Some(b'\n') => (self.newlines, self.returns) = (self.newlines + 1, 0),
                Some(b'\r') => self.returns += 1,
                Some(_) => break,
                None if self.refill()? => continue,
                None => return Ok(None),
            }
            self.position += 1;
        }
        let rest = &self.block[self.position..];
        let length = memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
        self.position += length;
        self.newlines += std::mem::take(&mut self.returns);
        Ok(Some((self.newlines + 1, &rest[..length])))
    }

    /// False at the end of the stream.
    fn refill(&mut self) -> Result<bool, LogError> {
        let end = loop {
            let old = self.unfinished.len();
            self.unfinished.reserve(BUFFER_BYTES);
            let mut input = self.input.by_ref().take(BUFFER_BYTES as u64);
            if input.read_to_end(&mut self.unfinished)? == 0 {
                break old;
            }
            if let Some(last) = memchr::memrchr2(b'\n', b'\r', &self.unfinished[old..]) {
                break old + last + 1;
            }
            if self.unfinished.len() > MAX_LINE_BYTES {
                self.unfinished.clear();
                return Err(LogError::LineTooLong(self.newlines + self.returns + 1));
            }
        };
        let rest = self.unfinished.split_off(end);
        let block = std::mem::replace(&mut self.unfinished, rest);
        (self.block, self.position) = (plain(String::from_utf8(block).unwrap_or_default()), 0);
        Ok(end > 0)
    }
}

/// Without a terminal's escape codes, or the fixed spaces of a copy from a web page.
fn plain(text: String) -> String {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").expect("a valid pattern"));
    match memchr::memchr2(0x1b, 0xc2, text.as_bytes()) {
        Some(_) => ESCAPE.replace_all(&text, "").replace('\u{a0}', " "),
        None => text,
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
    fn lines_are_whole_across_blocks() {
        let line = "é└".repeat(7);
        let text = format!("{line}\r\n").repeat(10_000);
        let mut lines = Lines::new(text.as_bytes());
        for number in 1..=10_000 {
            assert_eq!(lines.next().unwrap(), Some((number, line.as_str())));
        }
        assert_eq!(lines.next().unwrap(), None);
    }

    #[test]
    fn an_endless_line_is_refused() {
        let mut lines = Lines::new(std::io::repeat(b'x'));
        assert!(matches!(lines.next(), Err(LogError::LineTooLong(1))));
    }
}
