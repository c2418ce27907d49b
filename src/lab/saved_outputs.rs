//! `--save-outputs`: one `.npz` file for each cell.

use std::path::Path;

use anyhow::{Context, Result};

use super::launch_spec::Launcher;
use crate::audit::quality::Produced;
use crate::catalogue::json_name;
use crate::data::Shape;
use crate::plan::Cell;

pub fn save(launcher: Launcher, produced: &Produced, folder: &Path) -> Result<()> {
    let device = &launcher.held.device.identity().info.slug;
    let path = folder.join(file_name(launcher.cell, device));
    let outputs = produced.outputs.as_ref();
    let outputs = outputs.context("there are no outputs to save")?;
    let cannot_write = || format!("cannot write {}", path.display());
    std::fs::create_dir_all(folder).with_context(cannot_write)?;
    outputs.write_npz(&path).with_context(cannot_write)?;
    launcher.note(&format!("the outputs are in {}", path.display()));
    Ok(())
}

/// Holds everything in which the cells of one run can differ.
fn file_name(cell: &Cell, device: &str) -> String {
    let conditions = &cell.conditions;
    let format = cell.subject.model.format();
    let parts = [
        Some(cell.subject.info.id.clone()),
        (!format.is_litert()).then(|| json_name(format)),
        cell.is_base.then(|| "base".to_owned()),
        Some(device.to_owned()),
        cell.engine.clone(),
        Some(conditions.accelerator.to_string()),
        conditions.precision.map(json_name),
        conditions.threads.map(|count| format!("{count}threads")),
        conditions.signature.clone(),
    ];
    let shapes = conditions.shapes.values().map(|it| Shape(it).to_string());
    let name = Vec::from_iter(parts.into_iter().flatten().chain(shapes)).join("-");
    let is_unsafe = |letter: char| !letter.is_alphanumeric() && !"-_.".contains(letter);
    name.replace(is_unsafe, "_") + ".npz"
}
