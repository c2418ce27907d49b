//! Cuts a stream into numbered lines, whatever ends them.

use std::borrow::Cow;
use std::io::{ErrorKind, Read};
use std::sync::LazyLock;

use encoding_rs::Decoder;
use regex::Regex;

use super::log_error::{LogError, MAX_LINE_BYTES};

const BUFFER_BYTES: usize = 64 << 10;

/// On AMD's Zen 3, the kernel's copy into an unaligned buffer can be four times as slow.
#[repr(align(4096))]
struct Buffer([u8; BUFFER_BYTES]);

pub struct Lines<R> {
    input: R,
    bytes: Box<Buffer>,
    /// Gone once the stream has ended.
    decoder: Option<Decoder>,
    /// Whole lines, of which those from `position` on are still to come.
    block: String,
    position: usize,
    /// The start of the line after the block.
    unfinished: String,
    newlines: u64,
    /// Carriage returns since the last text. They end lines of their own unless a newline follows.
    returns: u64,
}

impl<R: Read> Lines<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            bytes: Box::new(Buffer([0; BUFFER_BYTES])),
            decoder: Some(encoding_rs::UTF_8.new_decoder()),
            block: String::new(),
            position: 0,
            unfinished: String::new(),
            newlines: 0,
            returns: 0,
        }
    }

    /// The next line that is not empty, and its number. After an error, the rest of that line.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<(u64, &str)>, LogError> {
        loop {
            let next = self.block.as_bytes().get(self.position).copied();
            match next {
                Some(b'\n') => {
                    self.newlines += 1;
                    self.returns = 0;
                }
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
    #[cold]
    fn refill(&mut self) -> Result<bool, LogError> {
        std::mem::swap(&mut self.block, &mut self.unfinished);
        self.unfinished.clear();
        self.position = 0;
        while let Some(decoder) = &mut self.decoder {
            let length = match self.input.read(&mut self.bytes.0) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                length => length?,
            };
            let old = self.block.len();
            // The room reserved holds all of it, so the decoder's report says nothing.
            self.block
                .reserve(decoder.max_utf8_buffer_length(length).unwrap_or_default());
            let _ = decoder.decode_to_string(&self.bytes.0[..length], &mut self.block, length == 0);
            if length == 0 {
                self.decoder = None;
            } else if let Some(last) = memchr::memrchr2(b'\n', b'\r', &self.block.as_bytes()[old..])
            {
                self.unfinished.push_str(&self.block[old + last + 1..]);
                self.block.truncate(old + last + 1);
                break;
            } else if self.block.len() > MAX_LINE_BYTES {
                self.block.clear();
                return Err(LogError::LineTooLong(self.newlines + self.returns + 1));
            }
        }
        make_plain(&mut self.block);
        Ok(!self.block.is_empty() || self.decoder.is_some())
    }
}

/// Removes a terminal's escape codes, the fixed spaces of a copy from a web page, and the job and
/// the step that `gh run view --log` puts before each time stamp. Clean lines cost nothing here.
fn make_plain(text: &mut String) {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;?]*[A-Za-z]"));
    static COLUMNS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?mR)^[^\t\r\n]+\t[^\t\r\n]+\t(\x{feff}?[0-9-]{10}T)"));
    if memchr::memchr3(0x1b, 0xc2, b'\t', text.as_bytes()).is_none() {
        return;
    }
    if memchr::memchr2(0x1b, 0xc2, text.as_bytes()).is_some() {
        *text = ESCAPE.replace_all(text, "").replace('\u{a0}', " ");
    }
    if memchr::memchr(b'\t', text.as_bytes()).is_some()
        && let Cow::Owned(plain) = COLUMNS.replace_all(text, "$1")
    {
        *text = plain;
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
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
