//! A fault in any one graph of a bundle is caught, and that graph is named.

use serde_json::json;

use super::*;

/// Makes a copy of the model for each signature, with one node's result multiplied by `factor`.
fn damage_each(folder: &Folder, factor: &str) -> Option<Vec<String>> {
    let args = ["model.litertlm", "signatures", factor, "28"];
    let names = script(folder, INTERPRETER, "damage.py", &args)?;
    Some(names.lines().map(String::from).collect())
}

#[test]
fn a_signature_that_gives_nan_is_named_without_a_reference() {
    for (example, count) in [(GRANITE, 4), (VISION, 5)] {
        let folder = folder_with(example);
        let Some(signatures) = damage_each(&folder, "nan") else {
            return;
        };
        assert_eq!(signatures.len(), count);
        let healthy = cell(&folder, "model.litertlm --no-reply-check", 0);
        assert_eq!(signatures_that_are("unchecked", &healthy).len(), count);
        for signature in signatures {
            let cell = cell(
                &folder,
                &format!("{signature}.litertlm --no-reply-check"),
                1,
            );
            assert_eq!(
                signatures_that_are("wrong", &cell),
                [&*signature],
                "{cell:#}"
            );
            assert_eq!(cell["output_check"], "wrong");
            assert!(
                cell["advice"].as_str().unwrap().contains(&signature),
                "{cell:#}"
            );
        }
    }
}

#[test]
fn a_signature_with_finite_but_wrong_results_is_named_against_its_twin() {
    for example in [TRAINED, VISION] {
        let folder = folder_with(example);
        let Some(signatures) = damage_each(&folder, "-8") else {
            return;
        };
        let against = "--no-reply-check --reference model.litertlm";
        let healthy = cell(&folder, &format!("model.litertlm {against}"), 0);
        assert_eq!(
            signatures_that_are("right", &healthy).len(),
            signatures.len()
        );
        for signature in signatures {
            let ran = run(&folder, &format!("{signature}.litertlm {against} --json"));
            let cell = &ran.json()[0];
            // Only a prefill has a twin with the same weights. Another fault may look like a coarse
            // quantisation, and one in `decode` casts doubt on all that it scores.
            let mut named = signatures_that_are("wrong", cell);
            if named.is_empty() && !signature.starts_with("prefill") {
                named = signatures_that_are("unsettled", cell);
                if ["decode", "embedder"].contains(&&*signature) {
                    named.retain(|name| *name == signature);
                }
            }
            assert_eq!(named, [&*signature], "{cell:#}");
            assert_ne!(cell["output_check"], "right");
        }
    }
}

#[test]
fn the_gate_fails_a_new_prefill_that_leaves_the_old_one() {
    let folder = folder_with(TRAINED);
    let Some(_) = damage_each(&folder, "-8") else {
        return;
    };
    let words = "prefill_128.litertlm --against model.litertlm --no-reply-check";
    run(&folder, words)
        .exits(1)
        .says("the signature prefill_128 gives scores that differ");
    run(&folder, &format!("{words} --allow-output-change")).exits(0);
}

#[test]
fn a_vision_encoder_that_is_wrong_on_the_gpu_has_its_own_verdict() {
    let Some(_) = software_gpu() else { return };
    let folder = folder_with(VISION);
    let faulty = model("exports/mixed_rank.tflite");
    let args = [
        "model.litertlm",
        "section",
        "faulty.litertlm",
        "vision_encoder",
        &faulty,
    ];
    let Some(_) = script(&folder, INTERPRETER, "damage.py", &args) else {
        return;
    };
    let cell = cell(
        &folder,
        "faulty.litertlm --accelerator gpu --no-reply-check",
        1,
    );
    assert_eq!(signatures_that_are("wrong", &cell).len(), 1, "{cell:#}");
    let sections = cell["sections"].as_array().unwrap();
    let places = sections
        .iter()
        .map(|it| json!([it["section"], it["accelerator"]]));
    assert_eq!(
        json!(Vec::from_iter(places)),
        json!([
            ["prefill_decode", "gpu"],
            ["prefill_decode", "gpu"],
            ["embedder", "cpu"],
            ["vision_encoder", "gpu"],
            ["vision_adapter", "cpu"],
        ])
    );
    let encoder = &sections[3];
    assert_eq!(encoder["output_check"], "wrong");
    assert_eq!(
        json!([encoder["total_ops"], encoder["first_divergence"]["node"]]),
        json!([3, 1])
    );
}

#[test]
fn a_healthy_bundle_is_right_on_the_gpu_in_every_signature() {
    let Some(_) = software_gpu() else { return };
    let cell = cell(&folder_with(TRAINED), "model.litertlm --accelerator gpu", 0);
    assert_eq!(cell["output_check"], "right", "{cell:#}");
    assert_eq!(cell["full_delegation"], true);
    assert_eq!(signatures_that_are("right", &cell).len(), 4);
    assert_eq!(cell["generation"]["answers"][0]["cpu_reply"], LEARNT);
    let divergence = cell["quality"]["kl_divergence"].as_f64().unwrap();
    assert!(0.0 < divergence && divergence < 0.01, "{divergence}");
}

#[test]
fn threads_that_start_late_do_not_change_the_scores_on_webgpu() {
    let Some(_) = software_gpu() else { return };
    let folder = folder_with(TRAINED);
    let library = folder.path("late_threads.so");
    let mut compiler = Command::new("gcc");
    compiler.args(["-shared", "-fPIC", "-o"]).arg(&library);
    Ran::of(compiler.arg(project("tests/fixtures/language/late_threads.c"))).exits(0);

    let words = "model.litertlm --accelerator gpu --no-search";
    let on_time = cell(&folder, words, 0);
    let mut command = command(&folder, words);
    command.arg("--json").env("LD_PRELOAD", library);
    let late = &Ran::of(&mut command).exits(0).json()[0];
    assert_eq!(late["output_check"], "right", "{late:#}");
    assert_eq!(late["sections"], on_time["sections"]);
    assert_eq!(
        late["generation"]["answers"],
        on_time["generation"]["answers"]
    );
    assert!(
        !late["caveats"].to_string().contains("later one"),
        "{late:#}"
    );
}

#[test]
fn a_prefill_that_overflows_on_the_gpu_is_named_with_its_node() {
    let Some(_) = software_gpu() else { return };
    let folder = folder_with(TRAINED);
    let Some(_) = damage_each(&folder, "1e6") else {
        return;
    };
    let cell = cell(
        &folder,
        "prefill_8.litertlm --accelerator gpu --no-reply-check",
        1,
    );
    assert_eq!(
        signatures_that_are("wrong", &cell),
        ["prefill_8"],
        "{cell:#}"
    );
    assert_eq!(cell["first_divergence"]["op"], "MUL", "{cell:#}");
}

#[test]
fn an_encoder_whose_kernel_is_wrong_by_default_on_the_gpu_is_in_doubt() {
    let Some(_) = software_gpu() else { return };
    let cell = cell(
        &folder_with(VISION),
        "model.litertlm --accelerator gpu --no-reply-check",
        0,
    );
    assert_eq!(
        signatures_that_are("unsettled", &cell),
        ["vision_64"],
        "{cell:#}"
    );
    assert_eq!(
        cell["sections"][3]["first_divergence"]["op"],
        "FULLY_CONNECTED"
    );
}
