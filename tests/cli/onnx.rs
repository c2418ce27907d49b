//! `.onnx` models in the built-in runner, and beside their `.tflite` twins.

use serde_json::{Value, json};

use crate::devices::measurements;
use crate::support::rig::Rig;
use crate::support::{Folder, Ran, model};

fn run(folder: &Folder, path: &str, flags: &[&str]) -> Ran {
    let mut run = folder.command();
    run.args(["run", path, "--json", "--repeats", "1"]);
    Ran::of(run.args(["--accelerator", "cpu"]).args(flags))
}

fn only_measurement(folder: &Folder) -> Value {
    let mut stored = measurements(&folder.path("records"));
    assert_eq!(stored.len(), 1);
    stored.remove(0)
}

/// The text of a file that is stored with a measurement.
pub fn stored_file(folder: &Folder, stored: &Value, name: &str) -> String {
    let id = stored["id"].as_str().unwrap();
    std::fs::read_to_string(folder.path(&format!("records/measurements/{id}/{name}"))).unwrap()
}

/// ONNX Runtime's verbose log slows it down, so a timed launch must run without it.
#[track_caller]
pub fn assert_only_the_placement_launch_is_verbose(folder: &Folder, stored: &Value) {
    let is_verbose = |name| stored_file(folder, stored, name).contains("[V:");
    assert!(is_verbose("placement.log") && !is_verbose("launch-1.log"));
}

/// The wheel's library, fetched by a run.
fn pinned_library() -> std::path::PathBuf {
    let folder = Folder::new();
    run(&folder, &model("conv_f32.onnx"), &[]).exits(0);
    let litert = folder.bench(&["runtime", "fetch"]).exits(0).stdout;
    let runtimes = std::path::Path::new(litert.trim())
        .ancestors()
        .nth(3)
        .unwrap();
    let pattern = runtimes.join("*/linux-x86_64/libonnxruntime.so*");
    glob::glob(pattern.to_str().unwrap())
        .unwrap()
        .flatten()
        .last()
        .unwrap()
}

#[test]
fn it_agrees_with_its_tflite_twin_and_is_placed_by_an_untimed_launch() {
    let folder = Folder::new();
    let flags = [
        "--reference",
        &model("conv_f32.tflite"),
        "--accelerator",
        "gpu",
    ];
    let ran = run(&folder, &model("conv_f32.onnx"), &flags).exits(0);
    let cell = &ran.says("runs on the CPU only").json()[0];
    let difference = cell["quality"]["outputs"][0]["max_abs_diff"].as_f64();
    assert!(
        difference.is_some_and(|difference| difference < 1e-5),
        "{cell}"
    );
    let stored = only_measurement(&folder);
    assert_eq!(stored["engine"]["runtime"], "onnxruntime");
    assert_eq!(stored["audit"]["full_delegation"], true);
    assert!(stored["samples"][0]["figures"]["latency_p50_ms"].as_f64() > Some(0.0));
    assert_only_the_placement_launch_is_verbose(&folder, &stored);
}

#[test]
fn external_weights_belong_to_the_record() {
    let folder = Folder::new();
    let copy = |name| folder.write(name, std::fs::read(model(name)).unwrap());
    copy("webgpu_partial.onnx");
    run(&folder, "webgpu_partial.onnx", &[])
        .exits(2)
        .says("webgpu_partial.onnx_data");
    copy("webgpu_partial.onnx_data");
    run(&folder, "webgpu_partial.onnx", &["--shape", "x=5x16"]).exits(0);
    let stored = only_measurement(&folder);
    assert_eq!(stored["conditions"]["shapes"], json!({"x": [5, 16]}));
    assert!(stored["model"]["external_weights"]["webgpu_partial.onnx_data"].is_string());
}

#[test]
fn inspect_gives_the_work_of_the_tflite_twin_and_the_offset_of_damage() {
    let folder = Folder::new();
    let paths = [model("conv_f32.tflite"), model("conv_f32.onnx")];
    let both = folder
        .bench(&["inspect", "--json", &paths[0], &paths[1]])
        .exits(0)
        .json();
    let work = |at: usize, op: &str| {
        both[at]["subgraphs"][0]["op_arithmetic"][op]
            .as_u64()
            .unwrap()
    };
    assert_eq!(work(1, "Conv"), work(0, "CONV_2D"));
    assert_eq!(work(1, "Gemm"), work(0, "FULLY_CONNECTED"));

    let mut bytes = std::fs::read(&paths[1]).unwrap();
    folder.write("short.onnx", &bytes[..5000]);
    folder
        .bench(&["inspect", "short.onnx"])
        .exits(2)
        .says("at offset 13");
    bytes[0] = 0xff;
    folder.write("damaged.onnx", bytes);
    folder
        .bench(&["inspect", "damaged.onnx"])
        .exits(2)
        .says("at offset 0");
}

/// The rig's phone has glibc, so the wheel's library stands in for the one in the AAR.
#[test]
fn a_phone_runs_the_library_that_the_user_names() {
    Rig::of(1).after(|| drop(pinned_library())).run(|phones| {
        let folder = Folder::new();
        let serial = phones[0].serial();
        let mut own_build = std::fs::read(pinned_library()).unwrap();
        own_build.push(0);
        folder.write("libonnxruntime.so", own_build);
        let flags = ["--device", &serial, "--runtime", "libonnxruntime.so"];
        run(&folder, &model("webgpu_partial.onnx"), &flags)
            .exits(0)
            .says("pushed libonnxruntime.so");
        let stored = only_measurement(&folder);
        assert_eq!(stored["engine"]["runtime_version"], "1.32.0");
        assert_eq!(stored["audit"]["runs"], true);
    });
}
