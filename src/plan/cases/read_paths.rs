//! The files that a run reads, which saved outputs must not replace or add to.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::plan::subject::Subject;

/// Every file and folder that a run of `models` reads. Refuses a folder for outputs that would
/// become part of the data.
pub fn of(models: &[Subject], against: Option<&str>) -> Result<Arc<[PathBuf]>> {
    let mut paths = Vec::from_iter(against.map(PathBuf::from));
    for model in models {
        let entry = &model.entry;
        let files = [&model.file].into_iter().chain(&model.weights);
        paths.extend(files.map(|file| file.path.clone()));
        paths.extend(entry.reference.iter().map(PathBuf::from));
        let given = entry.inputs.values().chain(&entry.data).chain(&entry.text);
        paths.extend(given.cloned());
    }
    let entries = || models.iter().map(|model| &model.entry);
    for outputs in entries().filter_map(|entry| entry.save_outputs.as_ref()) {
        for data in entries().filter_map(|entry| entry.data.as_ref()) {
            ensure!(
                !is_inside(outputs, data),
                "--save-outputs {} is inside the data folder {}, so the outputs would become samples; choose a folder outside it",
                outputs.display(),
                data.display()
            );
        }
    }
    Ok(paths.into())
}

/// `folder` need not exist yet.
fn is_inside(folder: &Path, data: &Path) -> bool {
    let (Some(folder), Ok(data)) = (resolved(folder), data.canonicalize()) else {
        return false;
    };
    folder.starts_with(data)
}

/// The path without links, as far as it exists.
fn resolved(path: &Path) -> Option<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path).ok()?.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    Some(resolved)
}
