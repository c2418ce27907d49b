//! `bench fix`, with the real runtime and the real GPU delegate.

mod choices;
mod cures;
mod cut;
mod faster;
mod refusals;
mod session;

use std::process::Command;

use serde_json::Value;

use crate::support::rig::software_gpu;
use crate::support::{Folder, Ran, project, python};

/// `bench` with a software GPU. `None`: the test was skipped.
fn with_gpu(folder: &Folder) -> Option<Command> {
    let mut command = folder.command();
    command.env("VK_ICD_FILENAMES", software_gpu()?);
    Some(command)
}

/// Fixes a model, without timing it, unless `flags` say otherwise.
fn fix(folder: &Folder, model: &str, flags: &[&str]) -> Option<Ran> {
    let mut command = with_gpu(folder)?;
    command.args(["fix", model]).args(flags);
    if !flags.contains(&"--repeats") {
        command.args(["--repeats", "0"]);
    }
    Some(Ran::of(&mut command))
}

fn fixture(name: &str) -> String {
    project("tests/fixtures/fix")
        .join(name)
        .display()
        .to_string()
}

/// Has Google's runtime compare a file in the folder with its original, on inputs of its own.
#[track_caller]
fn judge(folder: &Folder, original: &str, fixed: &str, flags: &[&str]) {
    let (Some(bin), Some(gpu)) = (python::with("ai-edge-litert==2.4.1"), software_gpu()) else {
        return;
    };
    let mut judge = Command::new(bin.join("python"));
    judge
        .args([&fixture("judge.py"), original, fixed])
        .args(flags);
    judge
        .current_dir(folder.path(""))
        .env("VK_ICD_FILENAMES", gpu);
    Ran::of(&mut judge).exits(0);
}

/// The names in one of the result's lists of rules, without the rule that only tidies.
fn names<'a>(result: &'a Value, list: &str) -> Vec<&'a str> {
    let rules = result[list].as_array().unwrap().iter();
    let names = rules.map(|rule| rule["name"].as_str().unwrap());
    names.filter(|name| *name != "cancel_reshapes").collect()
}

fn file_names(folder: &Folder) -> Vec<String> {
    let entries = std::fs::read_dir(folder.path("")).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}
