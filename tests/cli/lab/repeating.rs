//! What repeats a measurement: `--resume`, and its stored command and conditions.

use std::process::Command;

use serde_json::Value;

use super::{copy, stored};
use crate::support::rig::software_gpu;
use crate::support::{Folder, Ran, model};

const QUICK: [&str; 4] = ["--accelerator", "cpu", "--repeats", "1"];

/// Runs a measurement's command in a shell, as a user who pastes it does.
fn repeat(folder: &Folder, measurement: &Value) -> Ran {
    let command = measurement["command"].as_str().unwrap();
    let script = format!(r#"bench() {{ "$BENCH" "$@"; }}; {command} --json --records again"#);
    let mut shell = Command::new("sh");
    shell.args(["-c", &script]).current_dir(folder.path(""));
    shell.env("BENCH", env!("CARGO_BIN_EXE_bench"));
    Ran::of(shell.env("TMPDIR", folder.path("")))
}

#[test]
fn the_command_repeats_a_comparison_with_its_inputs_and_profile() {
    let folder = Folder::new();
    let new = copy(&folder, "conv_f32.tflite", "my models/it's new.tflite");
    copy(&folder, "conv_f32.tflite", "my models/old.tflite");
    folder.write("x.raw", vec![0x3c; 64 * 64 * 3 * 4]);
    let mut command = folder.command();
    command.arg("run").arg(new).args(QUICK);
    command.args(["--against", "my models/old.tflite", "--threads", "1,2"]);
    Ran::of(command.args(["--input", "x=x.raw", "--profile"])).exits(0);

    let first = stored(&folder);
    let pairs = first
        .iter()
        .map(|(cell, _)| cell["pairing"]["pair"].as_str());
    assert_eq!(std::collections::BTreeSet::from_iter(pairs).len(), 2);
    let mut bases = first.iter().map(|(cell, _)| cell);
    let base = bases
        .find(|cell| cell["pairing"]["side"] == "base")
        .unwrap();
    let command = base["command"].as_str().unwrap();
    assert!(command.contains("--input x=x.raw"), "{command}");
    assert!(!command.contains(folder.path("").to_str().unwrap()));

    let again = repeat(&folder, base).exits(0).json();
    let sides = again.as_array().unwrap().iter().map(|cell| &cell["side"]);
    assert_eq!(Vec::from_iter(sides), ["base", "new"]);
    assert!(again[1]["profile"].is_object(), "{again:#}");
}

#[test]
fn the_command_fails_again_where_a_suites_prompt_failed() {
    let folder = Folder::new();
    copy(&folder, "tiny_trained.litertlm", "models/fox.litertlm");
    copy(&folder, "conv_int8.tflite", "models/conv.tflite");
    folder.write(
        "bench.toml",
        "[[models]]\npath = 'models/conv.tflite'\n[[models]]\npath = 'models/fox.litertlm'\n\
         prompts = [{ text = 'Hello', expect = 'badger' }]",
    );
    Ran::of(folder.command().arg("run").args(QUICK)).exits(1);
    let again = repeat(&folder, &stored(&folder)[1].0).exits(1).json();
    assert_eq!(again.as_array().unwrap().len(), 1);
    assert_eq!(again[0]["generation"]["answers"][0]["expected"], "badger");
}

#[test]
fn resume_keeps_no_cell_once_something_that_decides_its_result_has_changed() {
    let folder = Folder::new();
    copy(&folder, "conv_int8.tflite", "conv.tflite");
    let suite = "[[models]]\npath = 'conv.tflite'\ninputs = { x = 'x.raw' }\n";
    folder.write("bench.toml", suite);
    folder.write("x.raw", [1; 64 * 64 * 3]);
    let resume = |flags: &[&str]| folder.bench(&[&["run", "--resume"], &QUICK[..], flags].concat());
    resume(&[]).exits(0).says("with 0 cells");
    resume(&["--cool-limit", "1h", "--return-limit", "5"]).says("with 1 cell");
    for flags in [
        &["--profile"][..],
        &["--no-check"],
        &["--sample-time", "1ms"],
        &["--timeout", "500"],
    ] {
        resume(flags).exits(0).says("with 0 cells");
    }
    folder.write("x.raw", [2; 64 * 64 * 3]);
    resume(&[]).exits(0).says("with 0 cells");
    let budget = "budgets = [{ max_peak_mem_mb = 1 }]";
    folder.write("bench.toml", format!("{suite}{budget}"));
    resume(&[]).exits(1);
}

#[test]
fn without_a_terminal_progress_is_one_line_for_each_cell() {
    let folder = Folder::new();
    copy(&folder, "multi_sig.tflite", "model.tflite");
    let ran = folder.bench(&[
        "run",
        "model.tflite",
        "--accelerator",
        "cpu",
        "--repeats",
        "2",
    ]);
    let lines = ran.stderr.lines().filter(|line| line.contains(" on cpu"));
    assert_eq!(lines.count(), 3, "{}", ran.stderr);
}

#[test]
fn the_record_has_the_affinity_and_the_gpu_interface_that_the_launch_really_had() {
    let Some(driver) = software_gpu() else { return };
    let folder = Folder::new();
    let mut pinned = Command::new("taskset");
    pinned.args([
        "1",
        env!("CARGO_BIN_EXE_bench"),
        "run",
        &model("conv_f32.tflite"),
    ]);
    pinned.args(["--repeats", "1"]).current_dir(folder.path(""));
    pinned.env("TMPDIR", folder.path(""));
    Ran::of(pinned.env("VK_ICD_FILENAMES", driver)).exits(0);
    let cells = stored(&folder);
    let [on_cpu, on_gpu] = [0, 1].map(|position| &cells[position].0["conditions"]);
    assert_eq!(on_cpu["affinity"], "1");
    assert!(on_cpu["gpu_api"].is_null());
    assert_eq!(on_gpu["gpu_api"], "webgpu");
}
