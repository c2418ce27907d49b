//! The NPU, with the vendors' real compilers, Qualcomm's emulator and Intel's dispatch library.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod compile;
mod emulator;
mod fix;
mod libraries;

use std::process::Command;

use serde_json::Value;

use crate::support::{Folder, Ran, project};

const ACCEPT: &str = "BENCH_ACCEPT_QUALCOMM_LICENSE";

fn fixture(name: &str) -> String {
    let path = project("tests/fixtures/npu").join(name);
    path.display().to_string()
}

/// `bench`, for a user who has accepted Qualcomm's licence.
fn accepting(folder: &Folder) -> Command {
    let mut command = folder.command();
    command.env(ACCEPT, "1");
    command
}

fn bench(folder: &Folder, args: &[&str]) -> Ran {
    Ran::of(accepting(folder).args(args))
}

/// The numbers of the first graph's nodes that are not on the NPU.
fn left_on_cpu(result: &Value) -> Vec<usize> {
    let nodes = result["placement"]["graphs"][0]["nodes"]
        .as_array()
        .unwrap();
    (0..nodes.len())
        .filter(|at| nodes[*at]["ran_on"] != "npu")
        .collect()
}

fn files_in(folder: &Folder) -> Vec<String> {
    let entries = folder.path("").read_dir().unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}
