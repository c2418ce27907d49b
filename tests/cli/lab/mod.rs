//! Accidents during a run, and running it again.

mod disturbances;
mod repeating;
mod setbacks;

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Folder, model};

/// Copies a bundled model into the folder.
pub fn copy(folder: &Folder, source: &str, name: &str) -> PathBuf {
    folder.write(name, std::fs::read(model(source)).unwrap())
}

/// Each stored measurement with its folder, in the order of their ids.
pub fn stored(folder: &Folder) -> Vec<(Value, PathBuf)> {
    let entries = std::fs::read_dir(folder.path("records/measurements"));
    let mut folders: Vec<_> = (entries.into_iter().flatten())
        .map(|entry| entry.unwrap().path())
        .collect();
    folders.sort();
    let read = |own: PathBuf| {
        let json = std::fs::read(own.join("measurement.json")).unwrap();
        (serde_json::from_slice(&json).unwrap(), own)
    };
    folders.into_iter().map(read).collect()
}
