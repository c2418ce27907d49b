//! Production models get their true verdict.

use std::path::Path;

use super::{cell, on_gpu};
use crate::support::{Folder, real_models, shared};

/// Each model with its `output_check` on the GPU, or `failed`.
fn assert_answers(folder: &Path, truths: &[(&str, &str)]) {
    for (name, truth) in truths {
        let path = folder.join(format!("{name}.tflite"));
        // Two kinds of picture are enough here, and halve the time on a software GPU.
        let Some(ran) = on_gpu(&path, &["--samples", "2"]) else {
            return;
        };
        let cell = cell(&ran);
        let answer = if cell["verdict"] == "failed" {
            "verdict"
        } else {
            "output_check"
        };
        assert_eq!(
            cell[answer], *truth,
            "{name}: {}",
            cell["output_check_reason"]
        );
    }
}

/// The two that are wrong are judged in `fix::cures`.
#[test]
fn the_packaged_models_that_are_hard_to_judge() {
    let Some(folder) = real_models() else { return };
    let truths = [
        ("selfie_segmentation", "right"),
        ("pose_landmark_full", "unsettled"),
        ("face_landmark_with_attention", "failed"),
        ("basic_pitch", "failed"),
    ];
    assert_answers(&folder, &truths);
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
        "selfie_segmentation_landscape",
    ];
    assert_answers(&folder, &names.map(|name| (name, "right")));
}

#[test]
fn the_models_from_the_field() {
    let Some(folder) = shared("models/field") else {
        return;
    };
    let truths = [
        ("coco_ssd_quant", "right"),
        ("pretrainedResnet", "right"),
        // The delegate's int8 kernel for a 1×1 convolution with a stride is wrong.
        ("pretrainedResnet_quant", "wrong"),
        ("vww_96_float", "right"),
        ("vww_96_int8", "right"),
        ("yamnet", "failed"),
        ("whitespace_tokenizer_flex", "failed"),
    ];
    assert_answers(&folder, &truths);
}

#[test]
fn on_the_cpu_they_all_work_but_those_with_custom_ops() {
    let folders = [real_models(), shared("models/field")];
    for entry in folders
        .into_iter()
        .flatten()
        .flat_map(|it| it.read_dir().unwrap())
    {
        let path = entry.unwrap().path().display().to_string();
        if path.ends_with(".tflite") {
            let has_custom_ops = path.contains("with_attention") || path.contains("_flex");
            let ran =
                Folder::new().bench(&["run", &path, "--accelerator", "cpu", "--repeats", "0"]);
            ran.exits(i32::from(has_custom_ops));
        }
    }
}
