//! `bench compile`.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::{ACCEPT, bench, files_in, fixture, left_on_cpu};
use crate::logs::holds;
use crate::support::{Folder, Ran, model};

#[test]
fn each_refused_node_has_its_reason_and_the_result_names_its_source() {
    let folder = Folder::new();
    // The compiler splits some of its paths at commas.
    fs::copy(model("gpu_partial.tflite"), folder.path("my, model.tflite")).unwrap();
    let compile = ["compile", "my, model.tflite", "--for", "galaxy-s26"];
    let args = [&compile[..], &["--json", "--log", "compiler.log"]].concat();
    let found = bench(&folder, &args).exits(0).json();
    let expected = json!({"chip": "SM8850", "delegated_ops": 13, "total_ops": 17,
        "full_delegation": false, "failure_class": null, "output": "my, model.sm8850.tflite"});
    holds(&found, &expected, "compile");
    assert_eq!(left_on_cpu(&found), [4, 9, 10, 11]);
    let causes = found["causes"].as_array().unwrap();
    let cause_of = |node| {
        causes
            .iter()
            .find(|it| it["nodes"] == json!([node]))
            .unwrap()
    };
    let rank = json!({"kind": "tensor_rank", "ops": ["CUMSUM"], "~reason": "rank 5"});
    holds(cause_of(4), &rank, "rank");
    let types =
        json!({"kind": "data_type", "ops": ["ADD"], "~reason": "from INT64, INT64 to INT64"});
    holds(cause_of(10), &types, "types");
    assert_eq!(
        files_in(&folder),
        [
            "compiler.log",
            "my, model.sm8850.tflite",
            "my, model.tflite"
        ]
    );

    let source = found["source_sha256"].as_str().unwrap();
    let inspected = folder
        .bench(&["inspect", "my, model.sm8850.tflite"])
        .exits(0);
    inspected
        .says("precompiled for Qualcomm SM8850")
        .says(source);
    // The log alone gives the causes too, as a phone's would.
    let audited = folder.bench(&["audit", "compiler.log"]);
    audited.says("CUMSUM").says("a tensor of rank 5");
    bench(&folder, &compile).exits(0).says("CUMSUM at node 4");
}

#[test]
fn nodes_that_the_log_does_not_name_are_found_in_the_compiled_model() {
    let folder = Folder::new();
    let compile = |model: &str| {
        let args = [
            "compile",
            model,
            "--for",
            "SM8850",
            "-o",
            "out.tflite",
            "--json",
        ];
        bench(&folder, &args).exits(0).json()
    };
    let custom = compile(&model("custom_op.tflite"));
    assert_eq!(left_on_cpu(&custom), [1]);
    holds(
        &custom["causes"],
        &json!([{"ops": ["BenchUnknownOp"], "nodes": [1]}]),
        "custom",
    );
    let int4 = compile(&fixture("gemma3_dynamic_int4.tflite"));
    assert_eq!(left_on_cpu(&int4).len(), 17);
    let dense = json!({"ops": ["FULLY_CONNECTED"], "count": 15, "~reason": "per-channel"});
    holds(&int4["causes"][0], &dense, "int4");
}

#[test]
fn a_compiler_that_fails_crashes_or_hangs_leaves_the_old_file() {
    let folder = Folder::new();
    folder.write("out.tflite", "an earlier result");
    // The compiler waits for ever for flags from a pipe that nobody writes to.
    let pipe = folder.path("pipe");
    Ran::of(Command::new("mkfifo").arg(&pipe)).exits(0);
    let flags = format!(
        "chip = 'SM8850'\nmodel = 'x'\nnpu.compiler_flags = ['--flagfile={}']",
        pipe.display()
    );
    folder.write("devices/stuck.toml", flags);
    for (model, chip, timeout, error) in [
        (
            model("exports/swin.tflite"),
            "SM8850",
            "600",
            "No graph inputs present",
        ),
        (
            fixture("siglip_vision_weights_int8.tflite"),
            "SM8850",
            "600",
            "per-channel",
        ),
        (
            fixture("kv_cache_step.tflite"),
            "SM8850",
            "600",
            "crashed with signal 11",
        ),
        (
            model("conv_f32.tflite"),
            "stuck",
            "1",
            "still running after 1 s",
        ),
    ] {
        let args = [
            "compile",
            &model,
            "--for",
            chip,
            "--timeout",
            timeout,
            "-o",
            "out.tflite",
            "--json",
        ];
        let expected = json!({"failure_class": "compile_failed", "~error": error,
            "delegated_ops": null, "placement": null, "output": null});
        holds(&bench(&folder, &args).exits(1).json(), &expected, &model);
    }
    assert_eq!(files_in(&folder), ["devices", "out.tflite", "pipe"]);
    assert_eq!(
        fs::read(folder.path("out.tflite")).unwrap(),
        b"an earlier result"
    );
}

#[test]
fn without_consent_nothing_is_downloaded() {
    let folder = Folder::new();
    let conv = model("conv_f32.tflite");
    let compile = ["compile", &conv, "--for", "SM8850", "-o", "out.tflite"];
    for args in [&compile[..], &["run", &conv, "--emulate", "galaxy-s26"]] {
        let mut command = folder.command();
        command
            .env("BENCH_CACHE", folder.path("cache"))
            .env(ACCEPT, "0");
        let ran = Ran::of(command.args(args))
            .exits(2)
            .says(&format!("{ACCEPT}=1"));
        assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
        assert!(!folder.path("cache/npu").exists());
    }
}

#[test]
fn bad_input_is_named_before_anything_is_fetched() {
    let folder = Folder::new();
    fs::copy(model("conv_f32.tflite"), folder.path("m.tflite")).unwrap();
    let bundle = model("tiny_trained.litertlm");
    for (args, message) in [
        (
            &["compile", "m.tflite", "--for", "SM8805"][..],
            "The chips are SM8850, ",
        ),
        (
            &["compile", "m.tflite", "--for", "galaxy-s62"],
            "did you mean galaxy-s26?",
        ),
        (&["compile", "m.tflite", "--for", "host"], "set `chip`"),
        (
            &["compile", "m.tflite", "--for", "mt6991"],
            "holds libneuron_adapter.so",
        ),
        (
            &["compile", "m.tflite", "--for", "SM8850", "-o", "./m.tflite"],
            "the model itself",
        ),
        (
            &["compile", &bundle, "--for", "SM8850"],
            "only a .tflite model",
        ),
        (
            &["run", "m.tflite", "--emulate", "pixel-8a"],
            "no emulator for the NPU of Google Tensor G3",
        ),
        (
            &[
                "run",
                "m.tflite",
                "--emulate",
                "SM8850",
                "--device",
                "pixel-8a",
            ],
            "leave --device out",
        ),
        (
            &[
                "run",
                "m.tflite",
                "--emulate",
                "SM8850",
                "--accelerator",
                "gpu",
            ],
            "no GPU",
        ),
        (
            &["run", &bundle, "--emulate", "SM8850"],
            "only .tflite and .onnx",
        ),
    ] {
        let mut command = folder.command();
        command
            .env("BENCH_CACHE", folder.path("cache"))
            .env_remove(ACCEPT);
        Ran::of(command.args(args)).exits(2).says(message);
    }
}
