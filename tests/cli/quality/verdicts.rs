//! Production models get their true verdict, on the CPU and on the real GPU delegate.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::rig::{Rig, software_gpu};
use crate::support::{Folder, Ran, model, real_models, shared};

/// The cell, and the lines of progress. `None`: the test was skipped.
fn measure(model: &Path, accelerator: &str, flags: &[&str]) -> Option<(Value, String)> {
    let folder = Folder::new();
    let mut command = folder.command();
    command
        .env("VK_ICD_FILENAMES", software_gpu()?)
        .arg("run")
        .arg(model);
    command.args([
        "--accelerator",
        accelerator,
        "--repeats",
        "1",
        "--json",
        "--verbose",
    ]);
    let ran = Ran::of(command.args(flags));
    Some((ran.json()[0].take(), ran.stderr))
}

/// Each model with its verdict on the CPU and on the GPU: `works`, `wrong_output` or `failed`.
fn assert_verdicts(folder: &Path, truths: &[(&str, &str, &str)]) {
    for (name, on_cpu, on_gpu) in truths {
        for (accelerator, truth) in [("cpu", on_cpu), ("gpu", on_gpu)] {
            let path = folder.join(format!("{name}.tflite"));
            let Some((cell, _)) = measure(&path, accelerator, &["--no-search"]) else {
                return;
            };
            let verdict = match cell["verdict"].as_str().unwrap() {
                "full" | "partial" | "ran" => "works",
                other => other,
            };
            assert_eq!(verdict, *truth, "{name} on the {accelerator}: {cell:#}");
        }
    }
}

#[test]
fn the_packaged_models_that_are_hard_to_judge() {
    let Some(folder) = real_models() else { return };
    let truths = [
        ("selfie_segmentation", "works", "works"),
        ("selfie_segmentation_landscape", "works", "works"),
        ("pose_landmark_full", "works", "works"),
        ("pose_detection", "works", "wrong_output"),
        ("face_detection_full_range_sparse", "works", "wrong_output"),
        ("face_landmark_with_attention", "failed", "failed"),
        ("basic_pitch", "works", "failed"),
    ];
    assert_verdicts(&folder, &truths);
}

#[test]
fn the_healthy_packaged_models() {
    let Some(folder) = real_models() else { return };
    let names = [
        "face_detection_short_range",
        "face_landmark",
        "hand_landmark_full",
        "hand_landmark_lite",
        "hand_recrop",
        "iris_landmark",
        "palm_detection_full",
        "palm_detection_lite",
    ];
    assert_verdicts(&folder, &names.map(|name| (name, "works", "works")));
}

#[test]
fn the_models_from_the_field() {
    let Some(folder) = shared("models/field") else {
        return;
    };
    let truths = [
        ("coco_ssd_quant", "works", "works"),
        ("pretrainedResnet", "works", "works"),
        ("pretrainedResnet_quant", "works", "works"),
        ("vww_96_float", "works", "works"),
        ("vww_96_int8", "works", "works"),
        ("yamnet", "works", "failed"),
        ("whitespace_tokenizer_flex", "failed", "failed"),
    ];
    assert_verdicts(&folder, &truths);
}

#[test]
fn a_faulty_kernel_is_found_in_two_launches_unless_that_is_skipped() {
    let path = PathBuf::from(model("exports/mixed_rank.tflite"));
    let Some((cell, progress)) = measure(&path, "gpu", &[]) else {
        return;
    };
    let found = &cell["first_divergence"];
    assert_eq!(
        json!([cell["verdict"], found["node"], found["op"]]),
        json!(["wrong_output", 1, "MUL"])
    );
    let (_, after) = progress.split_once("--no-search skips this").unwrap();
    assert_eq!(after.matches("search for the wrong node").count(), 2);

    let (cell, progress) = measure(&path, "gpu", &["--no-search"]).unwrap();
    assert_eq!(
        json!([cell["verdict"], cell["first_divergence"]]),
        json!(["wrong_output", null])
    );
    assert!(!progress.contains("search"), "{progress}");
}

#[test]
fn a_chat_template_that_fails_is_an_error_and_not_a_wrong_output() {
    let folder = Folder::new();
    let mut bundle = std::fs::read(model("tiny_trained.litertlm")).unwrap();
    let tag = bundle
        .windows(6)
        .position(|bytes| bytes == b"endfor")
        .unwrap();
    bundle[tag] = b'x';
    folder.write("broken.litertlm", bundle);
    let words = "broken.litertlm --prefill-tokens 8 --decode-tokens 2 --json";
    let cell = super::run(&folder, words).exits(1).json()[0].take();
    assert_eq!(
        json!([cell["verdict"], cell["failure_class"]]),
        json!(["failed", "run_error"])
    );
    assert!(
        cell["advice"].as_str().unwrap().contains("chat template"),
        "{cell:#}"
    );
}

#[test]
fn the_search_sends_a_phone_only_a_prefix() {
    Rig::of(1).with_gpu().with_runtime().run(|phones| {
        let path = model("exports/mixed_rank.tflite");
        let serial = phones[0].serial();
        let flags = [
            "--accelerator",
            "gpu",
            "--repeats",
            "1",
            "--json",
            "--verbose",
        ];
        let ran = Folder::new().bench(&[&["run", &path, "--device", &serial], &flags[..]].concat());
        assert_eq!(ran.json()[0]["first_divergence"]["node"], 1);
        let (_, search) = ran.stderr.split_once("--no-search skips this").unwrap();
        let pushes = Vec::from_iter(search.lines().filter(|line| line.contains(": pushed ")));
        assert!(
            matches!(pushes[..], [push] if push.contains(".prefix")),
            "{search}"
        );
    });
}
