//! What each web runtime gives for the bundled models.

use serde_json::json;

use super::*;
use crate::onnx::{assert_only_the_placement_launch_is_verbose, stored_file};
use crate::support::{python, real_models, shared};

/// Our validator and edge-compat's both accept the model's card, which is returned.
fn accepted_card(folder: &Folder, id: &str) -> Value {
    const JUDGE: &str = "import json, sys
from litert_compat.cards.schema_io import _validator
_validator('card.schema.json').validate(json.load(open(sys.argv[1])))";
    let card = folder.path(&format!("records/cards/{id}/card.json"));
    folder.bench(&["validate", "records"]).exits(0);
    if let Some(bin) = python::with("edge-compat==0.1.0") {
        Ran::of(
            Command::new(bin.join("python"))
                .args(["-c", JUDGE])
                .arg(&card),
        )
        .exits(0);
    }
    json_file(card)
}

#[test]
fn a_graph_runs_whole_on_both_backends() {
    let Some(_) = chromium() else { return };
    let folder = Folder::new();
    Ran::of(&mut in_browser(&folder, "cpu,gpu", &["conv_f32.tflite"])).exits(0);
    let [cpu, gpu] = ["cpu", "gpu"].map(|on| measurement(&folder, "conv_f32.tflite", on));
    for stored in [&cpu, &gpu] {
        assert_eq!(stored["engine"]["runtime"], "litert-js");
        assert_eq!(stored["audit"]["full_delegation"], true);
        assert!(p50(stored) > Some(0.0));
    }
    assert_eq!(gpu["audit"]["parity"]["output_match"], true);
    assert_eq!(gpu["audit"]["gpu_adapter"]["software"], true);
    assert_eq!(gpu["conditions"]["gpu_api"], "webgpu");

    let backends = &accepted_card(&folder, "conv_f32")["browser"]["backends"];
    let rows = backends.as_array().unwrap().iter();
    let rows = rows.map(|row| json!([row["backend"], row["runs"], row["env"]["headless"]]));
    let expected = json!([["wasm_xnnpack", true, true], ["webgpu_mldrift", true, true]]);
    assert_eq!(rows.collect::<Value>(), expected);
}

#[test]
fn a_split_model_gets_its_counts_and_causes() {
    let Some(_) = chromium() else { return };
    let folder = Folder::new();
    Ran::of(&mut in_browser(&folder, "gpu", &["gpu_partial.tflite"])).exits(0);
    let audit = &measurement(&folder, "gpu_partial.tflite", "gpu")["audit"];
    assert_eq!(
        json!([audit["delegated_ops"], audit["total_ops"]]),
        json!([3, 17])
    );
    assert_eq!(audit["full_delegation"], false);
    let causes = audit["causes"].to_string();
    for op in ["BROADCAST_TO", "CAST", "CUMSUM"] {
        assert!(causes.contains(op), "{causes}");
    }
    accepted_card(&folder, "gpu_partial");
}

#[test]
fn a_browser_that_falls_back_to_wasm_publishes_no_gpu_speed() {
    let Some(browser) = chromium() else { return };
    let folder = Folder::new();
    // No flag turns JSPI off any more, so an extension hides it from the page.
    let content_script = json!({"matches": ["http://127.0.0.1/*"], "js": ["hide.js"], "run_at": "document_start", "world": "MAIN"});
    let manifest = json!({"manifest_version": 3, "name": "no JSPI", "version": "1", "content_scripts": [content_script]});
    folder.write("extension/manifest.json", manifest.to_string());
    folder.write("extension/hide.js", "delete WebAssembly.Suspending;");
    let wrapper = format!(
        r#"for flag; do shift; [ "$flag" = --disable-extensions ] || set -- "$@" "$flag"; done
        exec '{}' --load-extension='{}' "$@""#,
        browser.display(),
        folder.path("extension").display()
    );
    let mut run = in_browser(&folder, "gpu", &["gpu_partial.tflite"]);
    Ran::of(run.env("BENCH_BROWSER", script(&folder, "old-chromium", &wrapper))).exits(1);
    let stored = measurement(&folder, "gpu_partial.tflite", "gpu");
    assert_eq!(stored["audit"]["failure_class"], "silent_cpu_fallback");
    let row = &accepted_card(&folder, "gpu_partial")["browser"]["backends"][0];
    assert_eq!(row["latency_p50_ms"], Value::Null);
}

#[test]
fn an_inference_that_litert_js_only_logs_as_failed_has_no_speed() {
    let Some(_) = chromium() else { return };
    let folder = Folder::new();
    Ran::of(&mut in_browser(&folder, "cpu", &["custom_op.tflite"])).exits(1);
    let stored = measurement(&folder, "custom_op.tflite", "cpu");
    assert_eq!(stored["audit"]["failure_class"], "invoke_failed");
    assert!(
        stored["audit"]["error"]
            .to_string()
            .contains("BenchUnknownOp")
    );
    assert_eq!(p50(&stored), None);
}

#[test]
fn an_output_without_a_shape_is_named_as_the_cause() {
    let Some((_, detector)) = chromium().zip(shared("models/field/coco_ssd_quant.tflite")) else {
        return;
    };
    let folder = Folder::new();
    Ran::of(in_browser(&folder, "cpu", &[]).arg(detector))
        .exits(1)
        .says("for which the model gives no shape")
        .says("--engine builtin can run such a model");
}

