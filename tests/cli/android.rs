//! The main job on Android's own libc, with Google's Android library and its OpenCL delegate.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::rig::{Android, Phone, Rig};
use crate::support::{Folder, Ran, model, project, real_models};

/// `bench run` on the Galaxy S26 that `phone` now claims to be.
fn run_on_galaxy(folder: &Folder, phone: Phone) -> Command {
    phone.set_prop("ro.product.model", "SM-S942Q");
    let mut command = folder.command();
    command.args(["run", "--device", "galaxy-s26", "--json"]);
    command.args(["--sample-time", "0.01"]);
    command.args(["--prefill-tokens", "8", "--decode-tokens", "2"]);
    command
}

/// A cache without runners. It shares the runtimes and the runner's compiled dependencies.
fn cache_without_runners(folder: &Folder, android: Android) -> std::path::PathBuf {
    let library = android.runtime();
    let usual = library.ancestors().nth(4).unwrap();
    let own = folder.path("cache");
    std::fs::create_dir(&own).unwrap();
    for name in ["runtimes", "runner-builds"] {
        std::os::unix::fs::symlink(usual.join(name), own.join(name)).unwrap();
    }
    own
}

fn cell<'a>(cells: &'a Value, artifact: &str, accelerator: &str) -> &'a Value {
    let is_it = |cell: &&Value| cell["artifact"] == artifact && cell["accelerator"] == accelerator;
    let found = cells.as_array().unwrap().iter().find(is_it);
    found.unwrap_or_else(|| panic!("no {artifact} on {accelerator} in {cells:#}"))
}

fn runs_the_suite_on_the_cpu(android: Android) {
    Rig::of(1).android(android).run(|phones| {
        let folder = Folder::new();
        let mut run = run_on_galaxy(&folder, phones[0]);
        run.env("BENCH_CACHE", cache_without_runners(&folder, android));
        run.args(["--repeats", "1", "--accelerator", "cpu", "--suite"]);
        let ran = Ran::of(run.arg(project("bench.toml"))).exits(0);
        let cells = ran.says("building the runner").json();
        let mut each = cells.as_array().unwrap().iter();
        assert!(each.all(|cell| cell["engine"]["name"] == "builtin"));
        let graph = cell(&cells, "conv_f32.tflite", "cpu");
        assert_eq!(graph["delegated_ops"], 6);
        assert!(graph["latency_p50_ms"].as_f64() > Some(0.0));
        let bundle = cell(&cells, "tiny_trained.litertlm", "cpu");
        assert!(bundle.to_string().contains("the quick brown fox jumps"));
    });
}

#[test]
fn an_x86_64_phone_runs_the_suite_with_a_runner_built_on_first_use() {
    runs_the_suite_on_the_cpu(Android::X86_64);
}

#[test]
fn an_arm64_phone_runs_the_suite_with_a_runner_built_on_first_use() {
    runs_the_suite_on_the_cpu(Android::Arm64);
}

#[test]
fn the_suite_runs_on_opencl_whose_gpu_is_named_and_known_to_be_software() {
    let rig = Rig::of(1).android(Android::X86_64).with_opencl();
    rig.run(|phones| {
        let folder = Folder::new();
        let mut run = run_on_galaxy(&folder, phones[0]);
        // This GPU has no fp16.
        run.args([
            "--repeats",
            "1",
            "--accelerator",
            "gpu",
            "--precision",
            "fp32",
        ]);
        let ran = Ran::of(run.arg("--suite").arg(project("bench.toml")));
        let cells = ran.exits(1).json();
        let bundle = cell(&cells, "tiny_trained.litertlm", "gpu");
        let reply = bundle["generation"]["answers"][0]["reply"].to_string();
        assert!(reply.contains("the quick brown fox jumps"), "{bundle:#}");
        // The delegate never writes a quantised output, and no node is to blame for that.
        let int8 = cell(&cells, "conv_int8.tflite", "gpu");
        assert_eq!(int8["output_match"], false);
        assert!(
            int8["advice"]
                .to_string()
                .contains("quantised inputs and outputs")
        );
        for (artifact, nodes) in [("conv_f32.tflite", 6), ("gpu_partial.tflite", 3)] {
            let cell = cell(&cells, artifact, "gpu");
            assert_eq!(cell["delegated_ops"], nodes);
            assert_eq!(cell["output_match"], true);
            assert_eq!(cell["conditions"]["gpu_api"], "opencl");
            let gpu = &cell["gpu_adapter"];
            assert_eq!(
                [&gpu["name"], &gpu["software"]],
                [&json!("PoCL on the CPU"), &json!(true)]
            );
        }
        let doctor = folder.bench(&["doctor", "--device", "galaxy-s26"]);
        doctor.says("OpenCL");
    });
}

#[test]
fn mediapipes_face_detector_is_profiled_on_the_opencl_gpu() {
    let Some(models) = real_models() else {
        return;
    };
    let rig = Rig::of(1).android(Android::X86_64).with_opencl();
    rig.run(|phones| {
        let folder = Folder::new();
        let name = "face_detection_short_range.tflite";
        let mut run = run_on_galaxy(&folder, phones[0]);
        run.arg(models.join(name));
        let ran = Ran::of(run.args(["--repeats", "1", "--profile"]));
        let cells = ran.exits(0).json();
        assert_eq!(cell(&cells, name, "cpu")["runs"], true);
        let gpu = cell(&cells, name, "gpu");
        assert_eq!(
            [&gpu["full_delegation"], &gpu["output_match"]],
            [true, true]
        );
        assert!(gpu["profile"].to_string().contains("conv"), "{gpu:#}");
    });
}

#[test]
fn an_android_phone_without_a_gpu_is_told_so_in_androids_terms() {
    Rig::of(1).android(Android::X86_64).run(|phones| {
        let folder = Folder::new();
        let mut run = run_on_galaxy(&folder, phones[0]);
        run.args([&model("conv_f32.tflite"), "--repeats", "1"]);
        let cells = Ran::of(&mut run).exits(0).json();
        assert_eq!(cells.as_array().unwrap().len(), 1, "{cells:#}");
        let doctor = folder.bench(&["doctor", "--device", "galaxy-s26"]);
        assert!(!doctor.says("libOpenCL.so").stdout.contains("apt"));
    });
}

#[test]
fn without_rusts_target_the_run_names_the_command_and_what_is_lost() {
    Rig::of(1).android(Android::X86_64).run(|phones| {
        let folder = Folder::new();
        folder.write_program("bin/rustc", "echo /no/such/folder");
        let path = format!(
            "{}:{}",
            folder.path("bin").display(),
            std::env::var("PATH").unwrap()
        );
        let mut run = run_on_galaxy(&folder, phones[0]);
        run.env("BENCH_CACHE", folder.path("cache"))
            .env("PATH", path);
        // Google publishes no program for this processor, so the run ends there.
        Ran::of(run.arg(model("conv_f32.tflite")))
            .exits(3)
            .says("rustup target add x86_64-linux-android")
            .says("outputs are not checked")
            .says("litert_benchmark_model");
    });
}
