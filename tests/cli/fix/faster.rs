//! The rules that only gain speed.

use super::{fix, judge, names, with_gpu};
use crate::support::{Folder, Ran, model};

/// Google's Python package crashes on any fused op on the GPU. So it judges the CPU, and the GPU is
/// judged through `bench run`, on more seeded samples than the fix saw.
fn judge_fused(folder: &Folder, original: &str) {
    judge(folder, original, "out.tflite", &["--cpu-only"]);
    let mut run = with_gpu(folder).unwrap();
    run.args([
        "run",
        "out.tflite",
        "--accelerator",
        "gpu",
        "--repeats",
        "0",
        "--json",
    ]);
    run.args([
        "--samples",
        "8",
        "--reference",
        original,
        "--min-sqnr",
        "30",
    ]);
    assert_eq!(
        Ran::of(&mut run).exits(0).json()[0]["output_check"],
        "right"
    );
}

#[test]
fn a_layer_scale_is_folded_into_its_weights() {
    let folder = Folder::new();
    let original = model("exports/mixed_rank.tflite");
    let flags = ["--json", "-o", "out.tflite", "--with", "fold_scales"];
    let Some(ran) = fix(&folder, &original, &flags) else {
        return;
    };
    assert!(names(&ran.exits(0).json(), "rules").contains(&"fold_scales"));
    judge(&folder, &original, "out.tflite", &[]);
}

#[test]
fn fused_ops_compute_what_the_original_does() {
    for (name, rules) in [
        (
            "exports/dinov2",
            "fused_norms,fused_attention,cancel_transposes",
        ),
        ("exports/qwen3", "fused_norms"),
    ] {
        let folder = Folder::new();
        let original = model(&format!("{name}.tflite"));
        let Some(ran) = fix(
            &folder,
            &original,
            &["--json", "-o", "out.tflite", "--with", rules],
        ) else {
            return;
        };
        let result = ran.exits(0).json();
        let applied = names(&result, "rules");
        assert!(
            rules.split(',').all(|rule| applied.contains(&rule)),
            "{result:#}"
        );
        judge_fused(&folder, &original);
    }
}

#[test]
fn a_rule_is_kept_only_with_a_measured_gain() {
    let folder = Folder::new();
    let Some(mut command) = with_gpu(&folder) else {
        return;
    };
    let original = model("exports/dinov2.tflite");
    command.args([
        "fix",
        &original,
        "--json",
        "-o",
        "out.tflite",
        "--faster",
        "--repeats",
        "6",
    ]);
    command.args(["--without", "fused_attention,fold_scales,cancel_transposes"]);
    let result = Ran::of(&mut command).exits(0).json();
    // Which of the two happens depends on the device.
    let find = |list: &str| {
        let mut rules = result[list].as_array().unwrap().iter();
        rules.find(|rule| rule["name"] == "fused_norms").cloned()
    };
    match (find("rules"), find("dropped_rules")) {
        (Some(kept), None) => assert!(kept["gain"].as_str().unwrap().contains("p50 -"), "{kept}"),
        (None, Some(dropped)) => {
            let reason = dropped["reason"].as_str().unwrap();
            assert!(
                reason.contains("not shown to be faster (latency"),
                "{reason}"
            );
        }
        _ => panic!("{result:#}"),
    }
    judge_fused(&folder, &original);
}
