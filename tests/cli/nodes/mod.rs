//! The check of each node and of the outputs, on the real GPU delegate.

mod faults;
mod gates;
mod production;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::rig::software_gpu;
use crate::support::{Folder, Ran, project, python};

/// A folder with the files of `make_models.py`. `None`: the test was skipped.
fn with_models() -> Option<Folder> {
    let folder = Folder::new();
    let mut make = Command::new(python::with("ai-edge-litert==2.4.1")?.join("python"));
    make.arg(project("tests/fixtures/nodes/make_models.py"));
    make.current_dir(folder.path(""));
    Ran::of(make.env("PYTHONPATH", project("benches"))).exits(0);
    Some(folder)
}

/// One untimed launch of a model on the GPU, with its checks. `None`: the test was skipped.
fn on_gpu(model: &Path, flags: &[&str]) -> Option<Ran> {
    let folder = Folder::new();
    let mut command = folder.command();
    command.env("VK_ICD_FILENAMES", software_gpu()?);
    command.arg("run").arg(model).args(flags);
    command.args([
        "--accelerator",
        "gpu",
        "--repeats",
        "0",
        "--json",
        "--verbose",
    ]);
    Some(Ran::of(&mut command))
}

fn cell(ran: &Ran) -> Value {
    ran.json()[0].take()
}
