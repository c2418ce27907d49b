//! Real inputs, the quality figures, and the verdict on an output.

mod bad_input;
mod choosing;
mod figures;
mod inputs;
mod unusual_models;
mod values;
mod verdicts;

use std::process::Command;

use serde_json::Value;

use crate::support::{Folder, Ran, project, python};

const INTERPRETER: &str = "ai-edge-litert==2.4.1";

/// A folder with the files of `make_files.py`. `None`: the test was skipped.
fn with_files() -> Option<Folder> {
    let folder = Folder::new();
    let mut make = python_in(&folder, INTERPRETER)?;
    make.arg(project("tests/fixtures/quality/make_files.py"));
    Ran::of(make.arg(project("examples/models"))).exits(0);
    Some(folder)
}

fn python_in(folder: &Folder, requirement: &str) -> Option<Command> {
    let mut python = Command::new(python::with(requirement)?.join("python"));
    python.current_dir(folder.path(""));
    python.env("PYTHONPATH", project("benches"));
    Some(python)
}

/// `bench run` on the CPU, with one quick sample of each cell.
fn run(folder: &Folder, words: &str) -> Ran {
    let mut command = folder.command();
    command.args(["run", "--accelerator", "cpu", "--repeats", "1"]);
    Ran::of(command.args(words.split(' ')))
}

/// The `quality` of the last cell.
fn quality(folder: &Folder, words: &str) -> Value {
    let cells = run(folder, &format!("{words} --json")).exits(0).json();
    cells.as_array().unwrap().last().unwrap()["quality"].clone()
}

/// The arrays of a file of `--save-outputs`, as numpy reads it.
fn saved(folder: &Folder, name: &str) -> Value {
    let script =
        "import sys, numpy; print([a.round(3).tolist() for a in numpy.load(sys.argv[1]).values()])";
    let mut python = python_in(folder, INTERPRETER).unwrap();
    Ran::of(python.args(["-c", script, &format!("out/{name}.npz")]))
        .exits(0)
        .json()
}

fn copy_example(folder: &Folder, name: &str) {
    crate::lab::copy(folder, name, name);
}
