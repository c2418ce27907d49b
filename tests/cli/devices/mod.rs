//! Phones, boards and the lab around them.

mod cache;
mod download;
mod faults;
mod phones;
mod profiles;
mod ssh;
mod workflow;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::rig::eventually;
use crate::support::running::processes;
use crate::support::{Folder, Ran, model};

/// `bench run` with one launch for each model, on the CPU.
fn quick(folder: &Folder, device: &str, models: &[&str]) -> Command {
    let mut command = folder.command();
    command.args(["run", "--json", "--repeats", "1"]);
    command.args(["--accelerator", "cpu", "--device", device]);
    command.args(models.iter().map(|name| model(name)));
    command
}

pub fn measurements(records: &Path) -> Vec<Value> {
    let folders = std::fs::read_dir(records.join("measurements"))
        .into_iter()
        .flatten();
    let files = folders
        .map(|folder| std::fs::read(folder.unwrap().path().join("measurement.json")).unwrap());
    files
        .map(|bytes| serde_json::from_slice(&bytes).unwrap())
        .collect()
}

/// `device model accelerator signature`, of each stored measurement.
fn cells(records: &Path) -> BTreeSet<String> {
    let fields = [
        "/device/slug",
        "/model/id",
        "/conditions/accelerator",
        "/conditions/signature",
    ];
    let name = |cell: &Value| {
        fields
            .map(|field| cell.pointer(field).unwrap().as_str().unwrap_or("-"))
            .join(" ")
    };
    measurements(records).iter().map(name).collect()
}

/// The names of the files that a run pushed.
fn pushed(ran: &Ran) -> Vec<&str> {
    let names = ran
        .stderr
        .lines()
        .filter_map(|line| Some(line.split_once(": pushed ")?.1.rsplit_once(" (")?.0));
    names.collect()
}

/// Inside the rig, where every process is the test's own.
#[track_caller]
fn assert_nothing_is_left_running() {
    eventually("our processes have gone from the phones", || {
        processes("bench-lab").is_empty()
    });
}

/// A `BENCH_CACHE` in `folder` that shares only the runtimes with the usual one.
fn own_cache(folder: &Folder) -> PathBuf {
    let cache = folder.path("cache");
    if std::fs::create_dir(&cache).is_ok() {
        let library = folder.bench(&["runtime", "fetch"]).exits(0).stdout;
        let runtimes = Path::new(&library).ancestors().nth(3).unwrap();
        std::os::unix::fs::symlink(runtimes, cache.join("runtimes")).unwrap();
    }
    cache
}
