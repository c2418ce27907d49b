//! `.onnx` models in the built-in runner, and beside their `.tflite` twins.

use serde_json::{Value, json};

use crate::support::rig::Rig;
use crate::support::{Folder, Ran, model};

fn run(folder: &Folder, path: &str, flags: &[&str]) -> Ran {
    let usual = [
        "run",
        path,
        "--json",
        "--repeats",
        "1",
        "--accelerator",
        "cpu",
    ];
    folder.bench(&[&usual, flags].concat())
}

fn only_measurement(folder: &Folder) -> Value {
    let pattern = folder.path("records/measurements/*/measurement.json");
    let files: Vec<_> = glob::glob(pattern.to_str().unwrap())
        .unwrap()
        .flatten()
        .collect();
    assert_eq!(files.len(), 1);
    serde_json::from_slice(&std::fs::read(&files[0]).unwrap()).unwrap()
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
    let kept = folder
        .path("records/measurements")
        .join(stored["id"].as_str().unwrap());
    let is_verbose = |name| {
        std::fs::read_to_string(kept.join(name))
            .unwrap()
            .contains("[V:")
    };
    assert!(is_verbose("placement.log") && !is_verbose("launch-1.log"));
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
        let (folder, serial) = (Folder::new(), phones[0].serial());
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
