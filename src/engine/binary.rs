//! The programs and libraries that a device's profile names, as files on this computer.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::interface::Need;
use crate::files::HostFile;
use crate::plan::programs::ProgramSource;
use crate::runtime::remote;

/// A program or a runtime's library, and the libraries that it loads.
pub struct Binary {
    pub file: HostFile,
    pub libraries: Vec<HostFile>,
    pub version: Option<String>,
}

/// A path or a URL as a file. A URL is downloaded only once, unless `sha256` asks for other bytes.
pub fn local_copy(reference: &str, sha256: Option<&str>, need: &Need) -> Result<HostFile> {
    let mut path = PathBuf::from(reference);
    if reference.contains("://") {
        let what = remote::public(reference);
        let mut progress = |received, expected| (need.progress)(&what, received, expected);
        path = remote::fetch(reference, sha256, need.cancel, &mut progress)?;
    }
    let file = HostFile::of(&path)?;
    ensure!(
        sha256.is_none_or(|pinned| pinned.eq_ignore_ascii_case(&file.sha256)),
        "{} has the sha256 {}, not the one in the profile",
        path.display(),
        file.sha256
    );
    Ok(file)
}

/// The files that the profile lists under `libraries`. A folder stands for the libraries in it.
pub fn libraries_of(source: &ProgramSource, need: &Need) -> Result<Vec<HostFile>> {
    let mut files = Vec::new();
    for reference in &source.libraries {
        if !Path::new(reference).is_dir() {
            files.push(local_copy(reference, None, need)?);
            continue;
        }
        for entry in std::fs::read_dir(reference).into_iter().flatten().flatten() {
            let path = entry.path();
            if (path.extension()).is_some_and(|ending| ending == "so" || ending == "dylib") {
                files.push(HostFile::of(&path)?);
            }
        }
    }
    Ok(files)
}

/// The files for one folder. Of several with the same name, the last is kept.
pub fn one_of_each_name(files: impl Iterator<Item = HostFile>) -> Vec<HostFile> {
    let by_name: BTreeMap<_, _> = files.map(|file| (file.name.clone(), file)).collect();
    by_name.into_values().collect()
}
