//! Browsers that are missing, lack WebGPU, crash or hang.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::*;
use crate::support::rig::eventually;
use crate::support::running::{Running, processes};

/// The processes of the browsers that `bench` has started for this folder.
fn browsers(folder: &Folder) -> Vec<(u32, String)> {
    processes(&format!("--user-data-dir={}", folder.path("tmp").display()))
}

/// A run of `conv_f32` that keeps its temporary files in the folder.
fn start_long_run(folder: &Folder, flags: &[&str]) -> Running {
    std::fs::create_dir(folder.path("tmp")).unwrap();
    let mut run = in_browser(folder, "cpu", &["conv_f32.tflite"]);
    Running::start(run.env("TMPDIR", folder.path("tmp")).args(flags))
}

/// Waits until a page has begun its inferences, and gives the path of its report.
fn wait_for_inferences(folder: &Folder, earlier: Option<&PathBuf>) -> PathBuf {
    let mut found = None;
    eventually("the page runs the model", || {
        let pattern = folder.path("tmp/*/*/report.json");
        found = glob::glob(pattern.to_str().unwrap())
            .unwrap()
            .flatten()
            .find(|path| {
                Some(path) != earlier
                    && std::fs::read_to_string(path)
                        .is_ok_and(|report| report.contains("\"invoke\""))
            });
        found.is_some()
    });
    found.unwrap()
}

fn signal_tabs(folder: &Folder, name: &str) {
    let tabs = browsers(folder)
        .into_iter()
        .filter(|(_, line)| line.contains("--type=renderer"));
    let pids: Vec<_> = tabs.map(|(pid, _)| pid.to_string()).collect();
    assert!(!pids.is_empty());
    // A spare renderer may have exited since it was listed.
    Ran::of(Command::new("sh").args(["-c", &format!("kill -s {name} {}", pids.join(" "))]));
}

#[track_caller]
fn assert_no_browser_is_left(folder: &Folder) {
    eventually("the browser has gone", || browsers(folder).is_empty());
}

#[test]
fn a_missing_browser_or_npm_gets_its_remedy() {
    let folder = Folder::new();
    let link_the_rest = "mkdir bin && ln -s /usr/bin/* bin && rm -f bin/*chrom* bin/npm";
    Ran::of(
        Command::new("sh")
            .args(["-c", link_the_rest])
            .current_dir(folder.path("")),
    )
    .exits(0);
    let run = |browser: Option<PathBuf>| {
        let mut run = in_browser(&folder, "cpu", &["conv_f32.tflite"]);
        run.env("PATH", folder.path("bin"))
            .env("BENCH_CACHE", folder.path("cache"));
        Ran::of(run.env("BENCH_BROWSER", browser.unwrap_or_default())).exits(3)
    };
    run(None).says("apt install chromium");
    run(Some(folder.path("absent"))).says("BENCH_BROWSER is");
    let mock = script(&folder, "mock-chromium", "echo Chromium 140.0.1.2");
    run(Some(mock.clone())).says("apt install npm");
    script(&folder, "npm", "echo npm error code EINTEGRITY; exit 1");
    run(Some(mock)).says("EINTEGRITY");
    assert!(measurements(&folder).is_empty());
}

#[test]
fn a_browser_that_cannot_start_is_not_the_models_failure() {
    let Some(_) = chromium() else { return };
    let folder = Folder::new();
    let body = "echo Chromium 140.0.1.2; echo 'No usable sandbox!' >&2; exit 1";
    let mut run = in_browser(&folder, "cpu", &["conv_f32.tflite"]);
    run.env("BENCH_BROWSER", script(&folder, "mock-chromium", body));
    Ran::of(&mut run)
        .exits(3)
        .says("No usable sandbox!")
        .says("BENCH_BROWSER_FLAGS");
    assert!(measurements(&folder).is_empty());
}

#[test]
fn without_webgpu_the_cpu_is_still_measured() {
    let Some(_) = chromium() else { return };
    let folder = Folder::new();
    let mut run = in_browser(&folder, "cpu,gpu", &["conv_f32.tflite"]);
    run.env(
        "BENCH_BROWSER_FLAGS",
        "--disable-gpu --disable-software-rasterizer",
    );
    Ran::of(&mut run).exits(3).says("no WebGPU adapter");
    assert_eq!(measurements(&folder).len(), 1);
    assert!(p50(&measurement(&folder, "conv_f32.tflite", "cpu")).is_some());
}

#[test]
fn a_tab_that_crashes_twice_is_recorded_as_a_crash() {
    let Some(_) = chromium() else { return };
    let folder = Folder::new();
    let run = start_long_run(&folder, &["--sample-time", "5m"]);
    let first = wait_for_inferences(&folder, None);
    signal_tabs(&folder, "KILL");
    wait_for_inferences(&folder, Some(&first));
    signal_tabs(&folder, "KILL");
    run.finish().exits(1).says("the tab crashed");
    let stored = measurement(&folder, "conv_f32.tflite", "cpu");
    assert_eq!(stored["audit"]["failure_class"], "process_crashed");
    assert_no_browser_is_left(&folder);
}

#[test]
fn a_frozen_tab_is_a_lab_fault_and_only_a_slow_model_times_out() {
    let Some(_) = chromium() else { return };
    let slow = Folder::new();
    let mut run = in_browser(&slow, "cpu", &["conv_f32.tflite"]);
    Ran::of(run.args(["--sample-time", "0", "--timeout", "0.001"])).exits(1);
    assert_eq!(measurements(&slow)[0]["audit"]["failure_class"], "timeout");

    let folder = Folder::new();
    let run = start_long_run(&folder, &["--sample-time", "2s", "--timeout", "12"]);
    wait_for_inferences(&folder, None);
    signal_tabs(&folder, "STOP");
    run.finish().exits(0).says("the browser froze");
    assert!(p50(&measurement(&folder, "conv_f32.tflite", "cpu")).is_some());
    assert_no_browser_is_left(&folder);
    let profiles = glob::glob(folder.path("tmp/bench-browser-*").to_str().unwrap());
    assert_eq!(profiles.unwrap().count(), 0);
}

#[test]
fn only_the_launchs_files_are_served_and_the_browser_dies_with_bench() {
    let Some(_) = chromium() else { return };
    let folder = Folder::new();
    let run = start_long_run(&folder, &["--sample-time", "5m"]);
    wait_for_inferences(&folder, None);
    let lines = browsers(&folder)
        .into_iter()
        .map(|(_, line)| line + " ")
        .collect::<String>();
    let url = lines
        .split(' ')
        .find_map(|word| word.strip_prefix("http://"))
        .unwrap();
    let (address, secret) = url.trim_end_matches("/index.html").split_once('/').unwrap();
    let status = |path: &str| {
        let mut stream = TcpStream::connect(address).unwrap();
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        let mut head = [0; "HTTP/1.0 200".len()];
        stream.read_exact(&mut head).unwrap();
        String::from_utf8_lossy(&head[9..]).into_owned()
    };
    assert_eq!(status(&format!("/{secret}/model")), "200");
    assert_eq!(status("/model"), "404");
    for path in [
        "onnxruntime-web/dist/ort.wasm.min.mjs",
        "@litertjs/core/package.json",
        "@litertjs/../../digests.json",
    ] {
        assert_eq!(status(&format!("/{secret}/{path}")), "404", "{path}");
    }
    run.signal("KILL");
    run.finish();
    assert_no_browser_is_left(&folder);
}
