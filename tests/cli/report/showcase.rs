//! Invented records with all that the published catalogue lacks. No figure in them was measured.

use serde_json::{Value, json};

use super::invented::{self, failed, measurement, store};
use crate::support::Folder;

/// A store that gives every kind of page, and every section of a page.
pub fn lab() -> Folder {
    let folder = Folder::new();
    let all = [
        one_model_on_three_accelerators(),
        language_models(),
        variants(),
        fixed_and_original(),
        runtimes(),
        suite_with_findings(),
        vec![large_graph(), wrong_output(), bundle_in_doubt(), emulated()],
    ];
    for measurement in all.concat() {
        store(&folder, &measurement);
    }
    let mut card = invented::card("pitch");
    card["conversion"]["command"] = json!("TODO (the README does not give it)");
    folder.write("records/cards/pitch/card.json", card.to_string());
    folder
}

/// `trio`, with twelve launches, temperatures, a retaken sample and energy.
fn one_model_on_three_accelerators() -> Vec<Value> {
    let on = |(accelerator, latency): (&str, f64)| {
        let mut trio = measurement("trio", "pixel-9", accelerator, 1, latency);
        let sample = |launch: u32| {
            let is_retaken = launch == 5;
            let heat = |offset: f64| json!({"skin_c": 30.0 + f64::from(launch) + offset, "battery_percent": 80});
            let factor = if is_retaken {
                2.0
            } else {
                1.0 + 0.01 * f64::from(launch % 4)
            };
            json!({
                "round": launch, "log": format!("launch-{launch}.log"),
                "figures": {"latency_p50_ms": latency * factor, "peak_mem_mb": 300.0},
                "discarded": is_retaken, "throttled": is_retaken.then_some("thermal status 2"),
                "health_before": heat(0.0), "health_after": heat(0.5),
            })
        };
        let cited = |launch| json!({"text": "line 1", "count": 1, "log": format!("launch-{launch}.log"), "line": 1});
        trio["samples"] = (1..=12).map(sample).collect();
        trio["audit"]["evidence"] = [1, 2, 10].map(cited).into();
        trio["sustained"] = json!({"rates": [[10, 90], [20, 85], [30, 70]], "remaining_share": 0.78, "energy_mj": 4.2});
        trio
    };
    [("cpu", 40.0), ("gpu", 11.0), ("npu", 4.0)].map(on).into()
}

/// Three models that share a prompt length but not a reply length. One was also given a longer prompt.
fn language_models() -> Vec<Value> {
    let talker = |model: &str,
                  device,
                  (prompt, reply): (u32, u32),
                  rate: f64,
                  memory: Option<f64>| {
        let mut talker = measurement(model, device, "gpu", 2, 1.0);
        talker["id"] = json!(format!("{model}-{device}-{prompt}"));
        talker["model"]["artifact"] = json!(format!("{model}.litertlm"));
        talker["model"]["size_bytes"] = json!(900 << 20);
        talker["engine"]["runtime"] = json!("litert-lm");
        talker["conditions"] =
            json!({"accelerator": "gpu", "prefill_tokens": prompt, "decode_tokens": reply});
        let sample = |round: u32| {
            let rate = rate + 0.1 * f64::from(round);
            let mut figures = json!({"decode_tokens_per_s": rate, "prefill_tokens_per_s": rate * 20.0, "ttft_ms": 300});
            if let Some(memory) = memory {
                figures["peak_mem_mb"] = json!(memory);
            }
            json!({"round": round, "figures": figures})
        };
        talker["samples"] = (0..7).map(sample).collect();
        talker
    };
    let mut mumbler = talker("mumbler", "pixel-9", (128, 10), 99.0, None);
    let problem = "the reply to \"17 + 26?\" lacks the expected \"43\"";
    mumbler["audit"]["generation"] = json!({"problem": problem, "answers": [
        {"prompt": "The capital of France?", "reply": "Paris.", "expected": "Paris"},
        {"prompt": "17 + 26?", "reply": "44", "expected": "43", "problem": problem},
    ]});
    vec![
        talker("talker-small", "pixel-9", (128, 40), 50.0, Some(800.0)),
        talker("talker-small", "pixel-9", (1024, 40), 35.0, Some(950.0)),
        talker("talker-medium", "pixel-9", (128, 700), 30.0, None),
        talker("talker-large", "pixel-9", (128, 200), 12.0, Some(3000.0)),
        talker("talker-small", "galaxy-s26", (128, 40), 60.0, Some(800.0)),
        talker("talker-large", "galaxy-s26", (128, 90), 70.0, Some(3000.0)),
        mumbler,
    ]
}

