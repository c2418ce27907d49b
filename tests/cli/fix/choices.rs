//! Which rules `bench fix` applies, and what it says of the others.

use super::{file_names, fix, fixture, judge, names};
use crate::support::{Folder, Ran, model};

const JSON: [&str; 3] = ["--json", "-o", "out.tflite"];

/// The summary without its figures, which depend on the driver and the load.
fn without_figures(ran: &Ran) -> String {
    let figures = regex::Regex::new(r"\d+\.\d+(e-?\d+)?|\d+%").unwrap();
    let gaps = regex::Regex::new(r"(\S)  +").unwrap();
    let text = figures.replace_all(&ran.stdout, "N");
    gaps.replace_all(&text, "$1 | ").into_owned()
}

#[test]
fn a_cure_is_summed_up() {
    let folder = Folder::new();
    let original = model("gpu_partial.tflite");
    let Some(ran) = fix(&folder, &original, &["-o", "out.tflite", "--repeats", "1"]) else {
        return;
    };
    insta::assert_snapshot!(without_figures(&ran.exits(0)));
    judge(&folder, &original, "out.tflite", &[]);
}

#[test]
fn a_rule_that_holds_for_some_values_waits_for_the_users_word() {
    let folder = Folder::new();
    let original = fixture("hash.tflite");
    let Some(ran) = fix(&folder, &original, &["-o", "out.tflite"]) else {
        return;
    };
    insta::assert_snapshot!(without_figures(&ran.exits(1)));
    assert_eq!(file_names(&folder), [""; 0]);
}

#[test]
fn a_rule_that_is_wrong_for_the_users_data_is_dropped_and_named() {
    let folder = Folder::new();
    let data = fixture("hash.npz");
    let flags = [&JSON[..], &["--data", &data]].concat();
    let Some(ran) = fix(&folder, &fixture("hash.tflite"), &flags) else {
        return;
    };
    let result = ran.exits(1).json();
    assert!(
        names(&result, "dropped_rules").contains(&"int64"),
        "{result:#}"
    );
    let reason = result["dropped_rules"][0]["reason"].as_str().unwrap();
    assert!(
        reason.contains("differs from the original on the CPU"),
        "{reason}"
    );
    assert_eq!(file_names(&folder), [""; 0]);
}

#[test]
fn only_the_rule_that_cures_is_applied_and_the_inputs_are_counted() {
    let folder = Folder::new();
    let original = fixture("power.tflite");
    let data = fixture("power.npz");
    let Some(ran) = fix(
        &folder,
        &original,
        &[&JSON[..], &["--data", &data]].concat(),
    ) else {
        return;
    };
    let result = ran.exits(0).json();
    assert_eq!(names(&result, "rules"), ["fp16_norms"]);
    assert_eq!(result["cpu_proof"]["inputs"], 4);
    judge(&folder, &original, "out.tflite", &[]);
}

#[test]
fn one_file_for_each_input_counts_as_one_input() {
    let folder = Folder::new();
    folder.write("x.raw", 1_f32.to_le_bytes().repeat(256));
    let original = model("gpu_partial.tflite");
    let flags = ["--no-gpu", "--input", "x=x.raw", "--samples", "3"];
    let ran = Ran::of(
        folder
            .command()
            .args(["fix", &original])
            .args(JSON)
            .args(flags),
    );
    assert_eq!(ran.exits(0).json()["cpu_proof"]["inputs"], 1);
    judge(&folder, &original, "out.tflite", &[]);
}

#[test]
fn a_rule_that_breaks_another_signature_is_dropped_under_signature() {
    let folder = Folder::new();
    let original = fixture("sigs.tflite");
    let flags = [&JSON[..], &["--signature", "a", "--with", "fp16_epsilons"]].concat();
    let Some(ran) = fix(&folder, &original, &flags) else {
        return;
    };
    let result = ran.exits(0).json();
    assert_eq!(names(&result, "rules"), ["fp16_norms"]);
    let reason = result["dropped_rules"][0]["reason"].as_str().unwrap();
    assert!(reason.contains("of signature b"), "{reason}");
    judge(&folder, &original, "out.tflite", &["--signature", "a"]);
}

#[test]
fn a_wrong_kernel_without_a_rule_is_named_with_the_command_that_shows_it() {
    let folder = Folder::new();
    folder.write(
        "ranks.tflite",
        std::fs::read(model("exports/mixed_rank.tflite")).unwrap(),
    );
    let flags = [&JSON[..], &["--without", "equal_ranks"]].concat();
    let Some(ran) = fix(&folder, "ranks.tflite", &flags) else {
        return;
    };
    let result = ran.exits(1).json();
    let remaining = result["remaining"].as_array().unwrap();
    let fault = remaining.last().unwrap();
    assert_eq!(fault["nodes"], serde_json::json!([1]), "{result:#}");
    assert_eq!(fault["cut_command"], "bench cut ranks.tflite --nodes 1-1");
    // With that node on the CPU the model is right.
    assert_eq!(result["output_check"], "right", "{result:#}");
    judge(&folder, "ranks.tflite", "out.tflite", &["--partly"]);
}

#[test]
fn a_failure_without_a_rule_is_narrowed_to_its_node() {
    let folder = Folder::new();
    let original = fixture("batched_depth_to_space.tflite");
    folder.write("blocks.tflite", std::fs::read(original).unwrap());
    let Some(ran) = fix(
        &folder,
        "blocks.tflite",
        &["--without", "blocks", "--repeats", "1"],
    ) else {
        return;
    };
    insta::assert_snapshot!(without_figures(&ran.exits(1)));
    judge(
        &folder,
        "blocks.tflite",
        "blocks.fixed.tflite",
        &["--partly"],
    );
}
