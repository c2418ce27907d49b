//! A folder of samples, whose sub-folders are the classes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};

use super::input_file::MAX_SAMPLES;
use super::labels::ClassFolder;
use super::source::FileKind;

/// Python, archivers, file systems and network drives leave these among a user's own folders.
const SYSTEM_FOLDERS: [&str; 13] = [
    "__pycache__",
    "__MACOSX",
    "@eaDir",
    "@tmp",
    "@Recycle",
    "@Recently-Snapshot",
    "@__thumb",
    "#recycle",
    "#snapshot",
    "$RECYCLE.BIN",
    "System Volume Information",
    "lost+found",
    "node_modules",
];

#[derive(Default)]
pub struct Listing {
    /// In the order of their names.
    pub samples: Vec<SampleFile>,
    pub classes: Vec<ClassFolder>,
    /// The files that are no samples.
    pub skipped: Vec<PathBuf>,
}

pub struct SampleFile {
    pub path: PathBuf,
    pub kind: FileKind,
    /// A position in [`Listing::classes`].
    pub folder: Option<usize>,
}

pub fn list(folder: &Path) -> Result<Listing> {
    let mut names = Vec::new();
    let mut samples = Vec::new();
    let mut skipped = Vec::new();
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(is_users_own) {
        let entry = match entry {
            Err(error) if is_stray(&error) => continue,
            entry => entry.with_context(|| format!("cannot read {}", folder.display()))?,
        };
        let depth = entry.depth();
        if entry.file_type().is_dir() {
            if depth == 1 {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        } else if let Some(kind) = FileKind::by_name(entry.path()) {
            samples.push(SampleFile {
                path: entry.into_path(),
                kind,
                folder: (depth > 1).then(|| names.len() - 1),
            });
        } else {
            skipped.push(entry.into_path());
        }
        ensure!(
            (samples.len() + skipped.len()) as u64 <= MAX_SAMPLES,
            "{} holds more than the limit of {MAX_SAMPLES} files",
            folder.display()
        );
    }
    ensure!(
        !samples.is_empty(),
        "{} holds no .npy, .npz, .png or .jpg file",
        folder.display()
    );
    if samples.iter().any(|sample| sample.folder.is_some()) {
        let unclassed = samples.extract_if(.., |sample| sample.folder.is_none());
        skipped.extend(unclassed.map(|sample| sample.path));
    } else {
        names.clear();
    }
    Ok(Listing {
        samples,
        classes: ClassFolder::numbered(names),
        skipped,
    })
}

fn is_ignored(name: &str) -> bool {
    name.starts_with('.')
        || SYSTEM_FOLDERS
            .iter()
            .any(|it| it.eq_ignore_ascii_case(name))
}

fn is_users_own(entry: &DirEntry) -> bool {
    entry.depth() == 0 || !is_ignored(&entry.file_name().to_string_lossy())
}

/// A broken link that would have been no sample.
fn is_stray(error: &walkdir::Error) -> bool {
    let is_missing = |error: &std::io::Error| error.kind() == std::io::ErrorKind::NotFound;
    error.io_error().is_some_and(is_missing) && error.path().and_then(FileKind::by_name).is_none()
}
