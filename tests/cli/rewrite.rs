//! The rewrite rules, with Google's interpreter and Google's GPU runtime as the judges.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Folder, Ran, project, python, rig};

/// Each model holds this many separate chains of five random ops.
const CHAINS: &str = "40";

/// A folder in which Python scripts make and judge models.
struct Workshop {
    folder: Folder,
    python: PathBuf,
}

impl Workshop {
    fn new() -> Option<Self> {
        let python = python::with("ai-edge-litert==2.4.1")?.join("python");
        Some(Self {
            folder: Folder::new(),
            python,
        })
    }

    fn command(&self, script: &str) -> Command {
        let mut command = Command::new(&self.python);
        command.arg(project(script));
        command.env("PYTHONPATH", project("benches"));
        command.current_dir(self.folder.path(""));
        command
    }

    fn fixture(&self, name: &str, arguments: &[&str]) -> Ran {
        let mut command = self.command(&format!("tests/fixtures/rewrite/{name}"));
        Ran::of(command.args(arguments)).exits(0)
    }

    /// Fixes `NAME.tflite` without a GPU, and gives the rules that it took.
    fn fix(&self, name: &str) -> BTreeSet<String> {
        let model = format!("{name}.tflite");
        let result = self
            .folder
            .bench(&["fix", &model, "--no-gpu", "--json"])
            .json();
        assert_eq!(result["dropped_rules"], json!([]), "{name}");
        assert_eq!(result["remaining"], json!([]), "{name}");
        let rules = result["rules"].as_array().unwrap().iter();
        rules
            .map(|rule| rule["name"].as_str().unwrap().to_owned())
            .collect()
    }

    fn compare_on_cpu(&self, name: &str, most_error: f64) -> Value {
        let models = [format!("{name}.tflite"), format!("{name}.fixed.tflite")];
        let found = self.fixture("compare.py", &[&models[0], &models[1]]).json();
        let is_close = found["max_error"].as_f64().unwrap() < most_error;
        assert!(is_close && found["same_ports"] == true, "{name}: {found}");
        found
    }
}

#[test]
fn random_graphs_keep_their_results_and_lose_what_the_gpu_refuses() {
    let Some(workshop) = Workshop::new() else {
        return;
    };
    let mut used = BTreeSet::new();
    for seed in ["1", "2", "3"] {
        workshop.fixture(
            "random_chains.py",
            &[&format!("{seed}.tflite"), seed, CHAINS],
        );
        used.extend(workshop.fix(seed));
        let found = workshop.compare_on_cpu(seed, 1e-5);
        assert!(
            found["max_rank"] == 4 && found["has_int64"] == false,
            "seed {seed}: {found}"
        );
    }
    assert!(used.len() >= 15, "the graphs need only {used:?}");
}

#[test]
fn faults_from_the_op_sweep_are_cured_on_the_gpu() {
    let Some(workshop) = Workshop::new() else {
        return;
    };
    let of_floats = "blocks composites contractions conv_3d convolutions dynamic_slices \
        fold_constants fully_connected integer_ops matmul_batches missing_ops odd_channels pads \
        powers reused_outputs scatter";
    let of_weights = "convolutions embeddings fully_connected weight_only";
    // The CPU rounds the input of a layer with int8 weights, and some rules change that input.
    for (kind, rules, most_error) in [("float", of_floats, 1e-5), ("quantized", of_weights, 0.02)] {
        workshop.fixture("faulty_ops.py", &[&format!("{kind}.tflite"), kind]);
        let used = workshop.fix(kind);
        assert!(rules.split(' ').all(|rule| used.contains(rule)), "{used:?}");
        workshop.compare_on_cpu(kind, most_error);
    }
    let Some(gpu) = rig::software_gpu() else {
        return;
    };
    let is_right_on_gpu = |original: &str, model: &str| {
        let pair = workshop
            .folder
            .write("pair", format!("{original} {model}\n"));
        let mut judge = workshop.command("benches/op_judge.py");
        judge
            .env("VK_ICD_FILENAMES", &gpu)
            .stdin(File::open(pair).unwrap());
        judge.output().unwrap().stdout == b"right\n"
    };
    for kind in ["float", "quantized"] {
        let original = format!("{kind}.tflite");
        assert!(!is_right_on_gpu(&original, &original), "{kind}");
        assert!(
            is_right_on_gpu(&original, &format!("{kind}.fixed.tflite")),
            "{kind}"
        );
    }
}

#[test]
fn a_folded_layer_with_int8_weights_rounds_its_input_as_the_cpu_does() {
    let Some(workshop) = Workshop::new() else {
        return;
    };
    workshop.fixture("faulty_ops.py", &["layers.tflite", "constant_inputs"]);
    let ran = workshop
        .folder
        .bench(&["fix", "layers.tflite", "--no-gpu", "--json"]);
    let result = ran.exits(0).json();
    assert_eq!(result["rules"][0]["name"], "fold_constants");
    let difference = result["cpu_proof"]["max_abs_diff"].as_f64().unwrap();
    assert!(difference < 1e-5, "{difference}");
}

#[test]
fn a_block_with_the_scale_zero_is_repaired() {
    let Some(workshop) = Workshop::new() else {
        return;
    };
    workshop.fixture("faulty_ops.py", &["zero.tflite", "zero_scale"]);
    let folder = &workshop.folder;
    let run = |model| folder.bench(&["run", model, "--accelerator", "cpu", "--repeats", "1"]);
    run("zero.tflite").exits(1);
    assert!(workshop.fix("zero").contains("zero_scales"));
    run("zero.fixed.tflite").exits(0);
    workshop.compare_on_cpu("zero", 0.02);
}

#[test]
fn the_body_of_a_loop_is_rewritten() {
    let Some(workshop) = Workshop::new() else {
        return;
    };
    workshop.fixture("faulty_ops.py", &["loop.tflite", "loop"]);
    let folder = &workshop.folder;
    folder.bench(&["fix", "loop.tflite", "--no-gpu"]);
    workshop.compare_on_cpu("loop", 1e-5);
    let lacking = |model| {
        let found = folder.bench(&["inspect", model, "--json"]).json();
        found[0]["subgraphs"][2]["op_counts"]["RELU_0_TO_1"].clone()
    };
    assert_eq!(lacking("loop.tflite"), 1);
    assert_eq!(lacking("loop.fixed.tflite"), Value::Null);
}
