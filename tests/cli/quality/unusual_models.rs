//! Models of the kinds that wake words and audio use: one score, open shapes, and state.

use serde_json::json;

use super::{quality, run, with_files};
use crate::support::Ran;
use crate::support::rig::software_gpu;

#[test]
fn a_single_score_has_an_accuracy_and_a_cosine_that_can_fail() {
    let Some(folder) = with_files() else { return };
    let found = quality(
        &folder,
        "always.tflite --data binary.npz --reference score.tflite",
    );
    let output = &found["outputs"][0];
    assert_eq!(
        json!([
            found["accuracy"],
            found["reference_accuracy"],
            output["top1_agreement"]
        ]),
        json!([0.75, 1.0, 0.75])
    );
    let cosine = output["cosine"].as_f64().unwrap();
    assert!((cosine - 0.75_f64.sqrt()).abs() < 1e-3, "{cosine}");
    run(
        &folder,
        "always.tflite --data binary.npz --against score.tflite --min-cosine 0.99",
    )
    .exits(1);
}

#[test]
fn a_match_of_zeros_with_zeros_gets_a_note() {
    let Some((folder, gpu)) = with_files().zip(software_gpu()) else {
        return;
    };
    for (name, is_noted) in [("never.tflite", true), ("score.tflite", false)] {
        let mut command = folder.command();
        command.args(["run", name, "--accelerator", "gpu", "--repeats", "1"]);
        let ran = Ran::of(command.env("VK_ICD_FILENAMES", &gpu)).exits(0);
        assert_eq!(ran.stdout.contains("proves little"), is_noted, "{ran:?}");
    }
}

#[test]
fn a_model_with_an_open_shape_is_sized_fixed_and_gated() {
    let Some(folder) = with_files() else { return };
    run(&folder, "needs_eight.tflite")
        .exits(1)
        .says("--shape t0=");
    let fix = "fix needs_eight.tflite --shape t0=1x8 --with fixed_shapes --no-gpu -o fixed.tflite";
    folder.bench(&Vec::from_iter(fix.split(' '))).exits(0);
    run(
        &folder,
        "fixed.tflite --against needs_eight.tflite --shape t0=1x8",
    )
    .exits(0);
}

#[test]
fn open_shapes_are_fixed_on_request_in_a_model_with_no_fault() {
    let Some(folder) = with_files() else { return };
    let fix = ["fix", "open.tflite", "--no-gpu"];
    folder.bench(&fix).exits(0).says("nothing to fix");
    folder
        .bench(&[&fix[..], &["--with", "fixed_shapes"]].concat())
        .exits(0);
    run(&folder, "open.fixed.tflite --shape t0=1x5")
        .exits(2)
        .says("has the fixed shape 1x1");
}

#[test]
fn state_and_recurrence_are_predicted_to_stay_on_the_cpu() {
    let Some(folder) = with_files() else { return };
    for (name, on_gpu) in [("stateful", 0), ("recurrent", 0), ("root", 1)] {
        let found = folder.bench(&["inspect", &format!("{name}.tflite"), "--json"]);
        let nodes = &found.exits(0).json()[0]["preflight"]["predicted_gpu_nodes"];
        assert_eq!(*nodes, json!([on_gpu]), "{name}");
    }
}