/// Four variants on the same data. `net-pruned` is both slower and less accurate than `net-int8`.
fn variants() -> Vec<Value> {
    let variant = |(model, latency, accuracy, cosine): (&str, f64, f64, f64)| {
        let mut variant = measurement(model, "pixel-9", "cpu", 3, latency);
        let output = |name, cosine| json!({"name": name, "cosine": cosine, "sqnr_db": 31.5, "max_abs_diff": 0.02});
        variant["audit"]["quality"] = json!({
            "samples": 500, "reference": "net-f32.tflite", "reference_accuracy": 0.97,
            "accuracy": accuracy, "accuracy_interval": [accuracy - 0.015, accuracy + 0.012],
            "outputs": [output("scores", cosine), output("boxes", 0.99991)],
            "data": {"sha256": invented::hash("data"), "size_bytes": 1000},
        });
        variant
    };
    let all = [
        ("net-f32", 20.0, 0.97, 1.0),
        ("net-int8", 8.0, 0.962, 0.9987),
        ("net-pruned", 14.0, 0.93, 0.98),
        ("net-int4", 6.0, 0.88, 0.91),
    ];
    all.map(variant).into()
}

/// One run that compared `mesh-fixed` with `mesh`, from which it was rewritten.
fn fixed_and_original() -> Vec<Value> {
    let mut original = invented::partial(measurement("mesh", "pixel-9", "gpu", 4, 12.0));
    let mut fixed = measurement("mesh-fixed", "pixel-9", "gpu", 4, 6.0);
    fixed["model"]["fixed_from"] =
        json!({"original_sha256": invented::hash("mesh"), "rules": ["merge_axes"]});
    original["pairing"] = json!({"side": "base", "pair": "1"});
    fixed["pairing"] = json!({"side": "new", "pair": "1"});
    let mut same_file = measurement("mesh-copy", "galaxy-s26", "cpu", 8, 30.0);
    same_file["model"]["sha256"] = invented::hash("mesh");
    vec![original, fixed, same_file]
}

/// `pitch` on three runtimes in one run.
fn runtimes() -> Vec<Value> {
    let on = |(runtime, file, latency): (&str, &str, f64)| {
        let mut pitch = measurement("pitch", "laptop", "cpu", 5, latency);
        pitch["id"] = json!(format!("pitch-{runtime}"));
        pitch["model"]["artifact"] = json!(file);
        pitch["model"]["sha256"] = invented::hash(file.trim_end_matches(".tflite"));
        pitch["engine"]["runtime"] = json!(runtime);
        pitch
    };
    let all = [
        ("litert", "pitch.tflite", 20.0),
        ("onnxruntime", "pitch.onnx", 30.0),
        ("litert-js", "pitch.tflite", 50.0),
    ];
    all.map(on).into()
}

/// A broken budget, an expected failure, and five models that fail to compile with two different errors.
fn suite_with_findings() -> Vec<Value> {
    let on_gpu = |model: &str| measurement(model, "galaxy-s26", "gpu", 6, 50.0);
    let mut greedy = on_gpu("greedy");
    greedy["broken_budgets"] = json!(["latency p50 is 50.5 ms; the budget is at most 20.0 ms"]);
    let mut known = failed(on_gpu("known"), "process_crashed");
    known["expected_failure"] = json!("the driver's bug is reported");
    let uncompiled = (1..=5).map(|number| {
        let mut broken = failed(on_gpu(&format!("broken-{number}")), "compile_failed");
        broken["audit"]["error"] = json!(if number == 1 {
            "no memory for the shader"
        } else {
            "no such kernel"
        });
        broken
    });
    [greedy, known].into_iter().chain(uncompiled).collect()
}

