//! Where the fixed model goes.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::plan::subject::Subject;
use crate::plan::suite::is_remote;

pub struct Destination(PathBuf);

/// A model that is being proved. It has the destination's name, in a hidden folder beside it, so
/// that one rename puts it in place. It is removed when this is dropped.
pub struct Draft {
    pub path: PathBuf,
    _folder: TempDir,
}

impl Destination {
    /// Without a chosen path, `model.tflite` becomes `model.fixed.tflite`.
    pub fn new(chosen: Option<&Path>, original: &Subject) -> Result<Self> {
        let usual = || {
            let beside = if is_remote(&original.entry.path) {
                &original.info.artifact
            } else {
                &original.entry.path
            };
            Path::new(beside).with_extension(if original.is_language_model() {
                "fixed.litertlm"
            } else {
                "fixed.tflite"
            })
        };
        let destination = Self(chosen.map_or_else(usual, Path::to_owned));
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
        Ok(destination)
    }

    pub fn draft(&self) -> Result<Draft> {
        let folder = tempfile::Builder::new()
            .prefix(".bench-fix-")
            .tempdir_in(self.folder())
            .with_context(|| self.cannot_write())?;
        Ok(Draft {
            path: folder.path().join(self.0.file_name().unwrap_or_default()),
            _folder: folder,
        })
    }

    pub fn put_in_place(self, draft: Draft) -> Result<PathBuf> {
        std::fs::rename(&draft.path, &self.0).with_context(|| self.cannot_write())?;
        Ok(self.0)
    }

    fn folder(&self) -> &Path {
        let parent = self.0.parent().filter(|parent| *parent != Path::new(""));
        parent.unwrap_or(Path::new("."))
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}; -o chooses another path", self.0.display())
    }
}
