//! Small models whose truth is known.

use std::path::PathBuf;

use serde_json::json;

use super::{cell, on_gpu, with_models};
use crate::support::rig::Rig;
use crate::support::{Folder, model, project};

fn fixture(name: &str) -> PathBuf {
    project("tests/fixtures/nodes").join(format!("{name}.tflite"))
}

#[test]
fn a_wrong_kernel_is_named_whatever_hides_it_at_the_outputs() {
    for (name, node) in [
        ("yolo", 5),
        ("ssd", 1),
        ("argmax", 1),
        ("qres", 2),
        ("output_reused", 0),
    ] {
        let Some(ran) = on_gpu(&fixture(name), &[]) else {
            return;
        };
        let cell = cell(&ran.exits(1));
        let found = json!([
            cell["output_check"],
            cell["output_match"],
            cell["first_divergence"]["node"],
            cell["parity"]["fp32_cures"]
        ]);
        assert_eq!(
            found,
            json!(["wrong", false, node, false]),
            "{name}: {cell:#}"
        );
    }
}

#[test]
fn an_overflow_is_blamed_where_it_happens_and_only_if_it_does_harm() {
    let Some(folder) = with_models() else { return };
    for (path, answer, node) in [
        (model("fp16_overflow.tflite").into(), "wrong", json!(1)),
        (fixture("sum_overflow"), "wrong", json!(2)),
        (folder.path("all_masked.tflite"), "wrong", json!(0)),
        (folder.path("some_masked.tflite"), "right", json!(null)),
    ] {
        let Some(ran) = on_gpu(&path, &[]) else {
            return;
        };
        let cell = cell(&ran);
        let found = json!([cell["output_check"], cell["first_divergence"]["node"]]);
        assert_eq!(found, json!([answer, node]), "{}: {cell:#}", path.display());
        assert_eq!(cell["parity"]["fp32_cures"] == true, answer == "wrong");
    }
}

#[test]
fn healthy_models_are_right_with_every_delegated_node_checked() {
    let Some(folder) = with_models() else { return };
    for (path, nodes) in [
        (PathBuf::from(model("conv_int8.tflite")), 6),
        (model("gpu_partial.tflite").into(), 3),
        // Its padding with minus infinity is checked together with its pool.
        (model("exports/resnet_stem.tflite").into(), 13),
        // Its top-k has ties.
        (fixture("topk_real_size"), 15),
        (folder.path("long_chain.tflite"), 302),
    ] {
        let Some(ran) = on_gpu(&path, &[]) else {
            return;
        };
        let cell = cell(&ran.exits(0));
        let checked = cell["parity"]["error_along_graph"].as_array().map(Vec::len);
        let found = json!([cell["output_check"], cell["output_match"], checked]);
        assert_eq!(
            found,
            json!(["right", true, nodes]),
            "{}: {cell:#}",
            path.display()
        );
    }
}

#[test]
fn amplified_rounding_is_unsettled_and_comes_with_its_figure() {
    let Some(folder) = with_models() else { return };
    let path = folder.path("amplifier.tflite");
    let Some(ran) = on_gpu(&path, &[]) else {
        return;
    };
    let ran = ran
        .exits(0)
        .says("Every kernel is right")
        .says("% off the CPU's");
    let found = cell(&ran);
    assert_eq!(
        json!([found["output_check"], found["output_match"]]),
        json!(["unsettled", null])
    );
    for settling in [["--precision", "fp32"], ["--min-cosine", "0.5"]] {
        assert_eq!(
            cell(&on_gpu(&path, &settling).unwrap())["output_check"],
            "right"
        );
    }
}

#[test]
fn without_its_nodes_a_model_is_never_right_and_boxes_still_hide_no_scores() {
    let Some(ran) = on_gpu(model("conv_f32.tflite").as_ref(), &["--no-search"]) else {
        return;
    };
    assert!(!ran.stderr.contains("checking each node"), "{}", ran.stderr);
    assert_eq!(cell(&ran.exits(0))["output_check"], "unsettled");

    let found = cell(&on_gpu(&fixture("yolo"), &["--no-search"]).unwrap().exits(1));
    assert_eq!(
        json!([found["output_check"], found["first_divergence"]]),
        json!(["wrong", null])
    );
}

#[test]
fn a_phone_compares_the_nodes_itself_and_is_sent_only_prefixes() {
    Rig::of(1).with_gpu().with_runtime().run(|phones| {
        let path = model("exports/mixed_rank.tflite");
        let folder = Folder::new();
        let serial = phones[0].serial();
        let flags = [
            "--accelerator",
            "gpu",
            "--repeats",
            "1",
            "--json",
            "--verbose",
        ];
        let ran = folder.bench(&[&["run", &path, "--device", &serial], &flags[..]].concat());
        assert_eq!(cell(&ran)["first_divergence"]["node"], 1);
        let (_, later) = ran.stderr.split_once("reference on the CPU").unwrap();
        let pushes = Vec::from_iter(later.lines().filter(|line| line.contains(": pushed ")));
        assert!(
            matches!(pushes[..], [push] if push.contains(".prefixes")),
            "{later}"
        );
    });
}

#[test]
fn a_check_without_repeats_has_a_verdict_and_no_figure() {
    let path = crate::support::model("exports/mixed_rank.tflite");
    let Some(ran) = on_gpu(path.as_ref(), &[]) else {
        return;
    };
    assert_eq!(cell(&ran)["output_check"], "wrong");

    let path = crate::support::model("conv_f32.tflite");
    let healthy = cell(&on_gpu(path.as_ref(), &[]).unwrap());
    assert_eq!(healthy["output_check"], "right");
    assert!(healthy["latency_p50_ms"].is_null() && healthy["peak_mem_mb"].is_null());
}
