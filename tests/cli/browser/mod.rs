//! Models in real Chromium.

mod faults;
mod phone;
mod runtimes;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::{Folder, Ran, model, project, skip};

/// The browser's program. `None`: the test was skipped.
fn chromium() -> Option<PathBuf> {
    let find = |name: &str| {
        let folders = std::env::var_os("PATH")?;
        let mut paths = std::env::split_paths(&folders).map(|folder| folder.join(name));
        paths.find(|path| path.is_file())
    };
    let browser = ["chromium", "chromium-browser", "google-chrome"]
        .into_iter()
        .find_map(find);
    let browser = browser.filter(|_| find("npm").is_some());
    if browser.is_none() {
        skip("Chromium and npm are not both installed");
    }
    browser
}

/// `bench run` in the browser, with one launch for each cell.
fn in_browser(folder: &Folder, accelerators: &str, models: &[&str]) -> Command {
    let mut command = folder.command();
    command.args(["run", "--json", "--engine", "browser", "--repeats", "1"]);
    command.args(["--accelerator", accelerators]);
    command.args(models.iter().map(|name| model(name)));
    // Tests measure the software adapter, whatever GPU the computer has.
    command.env("VK_ICD_FILENAMES", folder.path("no-driver.json"));
    command
}

/// The one stored measurement of this model on this accelerator.
#[track_caller]
fn measurement(folder: &Folder, artifact: &str, accelerator: &str) -> Value {
    let mut all = measurements(folder);
    all.retain(|stored| {
        stored["model"]["artifact"] == artifact
            && stored["conditions"]["accelerator"] == accelerator
    });
    assert_eq!(all.len(), 1, "{artifact} on {accelerator}");
    all.remove(0)
}

fn measurements(folder: &Folder) -> Vec<Value> {
    crate::devices::measurements(&folder.path("records"))
}

fn json_file(path: PathBuf) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn p50(measurement: &Value) -> Option<f64> {
    measurement["samples"][0]["figures"]["latency_p50_ms"].as_f64()
}

/// An executable shell script in the folder's `bin`.
fn script(folder: &Folder, name: &str, body: &str) -> PathBuf {
    // Written by another process, so that no thread of ours holds it open when it is run.
    let source = folder.write("script", format!("#!/bin/sh\n{body}\n"));
    let path = folder.path("bin").join(name);
    std::fs::create_dir_all(folder.path("bin")).unwrap();
    Ran::of(Command::new("install").arg(source).arg(&path)).exits(0);
    path
}

#[test]
fn the_page_times_with_the_runners_constants() {
    let read = |path: &str| std::fs::read_to_string(project(path)).unwrap();
    let constants = regex::Regex::new(r"(?m)^const (\w+)(?:: f64)? = ([\d.]+);").unwrap();
    let counts =
        regex::Regex::new(r"(?s)const COUNTS.*?window: (\d+),\s+fewest: (\d+),\s+wanted: (\d+)")
            .unwrap();
    let find = |pattern: &regex::Regex, path: &str| -> Vec<String> {
        let text = read(path);
        let mut groups = Vec::new();
        for found in pattern.captures_iter(&text) {
            groups.extend(
                found
                    .iter()
                    .skip(1)
                    .flatten()
                    .map(|group| group.as_str().to_owned()),
            );
        }
        groups
    };
    for (pattern, runner, page) in [
        (&constants, "src/runner/timing.rs", "web/page/timing.js"),
        (&counts, "src/runner/graph.rs", "web/page/graph.js"),
        (
            &counts,
            "src/runner/litert/language/turns.rs",
            "web/page/language.js",
        ),
    ] {
        let expected = find(pattern, runner);
        assert!(!expected.is_empty(), "{runner}");
        assert_eq!(find(pattern, page), expected, "{page}");
    }
}
