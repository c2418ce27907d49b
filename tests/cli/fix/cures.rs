//! Models that come out wholly delegated and right.

use std::process::Command;

use serde_json::Value;

use super::{file_names, fix, judge};
use crate::support::rig::software_gpu;
use crate::support::{Folder, Ran, model, python, real_models};

/// Two kinds of input are enough for a production model, and halve its time on a software GPU.
const LARGE: [&str; 2] = ["--samples", "2"];

/// Fixes a `.tflite` file, and has Google's runtime compare the result with the original.
fn cured(original: &str, flags: &[&str]) -> Option<Value> {
    let folder = Folder::new();
    let flags = [&["--json", "-o", "out.tflite"], flags].concat();
    let result = fix(&folder, original, &flags)?.exits(0).json();
    assert_eq!(result["conclusion"], "fixed", "{original}");
    assert_ne!(result["before"][0]["verdict"], "full", "{original}");
    assert_eq!(result["after"][0]["verdict"], "full", "{original}");
    assert_eq!(result["after"][0]["output_check"], "right", "{original}");
    assert_eq!(file_names(&folder), ["out.tflite"]);

    judge(&folder, original, "out.tflite", &[]);
    Some(result)
}

#[test]
fn a_partly_delegated_model_is_fixed_and_both_sides_are_stored() {
    let folder = Folder::new();
    let original = std::fs::read(model("exports/swin.tflite")).unwrap();
    folder.write("my model.tflite", &original);
    let Some(ran) = fix(
        &folder,
        "my model.tflite",
        &["--records", "records", "--repeats", "1"],
    ) else {
        return;
    };
    ran.exits(0)
        .says("partial")
        .says("software GPU")
        .says("Wrote my model.fixed.tflite");
    assert_eq!(
        std::fs::read(folder.path("my model.tflite")).unwrap(),
        original
    );

    let stored = crate::lab::stored(&folder);
    let side = |side: &str| {
        &stored
            .iter()
            .find(|(cell, _)| cell["pairing"]["side"] == side)
            .unwrap()
            .0
    };
    assert_eq!(
        side("new")["model"]["fixed_from"]["original_sha256"],
        side("base")["model"]["sha256"]
    );
    let command = side("new")["command"].as_str().unwrap();
    assert!(
        command.ends_with("--against 'my model.tflite'"),
        "{command}"
    );

    judge(&folder, "my model.tflite", "my model.fixed.tflite", &[]);
    let again = fix(&folder, "my model.fixed.tflite", &[]).unwrap();
    again.exits(0).says("nothing to fix");
}

#[test]
fn without_a_gpu_the_same_bytes_are_written_and_delegation_is_a_prediction() {
    let folder = Folder::new();
    let original = model("gpu_partial.tflite");
    let flags = ["--without", "equal_ranks", "-o"];
    let ran = folder.bench(&[&["fix", &original, "--no-gpu"], &flags[..], &["predicted"]].concat());
    ran.exits(0)
        .says("bench predicts that the GPU takes all of it");
    let Some(ran) = fix(&folder, &original, &[&flags[..], &["proved"]].concat()) else {
        return;
    };
    ran.exits(0);
    let [predicted, proved] =
        ["predicted", "proved"].map(|name| std::fs::read(folder.path(name)).unwrap());
    assert!(predicted == proved);
    judge(&folder, &original, "proved", &[]);
}

#[test]
fn a_silently_wrong_model_becomes_right() {
    for name in ["exports/mixed_rank.tflite", "fp16_overflow.tflite"] {
        let Some(result) = cured(&model(name), &[]) else {
            return;
        };
        assert_eq!(result["before"][0]["verdict"], "wrong_output");
    }
}

#[test]
fn exported_architectures_are_cured() {
    for name in ["bert", "dinov2", "mobilevit", "qwen3", "roberta", "t5"] {
        let result = cured(&model(&format!("exports/{name}.tflite")), &[]);
        // fp32 does not cure its mask, and the advice must name the rule all the same.
        if let (Some(result), "bert") = (result, name) {
            let advice = result["before"][0]["advice"].as_str().unwrap();
            assert!(advice.contains("fp16_masks"), "{advice}");
        }
    }
}

