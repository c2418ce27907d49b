//! A file of this computer that a launch needs on the device.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::files::digest::sha256_of;

#[derive(Clone, Debug)]
pub struct HostFile {
    /// Absolute.
    pub path: PathBuf,
    pub sha256: String,
    /// Its file name on the device, without a folder.
    pub name: String,
    pub executable: bool,
}

impl HostFile {
    /// The file under its own name.
    pub fn of(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default();
        Self::named(&name.to_string_lossy(), path)
    }

    pub fn named(name: &str, path: &Path) -> Result<Self> {
        Ok(Self {
            sha256: sha256_of(path).with_context(|| format!("cannot read {}", path.display()))?,
            name: name.to_owned(),
            path: std::path::absolute(path)?,
            executable: false,
        })
    }
}
