//! The two streams. A reader that leaves early, as `head` does, changes no exit status.

use std::borrow::Cow;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

/// Standard output. Any other failure to write, such as a full disk, is an error.
pub struct Stdout;

impl Stdout {
    /// Writes a file's contents. They reach a pipe or a file exactly, and a terminal defused.
    pub fn write_data(&mut self, bytes: &[u8]) -> io::Result<()> {
        if io::stdout().is_terminal() {
            self.write_all(bytes)
        } else {
            Self::write_exactly(bytes)
        }
    }

    fn write_exactly(bytes: &[u8]) -> io::Result<()> {
        let mut out = io::stdout().lock();
        match out.write_all(bytes).and_then(|()| out.flush()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(io::Error::new(
                error.kind(),
                format!("cannot write to standard output: {error}"),
            )),
            _ => Ok(()),
        }
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Self::write_exactly(&defused(bytes))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The text with each control code written out, as in `\u001b`, which is valid in JSON too. Names
/// in a model and lines of a log may hold codes that a terminal would obey.
fn defused(text: &[u8]) -> Cow<'_, [u8]> {
    // A carriage return alone would let later text hide the start of its line.
    static CONTROL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\r\n|[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]").expect("a test uses it")
    });
    let is_suspect = |byte: &u8| match byte {
        b'\n' | b'\t' => false,
        byte => byte.is_ascii_control() || *byte == 0xc2,
    };
    if !text.iter().any(is_suspect) {
        return Cow::Borrowed(text);
    }
    CONTROL.replace_all(text, |found: &Captures| match &found[0] {
        line_end @ b"\r\n" => line_end.to_vec(),
        // In UTF-8, the second byte of these codes is the code itself.
        code => format!("\\u{:04x}", code[code.len() - 1]).into_bytes(),
    })
}

/// Writes a line to standard error. `eprintln!` would panic if nobody reads it.
pub fn write_to_stderr(line: &str) {
    let _ = io::stderr().write_all(&defused(format!("{line}\n").as_bytes()));
}

/// What to say of a records folder that is missing or empty.
pub fn no_records(folder: &Path) -> String {
    let advice = "`bench run MODEL` creates records, and --records names another folder";
    format!("no records in {}; {advice}", folder.display())
}

/// A line on standard error.
macro_rules! say {
    ($($words:tt)*) => {
        $crate::cli::output::write_to_stderr(&format!($($words)*))
    };
}
pub(super) use say;

#[cfg(test)]
mod tests {
    #[test]
    fn only_line_ends_and_tabs_pass() {
        let defused = super::defused("a\x1b[2J\u{9b}\r°C\t\r\n".as_bytes());
        assert_eq!(*defused, *"a\\u001b[2J\\u009b\\u000d°C\t\r\n".as_bytes());
    }
}
