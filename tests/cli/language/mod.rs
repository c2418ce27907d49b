//! The checks and workloads of language models.

mod figures;
mod signatures;
mod templates;
mod workloads;

use std::process::Command;

use serde_json::Value;

use crate::support::rig::software_gpu;
use crate::support::{Folder, Ran, model, project, python};

const INTERPRETER: &str = "ai-edge-litert==2.4.1";
const TRAINED: &str = "tiny_trained.litertlm";
const GRANITE: &str = "bundles/granite_h_f32.litertlm";
const VISION: &str = "bundles/gemma3_vision_int8.litertlm";
const LEARNT: &str = "the quick brown fox jumps over the lazy dog";

/// A folder in which this example is `model.litertlm`.
fn folder_with(example: &str) -> Folder {
    let folder = Folder::new();
    folder.write("model.litertlm", std::fs::read(model(example)).unwrap());
    folder
}

/// What a script in `tests/fixtures/language` prints. `None`: the test was skipped.
fn script(folder: &Folder, requirement: &str, name: &str, args: &[&str]) -> Option<String> {
    let mut python = Command::new(python::with(requirement)?.join("python"));
    python.current_dir(folder.path(""));
    python.arg(project("tests/fixtures/language").join(name));
    Some(Ran::of(python.args(args)).exits(0).stdout)
}

/// `bench run` with one quick sample of each cell, on the CPU unless `words` name the GPU.
fn run(folder: &Folder, words: &str) -> Ran {
    Ran::of(&mut command(folder, words))
}

fn command(folder: &Folder, words: &str) -> Command {
    let mut command = folder.command();
    command.args(["run", "--repeats", "1", "--sample-time", "0"]);
    if !words.contains("--decode-tokens") {
        command.args(["--prefill-tokens", "8", "--decode-tokens", "2"]);
    }
    if words.contains("--accelerator gpu") {
        command.env("VK_ICD_FILENAMES", software_gpu().unwrap());
    } else {
        command.args(["--accelerator", "cpu"]);
    }
    command.args(words.split(' '));
    command
}

/// The last cell of a run that exits with `status`.
#[track_caller]
fn cell(folder: &Folder, words: &str, status: i32) -> Value {
    let cells = run(folder, &format!("{words} --json")).exits(status).json();
    cells.as_array().unwrap().last().unwrap().clone()
}

/// The signatures of a cell that have this answer.
fn signatures_that_are(answer: &str, cell: &Value) -> Vec<String> {
    let sections = cell["sections"].as_array().unwrap().iter();
    let chosen = sections.filter(|section| section["output_check"] == answer);
    Vec::from_iter(chosen.map(|section| section["signature"].as_str().unwrap().to_owned()))
}