#[test]
fn a_language_model_answers_on_wasm() {
    let Some(_) = chromium() else { return };
    let folder = Folder::new();
    let mut run = in_browser(&folder, "cpu", &["tiny_trained.litertlm"]);
    Ran::of(run.args(["--prefill-tokens", "100", "--decode-tokens", "4"])).exits(0);
    let stored = measurement(&folder, "tiny_trained.litertlm", "cpu");
    let generation = stored["audit"]["generation"].to_string();
    assert!(
        generation.contains("the quick brown fox jumps over the lazy dog"),
        "{generation}"
    );
    let figures = &stored["samples"][0]["figures"];
    assert_eq!(
        json!([figures["prefill_tokens"], figures["decode_tokens"]]),
        json!([100.0, 4.0])
    );
    let row = &accepted_card(&folder, "tiny_trained")["cross_runtime"][0];
    assert_eq!(row["runtime"], "litert-lm-js");
}

#[test]
fn an_onnx_model_gets_its_placement_on_webgpu() {
    let Some(_) = chromium() else { return };
    let folder = Folder::new();
    let mut run = in_browser(&folder, "gpu", &["webgpu_partial.onnx"]);
    Ran::of(run.args(["--shape", "x=3x16"]))
        .exits(0)
        .says("Hardmax");
    let stored = measurement(&folder, "webgpu_partial.onnx", "gpu");
    let audit = &stored["audit"];
    assert_eq!(
        json!([audit["delegated_ops"], audit["total_ops"]]),
        json!([3, 4])
    );
    assert_eq!(audit["parity"]["output_match"], true);
    assert_only_the_placement_launch_is_verbose(&folder, &stored);
    let report = stored_file(&folder, &stored, "launch-1.json");
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["outputs"][0]["shape"], json!([3, 16]));
    let row = &accepted_card(&folder, "webgpu_partial")["cross_runtime"][0];
    assert_eq!(row["runtime"], "onnxruntime-web");
}

/// Measures a model's two formats natively and in the browser, in one command.
fn assert_four_runtimes_agree(folder: &Folder, tflite: &str, onnx: &str) {
    const LABELS: [&str; 4] = [
        "LiteRT in",
        "LiteRT.js",
        "ONNX Runtime 1",
        "ONNX Runtime Web",
    ];
    let mut run = folder.command();
    run.args([
        "run",
        tflite,
        onnx,
        "--model-id",
        "twin",
        "--reference",
        tflite,
    ]);
    run.args("--engine builtin,browser --accelerator cpu --threads 1 --repeats 1".split(' '));
    let said = Ran::of(&mut run).exits(0).stdout;
    let stored = measurements(folder);
    assert_eq!(stored.len(), 4);
    for cell in &stored {
        let outputs = cell["audit"]["quality"]["outputs"].as_array().unwrap();
        let is_close = |output: &Value| output["max_abs_diff"].as_f64().is_some_and(|by| by < 1e-4);
        assert!(
            !outputs.is_empty() && outputs.iter().all(is_close),
            "{outputs:?}"
        );
    }

    let (_, ranking) = said.split_once("Ranking").unwrap();
    let page = std::fs::read_to_string(folder.path(said.rsplit_once("Report: ").unwrap().1.trim()))
        .unwrap();
    let names_all = |text: &str| LABELS.iter().all(|label| text.contains(label));
    assert!(names_all(ranking), "{ranking}");
    let mut charts = page
        .split("<figure")
        .filter_map(|rest| rest.split_once("</figure>"));
    assert!(charts.any(|(chart, _)| names_all(chart)), "{page}");
    let card = accepted_card(folder, "twin");
    assert_eq!(card["browser"]["backends"][0]["backend"], "wasm_xnnpack");
    let others = card["cross_runtime"].as_array().unwrap().iter();
    let others: Value = others.map(|row| row["runtime"].clone()).collect();
    assert_eq!(others, json!(["onnxruntime", "onnxruntime-web"]));
}

#[test]
fn one_command_compares_two_formats_natively_and_in_the_browser() {
    let Some(_) = chromium() else { return };
    assert_four_runtimes_agree(
        &Folder::new(),
        &model("conv_f32.tflite"),
        &model("conv_f32.onnx"),
    );
}

#[test]
fn basic_pitch_runs_everywhere_once_its_shapes_are_fixed() {
    let Some((_, models)) = chromium().zip(real_models()) else {
        return;
    };
    let [tflite, onnx] =
        ["tflite", "onnx"].map(|format| format!("{}/basic_pitch.{format}", models.display()));
    let first = Folder::new();
    Ran::of(in_browser(&first, "cpu", &[]).arg(&tflite))
        .exits(1)
        .says("bench fix");
    let folder = Folder::new();
    let fixed = first.path("fixed.tflite").display().to_string();
    first
        .bench(&["fix", &tflite, "-o", &fixed, "--no-gpu"])
        .exits(0);
    assert_four_runtimes_agree(&folder, &fixed, &onnx);
}
