//! The rewrite rules on random graphs, with Google's interpreter as the judge.

use std::collections::BTreeSet;
use std::process::Command;

use crate::support::{Folder, Ran, project, python};

/// Each model holds this many separate chains of five random ops.
const CHAINS: &str = "40";

#[test]
fn random_graphs_keep_their_results_and_lose_what_the_gpu_refuses() {
    let Some(bin) = python::with("ai-edge-litert==2.4.1") else {
        return;
    };
    let folder = Folder::new();
    let script = |name: &str, arguments: &[&str]| {
        let mut python = Command::new(bin.join("python"));
        python
            .arg("-B")
            .arg(project("tests/fixtures/rewrite").join(name));
        python.env("PYTHONPATH", project("benches"));
        Ran::of(python.args(arguments).current_dir(folder.path(""))).exits(0)
    };
    let mut used = BTreeSet::new();
    for seed in ["1", "2", "3"] {
        let old = format!("{seed}.tflite");
        let new = format!("{seed}.fixed.tflite");
        script("random_chains.py", &[&old, seed, CHAINS]);
        let result = folder
            .bench(&["fix", &old, "--no-gpu", "--json"])
            .exits(0)
            .json();
        assert_eq!(
            result["dropped_rules"],
            serde_json::json!([]),
            "seed {seed}"
        );
        let rules = result["rules"].as_array().unwrap().iter();
        used.extend(rules.map(|rule| rule["name"].as_str().unwrap().to_owned()));

        let found = script("judge.py", &[&old, &new]).json();
        let is_equal = found["same_ports"] == true && found["max_error"].as_f64().unwrap() < 1e-5;
        assert!(
            is_equal && found["max_rank"] == 4 && found["has_int64"] == false,
            "seed {seed}: {found}"
        );
    }
    assert!(used.len() >= 12, "the graphs need only {used:?}");
}
