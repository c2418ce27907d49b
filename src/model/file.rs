//! A model file's bytes.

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
        // checked before use. If the file is shortened meanwhile, `cli::signals` ends the program.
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
