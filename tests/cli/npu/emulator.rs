//! `bench run --emulate`.

use serde_json::{Value, json};

use super::{bench, fixture, left_on_cpu};
use crate::logs::holds;
use crate::support::{Folder, Ran, model, project};

fn emulate(folder: &Folder, args: &[&str]) -> Ran {
    bench(
        folder,
        &[&["run", "--emulate", "galaxy-s26", "--json"], args].concat(),
    )
}

#[test]
fn a_cell_has_placement_and_a_checked_output_and_no_figure() {
    let folder = Folder::new();
    let models = ["conv_int8.tflite", "exports/bert.tflite", "conv_f32.onnx"].map(model);
    let cells = emulate(&folder, &models.each_ref().map(String::as_str))
        .exits(0)
        .json();
    let expected = json!([
        {"verdict": "full", "delegated_ops": 6},
        {"verdict": "partial", "delegated_ops": 120, "total_ops": 121,
            "causes": [{"ops": ["GATHER_ND"], "kind": "data_type", "nodes": [18], "~reason": "BOOL"}]},
        {"verdict": "full", "engine": {"runtime": "onnxruntime"}},
    ]);
    holds(&cells, &expected, "cells");
    assert_eq!(left_on_cpu(&cells[1]), [18]);
    for cell in cells.as_array().unwrap() {
        let common = json!({"accelerator": "npu", "device": "sm8850-npu-emulator", "runs": true,
            "output_check": "right", "latency_p50_ms": null, "peak_mem_mb": null, "stand_in": true,
            "env": {"~device": "NPU emulator", "vendor_sdk": "QAIRT 2.50"}});
        holds(cell, &common, "cell");
        assert_eq!(cell["estimates"], json!({}));
    }

    let id = cells[0]["measurement"].as_str().unwrap();
    let stored = std::fs::read(folder.path(&format!("records/measurements/{id}/measurement.json")));
    let stored: Value = serde_json::from_slice(&stored.unwrap()).unwrap();
    assert_eq!(stored["samples"].as_array().unwrap().len(), 1);
    let command = shlex::split(stored["command"].as_str().unwrap()).unwrap();
    let again = Vec::from_iter(command[1..].iter().map(String::as_str));
    bench(&folder, &again).exits(0).says("NPU emulator");
    folder.bench(&["validate", "records"]).exits(0);
}

#[test]
fn signatures_that_share_their_weights_each_run() {
    let cells = emulate(&Folder::new(), &[&model("multi_sig.tflite")])
        .exits(0)
        .json();
    let right = json!({"verdict": "full", "output_check": "right"});
    holds(&cells, &json!([right, right, right]), "signatures");
}

#[test]
fn a_wrong_kernel_is_found_and_a_crashing_compiler_costs_only_its_cell() {
    let models = [
        "kv_cache_step.tflite",
        "npu_broadcast_to.tflite",
        "efficientvit.tflite",
    ]
    .map(fixture);
    let cells = emulate(&Folder::new(), &models.each_ref().map(String::as_str));
    let cells = cells.exits(1).json();
    let expected = json!([
        {"failure_class": "compile_failed", "~error": "signal 11", "delegated_ops": null},
        {"output_check": "wrong", "full_delegation": true, "first_divergence": {"op": "BROADCAST_TO"}},
        {"output_check": "wrong", "first_divergence": {"op": "PADV2", "node": 38}},
    ]);
    holds(&cells, &expected, "cells");
    for cell in cells.as_array().unwrap() {
        let advice = cell["advice"].as_str().unwrap();
        assert!(
            advice.contains("bench fix") && !advice.contains("GPU"),
            "{advice}"
        );
    }
}

#[test]
fn a_partition_without_code_is_an_error_and_no_crash() {
    let broken = project("tests/fixtures/graphs/invented_precompiled.tflite");
    let cells = emulate(&Folder::new(), &[broken.to_str().unwrap()]);
    let expected = json!([{"failure_class": "invoke_failed"}]);
    holds(&cells.exits(1).json(), &expected, "cells");
}

#[test]
fn a_precompiled_model_goes_to_the_npu_and_is_checked_against_its_source() {
    let folder = Folder::new();
    for (source, status, answer) in [
        (model("gpu_partial.tflite"), 0, "right"),
        (fixture("npu_broadcast_to.tflite"), 1, "wrong"),
    ] {
        bench(
            &folder,
            &["compile", &source, "--for", "SM8850", "-o", "npu.tflite"],
        )
        .exits(0);
        let cells = emulate(&folder, &["npu.tflite", "--reference", &source]);
        holds(
            &cells.exits(status).json(),
            &json!([{"output_check": answer}]),
            &source,
        );
    }
    let alone = emulate(&folder, &["npu.tflite"]).exits(0).json();
    holds(
        &alone,
        &json!([{"runs": true, "output_check": "unchecked"}]),
        "alone",
    );
    let plan = folder.bench(&["plan", "npu.tflite", "--device", "galaxy-s26", "--json"]);
    holds(
        &plan.exits(0).json(),
        &json!([{"accelerator": "npu"}]),
        "plan",
    );
    let other_chip = bench(&folder, &["run", "npu.tflite", "--emulate", "SM8650"]);
    other_chip
        .exits(2)
        .says("compiled for the NPU of Qualcomm SM8850");
}
