//! The two streams. A reader that leaves early, as `head` does, changes no exit status.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

/// Standard output. Any other failure to write, such as a full disk, is an error.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut out = io::stdout().lock();
        match out.write_all(bytes).and_then(|()| out.flush()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(io::Error::new(
                error.kind(),
                format!("cannot write to standard output: {error}"),
            )),
            _ => Ok(bytes.len()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What to say of a records folder that is missing or empty.
pub fn no_records(folder: &Path) -> String {
    let advice = "`bench run MODEL` creates records, and --records names another folder";
    format!("no records in {}; {advice}", folder.display())
}

/// A line on standard error. `eprintln!` would panic if nobody reads it.
macro_rules! say {
    ($($words:tt)*) => {
        _ = std::io::Write::write_fmt(
            &mut std::io::stderr(),
            format_args!("{}\n", format_args!($($words)*)),
        )
    };
}
pub(super) use say;
