//! A folder of samples, whose sub-folders are the classes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};

use super::input_file::MAX_SAMPLES;
use super::source::FileKind;

pub struct SampleFile {
    pub path: PathBuf,
    pub kind: FileKind,
    pub class: Option<u32>,
}

/// The samples in the order of their names, and the files that are no samples.
pub fn list(folder: &Path) -> Result<(Vec<SampleFile>, Vec<PathBuf>)> {
    let is_hidden = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() > 0 && (name.starts_with('.') || name == "__MACOSX")
    };
    let mut classes = Vec::new();
    let mut samples = Vec::new();
    let mut skipped = Vec::new();
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(|entry| !is_hidden(entry)) {
        let entry = match entry {
            Err(error) if is_stray_broken_link(&error) => continue,
            entry => entry.with_context(|| format!("cannot read {}", folder.display()))?,
        };
        match (entry.depth(), FileKind::by_name(entry.path())) {
            (1, _) if entry.file_type().is_dir() => {
                classes.push(entry.file_name().to_string_lossy().into_owned());
            }
            _ if entry.file_type().is_dir() => {}
            (depth, Some(kind)) => samples.push(SampleFile {
                path: entry.into_path(),
                kind,
                class: (depth > 1).then(|| classes.len() as u32 - 1),
            }),
            (_, None) => skipped.push(entry.into_path()),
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
    if samples.iter().any(|sample| sample.class.is_some()) {
        let unclassed = samples.extract_if(.., |sample| sample.class.is_none());
        skipped.extend(unclassed.map(|sample| sample.path));
    }
    // Folders that are named 0, 1, 2, 10 mean those classes, which is not their order by name.
    let numbers: Option<Vec<u32>> = classes.iter().map(|name| name.parse().ok()).collect();
    if let Some(numbers) = numbers {
        for sample in &mut samples {
            sample.class = sample.class.map(|position| numbers[position as usize]);
        }
    }
    Ok((samples, skipped))
}

fn is_stray_broken_link(error: &walkdir::Error) -> bool {
    let is_missing = |error: &std::io::Error| error.kind() == std::io::ErrorKind::NotFound;
    error.io_error().is_some_and(is_missing) && error.path().and_then(FileKind::by_name).is_none()
}