/// A language model of 4,000 nodes whose engine does not start. Two nodes of every 40 have rank 5,
/// and the last has an INT64 tensor.
fn large_graph() -> Value {
    let cause_of = |node: u32| match node {
        3999 => Some(1),
        _ => [20, 21].contains(&(node % 40)).then_some(0),
    };
    let node = |index: u32| {
        let cause = cause_of(index);
        let left_off = cause
            .map(|_| "refused")
            .or((index > 21).then_some("stranded"));
        let op = cause.map_or(
            ["ADD", "MUL", "FULLY_CONNECTED"][index as usize % 3],
            |cause| ["RESHAPE", "CAST"][cause],
        );
        json!({
            "op": op, "module": format!("layers.{}.mlp", index / 40), "causes": Vec::from_iter(cause),
            "ran_on": if left_off.is_some() { "cpu" } else { "gpu" }, "left_off": left_off,
        })
    };
    let cause = |position, reason, op| {
        let nodes = Vec::from_iter((0..4000).filter(|&node| cause_of(node) == Some(position)));
        json!({
            "kind": "other", "reason": reason, "ops": [op], "count": nodes.len(),
            "graph": "decode", "nodes": nodes, "must_fix": true, "lines": [format!("{op}: Tensor dimensions must be less than 5")],
        })
    };
    let mut large = failed(
        measurement("large", "galaxy-s26", "gpu", 7, 1.0),
        "engine_create_failed",
    );
    large["engine"]["runtime"] = json!("litert-lm");
    let audit = &mut large["audit"];
    audit["causes"] = json!([
        cause(0, "tensors of rank 5", "RESHAPE"),
        cause(1, "INT64 tensors", "CAST")
    ]);
    audit["placement"] = json!({"graphs": [{
        "name": "decode", "nodes": Value::from_iter((0..4000).map(node)), "delegated_partitions": 1, "share_by_count": 0.005,
    }]});
    audit["evidence"] =
        json!([{"text": invented::REFUSAL, "count": 200, "log": "launch.log", "line": 900}]);
    large
}

/// Fully delegated, and wrong from node 3 on.
fn wrong_output() -> Value {
    let mut wrong = measurement("overflow", "galaxy-s26", "gpu", 7, 3.0);
    let node = |op| json!({"op": op, "ran_on": "gpu"});
    let errors = [Some(2e-4), Some(3e-4), Some(9e-4), Some(0.8), None];
    let errors = (0..)
        .zip(errors)
        .map(|(node, error)| json!({"node": node, "relative_error": error}));
    let nodes = ["CONV_2D", "RELU", "CONV_2D", "MUL", "MEAN", "SOFTMAX"].map(node);
    wrong["audit"]["placement"] = json!({"graphs": [{"name": "main", "nodes": nodes, "delegated_partitions": 1, "share_by_count": 1.0}]});
    wrong["audit"]["parity"] = json!({
        "output_match": false, "wrong_nodes": [3], "fp32_cures": true, "error_along_graph": Value::from_iter(errors),
        "first_divergence": {"node": 3, "op": "MUL", "detail": "its result overflows fp16"},
    });
    wrong["audit"]["output_check"] = json!("wrong");
    wrong["audit"]["output_check_reason"] = json!("Node 3 (MUL) is 80% off the CPU's kernel.");
    wrong
}

/// A bundle whose language model is right, and whose encoder could not be checked.
fn bundle_in_doubt() -> Value {
    let mut bundle = measurement("viewer", "laptop", "gpu", 8, 1.0);
    let section = |section, signature, answer, reason| {
        json!({
            "section": section, "signature": signature, "accelerator": "gpu",
            "delegated_ops": 90, "total_ops": 90, "output_check": answer, "reason": reason,
        })
    };
    bundle["engine"]["runtime"] = json!("litert-lm");
    bundle["conditions"] = json!({"accelerator": "gpu", "prefill_tokens": 64, "depth": 512});
    bundle["samples"] = json!([{"figures": {"decode_tokens_per_s": 21.0, "encoder_ms": 80.0}}]);
    let audit = &mut bundle["audit"];
    audit["output_check"] = json!("unsettled");
    audit["output_check_reason"] = json!("The vision encoder could not be checked.");
    audit["sections"] = json!([
        section("prefill_decode", "decode", "right", "agrees with the CPU."),
        section(
            "vision_encoder",
            "vision_64",
            "unsettled",
            "could not be checked."
        ),
    ]);
    audit["quality"] = json!({
        "reference": "cpu", "kl_divergence": 0.022, "kl_interval": [0.018, 0.027],
        "top_token_agreement": 0.93, "compared_tokens": 256,
    });
    bundle
}

/// A model on an emulated NPU, which has no figures.
fn emulated() -> Value {
    let mut emulated = measurement("sketch", "chip-npu-emulator", "npu", 8, 1.0);
    emulated["device"]["name"] = json!("Emulator of an invented NPU");
    emulated["device"]["stand_in"] = json!(true);
    emulated["samples"] = json!([{}]);
    emulated["audit"]["output_check"] = json!("right");
    emulated
}

/// `SHOWCASE=DIR cargo test --test cli showcase -- --ignored` keeps the site in DIR, to look at.
#[test]
#[ignore = "writes outside the test's folder"]
fn write_the_site() {
    let out = std::env::var("SHOWCASE").expect("SHOWCASE names the folder");
    let out = std::path::absolute(out).unwrap();
    let args = [
        "report",
        "--compare",
        "day-1",
        "day-4",
        "--out",
        out.to_str().unwrap(),
    ];
    lab().bench(&args).exits(0);
}
