//! `bench fix`, with the real runtime and the real GPU delegate.

mod cures;
mod refusals;

use std::process::Command;

use crate::support::rig::software_gpu;
use crate::support::{Folder, Ran};

/// `bench` with a software GPU. `None`: the test was skipped.
fn with_gpu(folder: &Folder) -> Option<Command> {
    let mut command = folder.command();
    command.env("VK_ICD_FILENAMES", software_gpu()?);
    Some(command)
}

/// Fixes a model, with one launch on each side for its speed.
fn fix(folder: &Folder, model: &str, flags: &[&str]) -> Option<Ran> {
    let mut command = with_gpu(folder)?;
    command.args(["fix", model, "--repeats", "1"]).args(flags);
    Some(Ran::of(&mut command))
}

fn file_names(folder: &Folder) -> Vec<String> {
    let entries = std::fs::read_dir(folder.path("")).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}