#[test]
fn the_sparse_detectors_are_wrong_and_are_cured() {
    let Some(folder) = real_models() else {
        return;
    };
    for name in ["pose_detection", "face_detection_full_range_sparse"] {
        let original = format!("{}/{name}.tflite", folder.display());
        if let Some(result) = cured(&original, &LARGE) {
            assert_eq!(result["before"][0]["output_check"], "wrong", "{name}");
        }
    }
}

#[test]
fn a_model_that_amplifies_rounding_is_written_whole_with_its_doubt() {
    let Some(models) = real_models() else {
        return;
    };
    let folder = Folder::new();
    let original = format!("{}/basic_pitch.tflite", models.display());
    let flags = [&["--json", "-o", "out.tflite"], &LARGE[..]].concat();
    let Some(ran) = fix(&folder, &original, &flags) else {
        return;
    };
    let result = ran.exits(1).says("fp16_norms").json();
    assert_eq!(result["after"][0]["verdict"], "full");
    assert_eq!(result["output_check"], "unsettled");
    assert!(
        result["remaining"][0]["reason"]
            .to_string()
            .contains("in doubt")
    );
    // The rules for fp16 were tried, and did not remove the doubt.
    assert!(!result["rules"].to_string().contains("fp16_"), "{result:#}");
    judge(
        &folder,
        &original,
        "out.tflite",
        &["--max-gpu-error", "0.15"],
    );
}

#[test]
fn a_bundle_that_could_not_start_on_the_gpu_starts_and_computes_as_before() {
    let folder = Folder::new();
    let original = model("tiny_hybrid.litertlm");
    let few_tokens = ["--prefill-tokens", "8", "--decode-tokens", "2"];
    let flags = [&["--json", "-o", "out.litertlm"], &few_tokens[..]].concat();
    let Some(ran) = fix(&folder, &original, &flags) else {
        return;
    };
    let result = ran.exits(0).json();
    assert_eq!(result["before"][0]["failure_class"], "engine_create_failed");
    assert_eq!(result["after"][0]["full_delegation"], true);
    assert_eq!(result["output_check"], "right");
    let compared = result["cpu_proof"]["quality"][0]["outputs"].to_string();
    assert!(
        compared.contains("decode") && compared.contains("prefill"),
        "{compared}"
    );

    let Some(bin) = python::with("litert-lm==0.18.1") else {
        return;
    };
    let mut googles = Command::new(bin.join("litert-lm"));
    googles.args([
        "benchmark",
        "out.litertlm",
        "--backend",
        "gpu",
        "-p",
        "8",
        "-d",
        "2",
    ]);
    googles.env("VK_ICD_FILENAMES", software_gpu().unwrap());
    Ran::of(googles.current_dir(folder.path("")))
        .exits(0)
        .says("tokens/s");
}

#[test]
fn a_bundle_that_fails_only_on_the_cpu_is_repaired() {
    let folder = Folder::new();
    let original = super::fixture("zero_scales.litertlm");
    let few_tokens = ["--prefill-tokens", "8", "--decode-tokens", "2"];
    let fix = ["fix", &original, "--no-gpu", "--json", "-o", "out.litertlm"];
    let result = folder
        .bench(&[&fix[..], &few_tokens].concat())
        .exits(0)
        .json();
    assert_eq!(super::names(&result, "rules"), ["zero_scales"]);
    assert_eq!(result["is_repaired"], true);
    let run = |bundle: &str| {
        let run = [
            "run",
            bundle,
            "--accelerator",
            "cpu",
            "--no-reply-check",
            "--repeats",
            "1",
        ];
        folder.bench(&[&run[..], &few_tokens].concat())
    };
    run(&original).exits(1);
    run("out.litertlm").exits(0);
}
