//! `bench run --profile`.

use serde_json::Value;

use crate::support::{Folder, model};

const ONCE_ON_THE_CPU: [&str; 6] = [
    "--accelerator",
    "cpu",
    "--repeats",
    "1",
    "--profile",
    "--json",
];

fn nodes_of(rows: &Value, name: &str) -> Option<u64> {
    let row = rows.as_array()?.iter().find(|row| row["name"] == name)?;
    row["nodes"].as_u64()
}

#[test]
fn times_each_op_and_module_in_a_launch_that_is_no_sample() {
    // The bundle's own model is a .tflite file whose tensors carry their modules' names.
    let bundle = std::fs::read(model("tiny_llama.litertlm")).unwrap();
    let start = bundle.windows(4).position(|word| word == b"TFL3").unwrap() - 4;
    let folder = Folder::new();
    folder.write("llama.tflite", &bundle[start..]);
    let run = ["run", "llama.tflite", "--signature", "decode", "--no-check"];
    let ran = folder
        .bench(&[&run[..], &ONCE_ON_THE_CPU].concat())
        .exits(0);
    let cell = &ran.json()[0];
    let by_op = &cell["profile"]["by_op"];
    let by_module = &cell["profile"]["by_module"];
    // Seven in each of two layers, and the head.
    assert_eq!(nodes_of(by_op, "FULLY_CONNECTED"), Some(15));
    assert_eq!(nodes_of(by_op, "DYNAMIC_UPDATE_SLICE"), Some(4));
    assert!(nodes_of(by_module, "LlamaMLP") >= Some(6), "{by_module}");
    assert!(by_op[0]["ms"].as_f64() > Some(0.0));
    assert_eq!(cell["estimates"]["latency_p50_ms"]["samples"], 1);
}

#[test]
fn says_so_where_the_runtime_offers_none() {
    let bundle = model("tiny_trained.litertlm");
    let run = [
        "run",
        &bundle,
        "--prefill-tokens",
        "8",
        "--decode-tokens",
        "2",
    ];
    let ran = Folder::new()
        .bench(&[&run[..], &ONCE_ON_THE_CPU].concat())
        .exits(0);
    assert_eq!(ran.json()[0]["profile"], Value::Null);
    ran.says("only a .tflite model on the built-in runner can be profiled");
}
