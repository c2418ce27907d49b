//! Errors as people paste them: with any prefix, wrapped or cut. All of them are invented.

use serde_json::json;

use super::hard_cases::{audit_with, reads_as};
use super::holds;
use crate::support::Folder;

#[test]
fn an_unknown_error_of_a_runtime_is_shown_with_what_to_capture() {
    #[rustfmt::skip]
    let cases = [
        ("E tflite  : the arena is in a bad state", "the arena is in a bad state"),
        ("[E:onnxruntime:, session.cc:12 Run] the arena is in a bad state", "the arena is in a bad state"),
        ("   0.4ms [ ERROR ] QnnDsp <E> the queue is stuck", "QnnDsp <E> the queue is stuck"),
        ("[compiled_model_jni.cc:9] Failed to map the page", "Failed to map the page"),
        ("E Notes: TensorFlow Lite has lost its page", "TensorFlow Lite has lost its page"),
        ("OUT_OF_RANGE: the cursor has left the page", "OUT_OF_RANGE: the cursor has left the page"),
        ("I/flutter ( 812): PlatformException(odd, the LiteRT handle is gone)", "PlatformException(odd, the LiteRT handle is gone)"),
        ("worker-1  | E0000 00:00:1.5 7 litert_lm_lib.cc:3] the page has gone", "the page has gone"),
        ("litert        com.example.app        E  the page has gone", "the page has gone"),
        ("Error: the handle is closed\n    at Qi (https://example.org/ort-wasm.js:1:2)", "Error: the handle is closed"),
        ("\tat com.google.ai.edge.litertlm.Engine.initialize(Engine.kt:6)", "at com.google.ai.edge.litertlm.Engine.initialize(Engine.kt:6)"),
        ("com.google.ai.edge.litert.LiteRtException\n\tat a.b.c(SourceFile:1)", "com.google.ai.edge.litert.LiteRtException"),
        ("E/flutter ( 812): \tat com.google.mediapipe.tasks.Runner.open(Native Method)", "at com.google.mediapipe.tasks.Runner.open(Native Method)"),
        ("[ERROR:flutter/shell.cc(4)] Unhandled Exception: Odd(\"INTERNAL: RET_CHECK failure (a.cc:4) odd\\n=== Source Location Trace: ===\\na.cc:4\")",
            "Unhandled Exception: Odd(\"INTERNAL: RET_CHECK failure (a.cc:4) odd"),
    ];
    for (text, error) in cases {
        let runs = audit_with(text, &[]);
        let expected = json!([{"failure_class": "run_error", "error": error, "~advice": "capture the whole log"}]);
        holds(&runs, &expected, text);
    }
}

#[test]
fn a_wrapped_error_is_read_as_one() {
    #[rustfmt::skip]
    let cases = [
        ("TfLiteGpuDelegate Init:\n  Batch size mismatch, expected 1", "same batch size"),
        ("Unsupported model IR version: 12,\nmax supported IR version: 9", "IR version 12"),
        ("the engine said Input token ids\nare too long", "token limit"),
        ("Unable to open zi\np archive.", "zip file"),
        ("Failed to create engine: INTERNAL:\nERROR: [runtime/audio_litert_compiled_model_executor.cc:9]", "audio encoder"),
    ];
    for (text, advice) in cases {
        reads_as(text, json!([{"runs": false, "~advice": advice}]));
    }
}

#[test]
fn frames_and_refusals_are_read_behind_an_unknown_prefix() {
    reads_as(
        "pid-71      A        #10 pc 00000000011634ec  /data/app/lib/liblitertlm_jni.so (BuildId: 5a)",
        json!([{"failure_class": "process_crashed", "~error": "liblitertlm_jni.so"}]),
    );
    reads_as(
        "job 7 says Following operations are not supported by GPU delegate:\n\
         job 7 says FILL: Operation is not supported.\n\
         job 7 says 8 operations will run on the GPU, and the remaining 1 operations will run on the CPU.\n",
        json!([{"delegated_ops": 8, "causes": [{"ops": ["FILL"]}]}]),
    );
}

#[test]
fn an_apps_exception_is_found_anywhere_in_a_long_log() {
    let noise = "05-01 10:00:00.001   900   901 I Camera  : opened\n".repeat(2500);
    let error = "05-01 10:00:00.001  4001  4002 E Notes   : LiteRtLmJniException: Failed to create engine: NOT_FOUND: no tokenizer\n";
    reads_as(
        &(noise + error),
        json!([{"failure_class": "engine_create_failed"}]),
    );
}

#[test]
fn a_log_in_json_reads_like_its_lines() {
    let error = "Failed to create engine: NOT_FOUND: no tokenizer";
    let entry =
        |tag, text| json!({"header": {"logLevel": "ERROR", "pid": 7, "tag": tag}, "message": text});
    let of_studio = json!({"logcatMessages": [entry("Notes", "Failed to load model list"), entry("litert", error)]});
    let of_docker = format!(
        "{}\n{}\n{{\"log",
        json!({"log": "starting\n"}),
        json!({"log": error})
    );
    for log in [of_studio.to_string(), of_docker] {
        reads_as(
            &log,
            json!([{"failure_class": "engine_create_failed", "error": error}]),
        );
    }
}

#[test]
fn a_library_that_was_only_tried_is_not_the_error() {
    reads_as(
        "WARNING: [sampler_factory.cc:3] GPU sampler unavailable: ERROR: [shared_library.h:1]\n\
         └ Could not load shared library libSampler.so: dlopen failed: cannot locate symbol \"LiteRtOpen\"\n\
         ERROR: [litert_dispatch.cc:1] No dispatch library found in /data/local/tmp\n\
         ERROR: Failed to apply template: no such filter\n",
        json!([{"accelerator": null, "~error": "no such filter"}]),
    );
}

#[test]
fn other_programs_errors_and_mere_mentions_are_still_refused() {
    let folder = Folder::new();
    for text in [
        "java.io.IOException: Failed to sync\n\tat com.example.Sync.run(Sync.kt:1)\n",
        "We ship model.tflite with the app, and show an error if it is slow.\n",
        "import org.tensorflow.lite.Interpreter;\nthrow new IOException(\"Failed to read\");\n",
        "D/Assets ( 812): copied model.tflite\nE/libEGL ( 812): the call failed\n",
        "Segmentation fault\n",
    ] {
        folder.write("input", text);
        let ran = folder.bench(&["audit", "input"]);
        assert_eq!(ran.status, Some(2), "{text}\n{}", ran.stdout);
    }
}
