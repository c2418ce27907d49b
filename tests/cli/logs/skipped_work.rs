//! The real GPU delegate, on a model for which it writes a shader that does not compile.

use serde_json::json;

use super::{fixture, holds};
use crate::support::rig::software_gpu;
use crate::support::{Folder, Ran};

#[test]
fn a_broken_shader_is_quoted_and_gives_no_speed_and_blames_no_node() {
    let Some(driver) = software_gpu() else { return };
    let folder = Folder::new();
    let mut run = folder.command();
    run.args(["run", &fixture("batched_depth_to_space.tflite"), "--json"]);
    run.args(["--accelerator", "gpu"]);
    let ran = Ran::of(run.env("VK_ICD_FILENAMES", driver)).exits(1);
    let expected = json!([{"failure_class": "skipped_gpu_work", "~error": "parsing WGSL",
        "latency_p50_ms": null, "output_match": null, "~advice": "shader"}]);
    holds(&ran.json(), &expected, "the cell");
    assert!(!ran.stdout.contains("CONV_2D)"), "{}", ran.stdout);
    assert!(!ran.stderr.contains("repeated"), "{}", ran.stderr);
}
