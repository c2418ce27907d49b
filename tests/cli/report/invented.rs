//! Invented records. No figure in them was measured.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::Folder;

pub const REFUSAL: &str = "RESHAPE: Tensor dimensions must be less than 5";

/// A SHA-256 of its own for each name.
pub fn hash(name: &str) -> Value {
    json!(format!("{:0<64}", hex::encode(name)))
}

/// A full run with six samples around `latency` milliseconds, on a day of January 2026.
pub fn measurement(model: &str, device: &str, accelerator: &str, day: u32, latency: f64) -> Value {
    let samples = (0..6).map(|round| {
        let latency = latency * (1.0 + 0.004 * f64::from(round * 5 % 6));
        json!({"round": round, "figures": {"latency_p50_ms": latency, "peak_mem_mb": 90.0}, "log": "launch.log"})
    });
    json!({
        "format_version": 1,
        "id": format!("{day}-{model}-{device}-{accelerator}"),
        "sitting": format!("day-{day}"),
        "date": format!("2026-01-{day:02}"),
        "finished_at": format!("2026-01-{day:02}T10:00:00.000Z"),
        "origin": "live",
        "provenance": "example",
        "model": {"id": model, "artifact": format!("{model}.tflite"), "sha256": hash(model), "size_bytes": 4_000_000},
        "device": {"slug": device, "name": device.to_uppercase(), "soc": "Invented 1", "stand_in": false},
        "engine": {"name": "builtin", "runtime": "litert", "runtime_version": "0.18.1"},
        "conditions": {"accelerator": accelerator, "threads": 4},
        "samples": Value::from_iter(samples),
        "audit": {"loads": true, "runs": true, "full_delegation": true, "delegated_ops": 3, "total_ops": 3},
        "command": format!("bench run {model}.tflite --device {device} --accelerator {accelerator}"),
    })
}

/// The same, with a node refused, and evidence at line 900 of its log.
pub fn partial(mut measurement: Value) -> Value {
    let node = |op, ran_on, left_off: Option<&str>| {
        let causes = Vec::from_iter((left_off == Some("refused")).then_some(0));
        json!({"op": op, "module": "Head", "ran_on": ran_on, "left_off": left_off, "causes": causes})
    };
    let nodes = [
        node("CONV_2D", "gpu", None),
        node("RESHAPE", "cpu", Some("refused")),
        node("ADD", "cpu", Some("stranded")),
    ];
    measurement["audit"] = json!({
        "loads": true, "runs": true, "full_delegation": false, "delegated_ops": 1, "total_ops": 3,
        "subgraphs": [{"name": "main", "delegate": "LITERT_CL", "delegated": 1, "total": 3, "partitions": 2}],
        "causes": [{
            "kind": "tensor_rank", "reason": "tensors of rank 5", "count": 1,
            "ops": ["RESHAPE"], "modules": ["Head"], "remedy": "merge two axes",
            "graph": "main", "nodes": [1], "must_fix": true, "lines": [REFUSAL],
        }],
        "placement": {"graphs": [{"name": "main", "nodes": nodes, "delegated_partitions": 1, "share_by_count": 0.333}]},
        "parity": {"output_match": true, "max_abs_diff": 0.001, "tolerance": "within 1% of the range"},
        "profile": {"by_op": [{"name": "CONV_2D", "nodes": 1, "ms": 3.0}]},
        "evidence": [{"text": REFUSAL, "count": 1, "log": "launch.log", "line": 900}],
        "caveats": ["an invented caveat"],
        "advice": "Merge two axes.",
    });
    let heat = |second: u32| json!({"seconds": second, "health": {"skin_c": 30.0 + f64::from(second) / 20.0}});
    let seconds = || (1..=20).map(|step| step * 10);
    measurement["sustained"] = json!({
        "rates": Value::from_iter(seconds().map(|second| json!([second, 100 - second / 8]))),
        "trace": Value::from_iter(seconds().map(heat)),
        "remaining_share": 0.76,
    });
    measurement
}

/// The same, failed. Its samples keep their figures, which no page may show.
pub fn failed(mut measurement: Value, class: &str) -> Value {
    measurement["audit"] =
        json!({"loads": true, "failure_class": class, "error": "an invented error"});
    measurement
}

/// Stores a measurement as `bench run` would, with logs of 1,200 lines.
pub fn store(folder: &Folder, measurement: &Value) {
    let home = format!(
        "records/measurements/{}",
        measurement["id"].as_str().unwrap()
    );
    folder.write(&format!("{home}/measurement.json"), measurement.to_string());
    let cited = measurement["audit"]["evidence"][0]["text"]
        .as_str()
        .unwrap_or_default();
    let line = |number| {
        if number == 900 {
            format!("{cited}\n")
        } else {
            format!("line {number}\n")
        }
    };
    let log: String = (1..=1200).map(line).collect();
    let samples = measurement["samples"].as_array().unwrap().iter();
    for name in BTreeSet::from_iter(samples.filter_map(|sample| sample["log"].as_str())) {
        folder.write(&format!("{home}/{name}"), &log);
    }
}

/// A card with figures from another runtime and from a browser.
pub fn card(model: &str) -> Value {
    json!({
        "schema_version": "1.1",
        "model": {"id": model, "family": "invented", "task": "segmentation", "source_url": "https://example.org/model", "license": "mit"},
        "conversion": {"tool": "converter", "tool_version": "1.0", "command": "convert --all", "quantization": "int8"},
        "artifacts": [{"file": format!("{model}.tflite"), "sha256": hash(model), "size_mb": 3.815}],
        "benchmarks": [],
        "delegation": null,
        "cross_runtime": [{
            "runtime": "onnxruntime", "device": "Invented laptop", "backend": "cpu", "harness": "a script",
            "latency_p50_ms": 77.7, "date": "2026-01-05", "provenance": "vendor_doc",
        }],
        "browser": {"demo_url": "https://example.org/demo", "sweep_source": "sweep.json", "backends": [{
            "backend": "wasm_xnnpack", "loads": true, "runs": true, "full_delegation": null, "output_match": null,
            "max_rel_diff": null, "latency_p50_ms": 88.8, "date": "2026-01-06", "provenance": "example",
            "env": {
                "browser": "chromium", "browser_version": "150", "headless": true, "os": "Linux",
                "litertjs_core_version": "2.5", "machine_label": "laptop",
            },
        }]},
        "pitfalls": ["Inputs run from 0 to 1."],
    })
}

/// Four models on two devices. `gamma` was measured with fewer threads than the rest.
pub fn lab() -> Folder {
    let folder = Folder::new();
    let mut few_threads = measurement("gamma", "phone", "cpu", 2, 1.0);
    few_threads["conditions"]["threads"] = json!(1);
    for measurement in [
        measurement("alpha", "phone", "cpu", 2, 30.0),
        measurement("alpha", "phone", "gpu", 1, 5.0),
        partial(measurement("alpha", "phone", "gpu", 2, 12.0)),
        measurement("beta", "phone", "cpu", 2, 9.0),
        failed(
            measurement("beta", "phone", "gpu", 2, 444.0),
            "silent_cpu_fallback",
        ),
        few_threads,
        measurement("omega", "board", "cpu", 3, 250.0),
    ] {
        store(&folder, &measurement);
    }
    folder.write("records/cards/alpha/card.json", card("alpha").to_string());
    folder
}
