//! `bench fix --emulate`.

use serde_json::json;

use super::{bench, fixture};
use crate::logs::holds;
use crate::support::{Folder, model};

#[test]
fn refused_failing_and_wrong_models_become_whole_and_right() {
    let folder = Folder::new();
    for original in [
        model("exports/qwen3.tflite"),
        model("exports/swin.tflite"),
        fixture("efficientvit.tflite"),
        fixture("gemma3_dynamic_int4.tflite"),
        fixture("kv_cache_step.tflite"),
        fixture("siglip_vision_weights_int8.tflite"),
        fixture("yolov10_topk.tflite"),
    ] {
        let fix = [
            "fix",
            &original,
            "--emulate",
            "galaxy-s26",
            "-o",
            "fixed.tflite",
        ];
        bench(&folder, &fix).exits(0);
        let run = ["run", "fixed.tflite", "--emulate", "SM8850", "--json"];
        let expected = json!([{"verdict": "full", "output_check": "right"}]);
        holds(&bench(&folder, &run).exits(0).json(), &expected, &original);
        std::fs::remove_file(folder.path("fixed.tflite")).unwrap();
    }
}
