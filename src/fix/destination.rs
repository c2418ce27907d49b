//! Where a new model goes.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::plan::subject::Subject;
use crate::plan::suite::is_remote;

const DRAFT_PREFIX: &str = ".bench-fix-";
const RANDOM_LETTERS: usize = 6;
/// A new folder is empty and unlocked for a moment.
const TIME_TO_LOCK: Duration = Duration::from_secs(10);

pub struct Destination(PathBuf);

/// A model that is being proved. It has the destination's name, in a hidden folder beside it, so
/// that one rename puts it in place. It is removed when this is dropped.
pub struct Draft {
    pub path: PathBuf,
    _folder: TempDir,
    /// The system frees it when we end, however we end. That tells an abandoned folder from ours.
    _lock: File,
}

impl Destination {
    /// Without a chosen path, the original's name gets this `extension`, such as `fixed.tflite`.
    pub fn new(chosen: Option<&Path>, original: &Subject, extension: &str) -> Result<Self> {
        let beside = if is_remote(&original.entry.path) {
            &original.info.artifact
        } else {
            &original.entry.path
        };
        let destination = Self(match chosen {
            Some(path) => path.to_owned(),
            None => Path::new(beside).with_extension(extension),
        });
        let path = &destination.0;
        let shown = destination.0.display();
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        ensure!(
            identity(path) != identity(&original.file.path),
            "{shown} is the input model, which is never overwritten; choose another path with -o"
        );
        ensure!(
            (path.is_file() || !path.exists()) && !shown.to_string().ends_with('/'),
            "-o takes the name of a file, but {shown} is a folder or a device"
        );
        ensure!(
            destination.folder().is_dir(),
            "cannot write {shown}: the folder {} does not exist",
            destination.folder().display()
        );
        destination.remove_abandoned_drafts();
        Ok(destination)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn draft(&self) -> Result<Draft> {
        let folder = tempfile::Builder::new()
            .prefix(DRAFT_PREFIX)
            .rand_bytes(RANDOM_LETTERS)
            .tempdir_in(self.folder())
            .with_context(|| self.cannot_write())?;
        let lock = File::open(folder.path()).with_context(|| self.cannot_write())?;
        // On a file system without locks, no other run can take the lock either.
        let _ = lock.lock();
        Ok(Draft {
            path: folder.path().join(self.0.file_name().unwrap_or_default()),
            _folder: folder,
            _lock: lock,
        })
    }

    pub fn put_in_place(&self, draft: &Draft) -> Result<PathBuf> {
        std::fs::rename(&draft.path, &self.0).with_context(|| self.cannot_write())?;
        Ok(self.0.clone())
    }

    /// Removes what runs that were killed have left in the destination's folder.
    fn remove_abandoned_drafts(&self) {
        for entry in std::fs::read_dir(self.folder())
            .into_iter()
            .flatten()
            .flatten()
        {
            let name = entry.file_name();
            let letters = name
                .to_str()
                .and_then(|name| name.strip_prefix(DRAFT_PREFIX));
            let is_draft = letters.is_some_and(|letters| letters.len() == RANDOM_LETTERS)
                && entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_draft && is_abandoned(&entry.path()).unwrap_or(false) {
                let _ = std::fs::remove_dir_all(entry.path());
            }
        }
    }

    fn folder(&self) -> &Path {
        let parent = self.0.parent().filter(|parent| *parent != Path::new(""));
        parent.unwrap_or(Path::new("."))
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}; -o chooses another path", self.0.display())
    }
}

fn is_abandoned(folder: &Path) -> std::io::Result<bool> {
    let age = folder.metadata()?.modified()?.elapsed();
    let is_old = age.is_ok_and(|age| age > TIME_TO_LOCK);
    let has_files = folder.read_dir()?.next().is_some();
    Ok((is_old || has_files) && File::open(folder)?.try_lock().is_ok())
}
