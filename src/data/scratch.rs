//! A folder for converted data, which lasts as long as the plan that uses it.

use std::fs::File;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempDir};

use crate::files::cache;

/// The folder is made at its first use. It is in the cache, since `/tmp` may be memory.
#[derive(Debug, Default)]
pub struct Scratch(OnceLock<(TempDir, File)>);

impl Scratch {
    /// A new file, which is removed when it is dropped.
    pub fn file(&self) -> Result<NamedTempFile> {
        let root = cache::root().join("work");
        let create = || {
            if let Some((folder, _)) = self.0.get() {
                return NamedTempFile::new_in(folder);
            }
            std::fs::create_dir_all(&root)?;
            let folder = tempfile::tempdir_in(&root)?;
            // The next run removes the folders here that nobody has locked.
            let lock = File::open(folder.path())?;
            lock.lock()?;
            NamedTempFile::new_in(&self.0.get_or_init(|| (folder, lock)).0)
        };
        create().with_context(|| {
            let root = root.display();
            format!("cannot write to {root}; BENCH_CACHE chooses another folder")
        })
    }
}
