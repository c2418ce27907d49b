//! The records: validating, importing, comparing, exporting, and surviving accidents.

mod accidents;
mod agreement;
mod compare;
mod disagreements;
mod export;
mod import;
mod later_releases;
mod library;
mod output_check;
mod outside_judge;
mod runtimes;
mod validate;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Folder, Ran, project, python, shared};

const RUN_FILE: &str = "device_runs/0.9.0/2026-03-01/net__phone.json";

/// Runs `bench` with the words of `line` as its arguments.
fn bench(folder: &Folder, line: &str) -> Ran {
    Ran::of(folder.command().args(line.split(' ')))
}

/// Each row of a CSV export, by column name.
fn csv_rows(text: &str) -> Vec<BTreeMap<String, String>> {
    let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize();
    rows.map(Result::unwrap).collect()
}

fn read(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// `run_file`, `card` or `measurement`.
fn invented(kind: &str) -> Value {
    read(project(&format!(
        "tests/fixtures/records/invented_{kind}.json"
    )))
}

/// Writes an invented measurement into a store, with six latencies near `latency`.
fn measure(folder: &Folder, store: &str, id: &str, latency: f64, change: impl FnOnce(&mut Value)) {
    let mut measurement = invented("measurement");
    let sample = |round: u32| json!({"round": round, "figures": {"latency_p50_ms": latency * (1.0 + f64::from(round) / 1000.0)}});
    measurement["samples"] = (0..6).map(sample).collect();
    measurement["id"] = json!(id);
    change(&mut measurement);
    folder.write(
        &format!("{store}/measurements/{id}/measurement.json"),
        measurement.to_string(),
    );
}

/// Every file below a folder, by its path from there.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(folder)
        .into_iter()
        .map(Result::unwrap);
    let paths = entries
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path);
    paths
        .map(|path| {
            (
                path.strip_prefix(folder).unwrap().to_owned(),
                std::fs::read(&path).unwrap(),
            )
        })
        .collect()
}

/// The published catalogue, unpacked on first use.
pub fn catalogue() -> Option<PathBuf> {
    let unpacked = Ran::of(&mut Command::new(shared("samples/get-catalogue")?)).exits(0);
    Some(unpacked.stdout.trim().into())
}

/// A program of the package that defines the published format.
fn edge_compat(program: &str) -> Option<Command> {
    Some(Command::new(
        python::with("edge-compat==0.1.0")?.join(program),
    ))
}

/// Both validators accept the store, and edge-compat finds its cards in step with its run files.
#[track_caller]
fn assert_whole(folder: &Folder, store: &str) {
    folder.bench(&["validate", store]).exits(0);
    if let Some(mut judge) = edge_compat("edge-compat") {
        judge.current_dir(folder.path(store)).args([
            "device-run",
            "validate",
            "device_runs",
            "--cards",
            "cards",
        ]);
        Ran::of(&mut judge).exits(0).says("all valid");
    }
}
