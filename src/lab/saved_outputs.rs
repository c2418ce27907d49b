//! `--save-outputs`: one `.npz` file for each cell.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::launch_spec::Launcher;
use crate::audit::quality::Produced;
use crate::data::Shape;
use crate::model::Format;
use crate::plan::Cell;

pub fn save(launcher: Launcher, produced: &Produced, folder: &Path) -> Result<()> {
    let device = &launcher.held.device.identity().info.slug;
    let usual = folder.join(file_name(launcher.cell, device));
    let mut path = usual.clone();
    while is_read(&path, &launcher.cell.case().read_paths) {
        path.set_extension("new.npz");
    }
    let outputs = produced.outputs.as_ref();
    let outputs = outputs.context("there are no outputs to save")?;
    let cannot_write = || format!("cannot write {}", path.display());
    std::fs::create_dir_all(folder).with_context(cannot_write)?;
    outputs.write_npz(&path).with_context(cannot_write)?;
    let mut note = format!("the outputs are in {}", path.display());
    if path != usual {
        note += &format!(", since this run reads {}", usual.display());
    }
    launcher.note(&note);
    Ok(())
}

/// Whether `path` is one of `read_paths`, or lies in one, under any name.
fn is_read(path: &Path, read_paths: &[PathBuf]) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let Some(own) = identity(path) else {
        return false;
    };
    let walks = read_paths
        .iter()
        .flat_map(|it| WalkDir::new(it).follow_links(true));
    walks
        .flatten()
        .any(|entry| identity(entry.path()) == Some(own))
}

/// Holds everything in which the cells of one run can differ.
fn file_name(cell: &Cell, device: &str) -> String {
    let conditions = &cell.conditions;
    let format = cell.subject.model.format();
    let parts = [
        Some(cell.subject.info.id.clone()),
        (format == Format::Onnx).then(|| "onnx".to_owned()),
        cell.is_base.then(|| "base".to_owned()),
        Some(device.to_owned()),
        cell.engine.clone(),
        Some(conditions.accelerator.to_string()),
        conditions.precision.map(|it| it.name().to_owned()),
        conditions.threads.map(|count| format!("{count}threads")),
        conditions.signature.clone(),
    ];
    let shapes = conditions.shapes.values().map(|it| Shape(it).to_string());
    let name = Vec::from_iter(parts.into_iter().flatten().chain(shapes)).join("-");
    let is_unsafe = |letter: char| !letter.is_alphanumeric() && !"-_.".contains(letter);
    name.replace(is_unsafe, "_") + ".npz"
}
