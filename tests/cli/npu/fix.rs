//! `bench fix` for the NPU.

use serde_json::json;

use super::{bench, fixture};
use crate::logs::holds;
use crate::support::{Folder, model};

#[test]
fn a_wrong_kernel_is_cured_and_the_cure_is_checked_on_the_emulator() {
    let original = fixture("npu_broadcast_to.tflite");
    let fix = [
        "fix",
        &original,
        "--emulate",
        "galaxy-s26",
        "-o",
        "fixed.tflite",
    ];
    let ran = bench(&Folder::new(), &fix).exits(0);
    ran.says("broadcast_to (1 BROADCAST_TO)")
        .says("wholly on the NPU, and its output is right");
}

/// The search for the fewest rules takes many trials, so here every rule is applied at once.
#[test]
fn the_rules_make_refused_failing_and_wrong_models_whole_and_right() {
    let folder = Folder::new();
    let mut run = vec!["run", "--emulate", "SM8850", "--json"];
    for (original, fixed) in [
        (model("exports/qwen3.tflite"), "rank_5_broadcast.tflite"),
        (model("exports/swin.tflite"), "rank_6.tflite"),
        (fixture("efficientvit.tflite"), "pad_value.tflite"),
        (fixture("gemma3_dynamic_int4.tflite"), "int4.tflite"),
        (fixture("kv_cache_step.tflite"), "scatter.tflite"),
        (
            fixture("siglip_vision_weights_int8.tflite"),
            "weight_only.tflite",
        ),
        (fixture("yolov10_topk.tflite"), "top_k.tflite"),
    ] {
        let fix = [
            "fix",
            &original,
            "--accelerator",
            "npu",
            "--no-gpu",
            "-o",
            fixed,
        ];
        folder.bench(&fix).says(&format!("Wrote {fixed}"));
        run.push(fixed);
    }
    let cells = bench(&folder, &run).exits(0).json();
    let right = json!({"verdict": "full", "output_check": "right"});
    // On noise, fp16 reorders scores that are nearly equal. Each node is right all the same.
    let top_k = json!({"verdict": "full", "first_divergence": null});
    let expected = json!([right, right, right, right, right, right, top_k]);
    holds(&cells, &expected, "cells");
}
