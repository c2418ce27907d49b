//! Files of named arrays: an `.npz` archive, or an `.npy` file as an archive of one.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use zip::ZipArchive;

use super::PortSpec;
use super::npy::Array;
use super::source::{self, FileKind};

/// What `numpy.savez` calls an array that was given no name.
const UNNAMED: &str = "arr_0";

pub struct Arrays {
    path: PathBuf,
    archive: Option<ZipArchive<BufReader<File>>>,
    pub names: Vec<String>,
}

impl Arrays {
    pub fn open(path: &Path) -> Result<Self> {
        let mut archive = None;
        let mut names = vec![UNNAMED.to_owned()];
        if FileKind::by_content(path)? != Some(FileKind::Npy) {
            let name = path.display();
            let opened = ZipArchive::new(source::open(path)?).ok().with_context(|| {
                format!(
                    "{name} is damaged, or is not a file that `numpy.save` or `numpy.savez` wrote"
                )
            })?;
            names = (opened.file_names().flatten())
                .filter(|name| !name.starts_with("__MACOSX/"))
                .filter_map(|name| Some(name.strip_suffix(".npy")?.to_owned()))
                .collect();
            archive = Some(opened);
        }
        Ok(Self {
            path: path.to_owned(),
            archive,
            names,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|known| known == name)
    }

    /// The array that is meant for `port`. One without a name serves a port that `is_alone`.
    pub fn name_for<'a>(&self, port: &'a PortSpec, is_alone: bool) -> Option<&'a str> {
        let mut names = port.names().chain(is_alone.then_some(UNNAMED));
        names.find(|name| self.has(name))
    }

    /// `the arrays "x", "y"`, for a message.
    pub fn contents(&self) -> String {
        let names: Vec<_> = self.names.iter().map(|name| format!("{name:?}")).collect();
        if self.archive.is_none() {
            return "one array without a name".to_owned();
        }
        match names.as_slice() {
            [] => "no array".to_owned(),
            [name] => format!("the array {name}"),
            names => format!("the arrays {}", names.join(", ")),
        }
    }

    /// Calls `read` with an array. Any error names the file and the array.
    pub fn with<T>(&mut self, name: &str, read: impl FnOnce(Array) -> Result<T>) -> Result<T> {
        let path = self.path.display();
        match &mut self.archive {
            Some(archive) => (archive.by_name(&format!("{name}.npy")))
                .context("it is damaged")
                .and_then(Array::open)
                .and_then(read)
                .with_context(|| format!("array {name:?} of {path}")),
            None => Array::open(source::open(&self.path)?)
                .and_then(read)
                .with_context(|| path.to_string()),
        }
    }
}
