//! Logs that are easy to misread. All of them are invented, after faults met in public threads.

use std::io::Write;

use serde_json::{Value, json};

use super::{fixture, holds, read_fixture};
use crate::audit::{import, measurements};
use crate::support::Folder;

pub const TIMINGS: &str =
    "Inference timings in us: Init: 9, First inference: 8, Warmup (avg): 7, Inference (avg): 600\n";

pub fn audit_with(log: &str, args: &[&str]) -> Value {
    let folder = Folder::new();
    folder.write("run.log", log);
    let ran = folder.bench(&[&["audit", "run.log", "--json"], args].concat());
    assert_ne!(ran.status, Some(2), "{log}\n{}", ran.stderr);
    ran.json()
}

#[track_caller]
pub fn reads_as(log: &str, expected: Value) {
    holds(&audit_with(log, &[]), &expected, log);
}

/// The lines as logcat shows them for one app. Each starts with its level and its tag.
fn logcat(lines: &str) -> String {
    let line = |line| format!("05-01 10:00:00.001  4001  4002 {line}\n");
    lines.lines().map(line).collect()
}

pub fn claim(nodes: &str, delegate: &str) -> String {
    format!(
        "Replacing {nodes} node(s) with delegate ({delegate}) node, yielding 2 partitions for subgraph 0.\n"
    )
}

#[test]
fn every_case_reads_as_its_index_says() {
    let index = std::fs::read(fixture("cases/index.json")).unwrap();
    for case in serde_json::from_slice::<Vec<Value>>(&index).unwrap() {
        let name = case["file"].as_str().unwrap();
        let args = Vec::from_iter(
            case["args"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(Value::as_str),
        );
        let log = read_fixture(&format!("cases/{name}"));
        let run = &audit_with(&log, &args)[0];
        let field = |path: &str| path.split('.').fold(run, |value, key| &value[key]);
        let entries = |kind: &str| case[kind].as_object().into_iter().flatten();
        for (path, expected) in entries("expect") {
            holds(field(path), expected, &format!("{name}: {path}"));
        }
        for (kind, wanted) in [("expect_contains", true), ("expect_not_contains", false)] {
            for (path, words) in entries(kind) {
                let text = field(path).as_str().unwrap();
                assert_eq!(
                    text.contains(words.as_str().unwrap()),
                    wanted,
                    "{name}: {text}"
                );
            }
        }
        for path in case["expect_not_null"].as_array().into_iter().flatten() {
            assert!(!field(path.as_str().unwrap()).is_null(), "{name}: {path}");
        }
    }
}

#[test]
fn a_delegate_that_took_no_nodes_is_a_fall_back_in_any_words() {
    for lines in [
        "CoreML delegate: 0 nodes delegated out of 31 nodes, with 0 partitions.\n",
        "INFO: Hexagon delegate: 0 nodes delegated out of 64 nodes.\n",
        "EthosuDelegate: 0 nodes delegated out of 31 nodes with 0 partitions.\nApplied EXTERNAL delegate.\n",
        "NeutronDelegate delegate: 0 nodes delegated out of 31 nodes with 0 partitions.\n",
        "Initialized OpenCL-based API.\nCreated 0 GPU delegate kernels.\n",
        "Initialized OpenCL-based API.\nNo operations will run on the GPU, and all 9 operations will run on the CPU.\n",
        "Vx delegate: device num set to 0.\nThough EXTERNAL delegate is explicitly applied, the model will not be executed by the delegate.\n",
        &claim("0 out of 9", "TfLiteNnapiDelegate"),
        &claim("0 out of 9", "DispatchDelegate"),
    ] {
        let expected = json!([{"failure_class": "silent_cpu_fallback", "runs": false,
            "full_delegation": false, "metrics": {"latency_avg_ms": null}}]);
        reads_as(&format!("{lines}{TIMINGS}"), expected);
    }
}

#[test]
fn a_later_count_of_gpu_kernels_replaces_a_zero() {
    let log =
        format!("Created 0 GPU delegate kernels.\nCreated 1 GPU delegate kernels.\n{TIMINGS}");
    reads_as(&log, json!([{"accelerator": "gpu", "runs": true}]));
}

#[test]
fn an_imported_fall_back_keeps_no_speed() {
    let folder = Folder::new();
    let log = fixture("cases/zero-nodes-a.log");
    import(&folder, &log, &[]).exits(0).says("fell back");
    let run_file = "records/device_runs/0.18.1/2026-05-01/heron_u8__pixel-8a.json";
    let stored = folder.bench(&["audit", run_file, "--json"]);
    holds(
        &stored.json(),
        &json!([{"runs": false, "metrics": {"latency_avg_ms": null}}]),
        "stored",
    );
}

#[test]
fn only_proof_overrules_the_user() {
    let on_cpu = claim("9 out of 9", "TfLiteXNNPackDelegate") + TIMINGS;
    for hint in [
        "WARNING: Failed to apply compiler plugins: No compiler plugin found\n",
        "Selected adapter: Some GPU, arch=x\n",
        "Created TensorFlow Lite delegate for NNAPI.\n",
    ] {
        let runs = audit_with(&format!("{hint}{on_cpu}"), &["--accelerator", "cpu"]);
        holds(&runs, &json!([{"accelerator": "cpu", "runs": true}]), hint);
    }
    let external = claim("9 out of 9", "SomeVendor") + TIMINGS;
    let runs = audit_with(&external, &["--accelerator", "gpu"]);
    holds(
        &runs,
        &json!([{"accelerator": "gpu", "total_ops": 9}]),
        "external",
    );
    let log = fixture("cases/compiled-partition-count-a.log");
    Folder::new()
        .bench(&["audit", &log, "--accelerator", "gpu"])
        .exits(2)
        .says("on the NPU");
}

#[test]
fn a_board_counts_ops_only_where_it_compiled_the_model_itself() {
    let line = |nodes| {
        format!(
            "NeutronDelegate delegate: {nodes} nodes delegated out of 31 nodes with 1 partitions.\n"
        )
    };
    reads_as(
        &line(29),
        json!([{"accelerator": "npu", "delegated_ops": 29, "total_ops": 31}]),
    );
    reads_as(
        &line(1),
        json!([{"delegated_ops": null, "~caveats": "compiled partitions"}]),
    );
    reads_as(
        &claim("1 out of 3", "EdgeTpuDelegateForCustomOp"),
        json!([{"accelerator": "npu", "total_ops": null}]),
    );
    reads_as(
        "Vx delegate: device num set to 0.\nWARNING: Fallback unsupported op 32 to TfLite\naverage time: 4 ms\n",
        json!([{"runs": true, "full_delegation": false}]),
    );
}

#[test]
fn a_pasted_error_gets_its_class_and_its_own_advice() {
    #[rustfmt::skip]
    let cases = [
        ("Encountered unresolved custom op: ethos-u.", "compile_failed", "delegate did not load"),
        ("ERROR: Encountered unresolved custom op: TransformLandmarks.", "compile_failed", "MediaPipe's custom op TransformLandmarks"),
        ("ValueError: Failed to load delegate from libedgetpu.so.1", "compile_failed", "libedgetpu.so.1 did not load"),
        ("Qnn System library version 1.4.0 is mismatched.\nThe minimum supported version is 1.8.0.\nFailed to set up QNN manager", "compile_failed", "1.4.0, and the dispatch library needs at least 1.8.0"),
        ("Context binary (2.44.0) is newer than the current SDK (2.40.1). Please update your SDK.", "compile_failed", "SDK 2.44.0, and the device has 2.40.1"),
        ("java.lang.IllegalArgumentException: Internal error: Cannot create interpreter: Didn't find op for builtin opcode 'ADD' version '9'.", "load_failed", "version 9 of ADD"),
        ("Can not open OpenCL library on this device - dlopen failed: library \"libOpenCL.so\" not found", "run_error", "<uses-native-library android:name=\\\"libOpenCL.so\\\""),
        ("Internal error: Failed to apply delegate: Attempting to use a delegate that only supports static-sized tensors with a graph", "compile_failed", "fixed input shapes"),
        ("Failed to create engine: INTERNAL: ERROR: [runtime/executor/some_executor.cc:19]", "engine_create_failed", "does not know the cause"),
        ("INVALID_ARGUMENT: litert/runtime/x.cc:7 the buffer has an odd size", "run_error", "does not know the cause"),
        ("java.lang.IllegalStateException: Handle is closed\n\tat org.tensorflow.lite.Tensor.shape(Tensor.java:1)", "run_error", "does not know the cause"),
        ("Traceback (most recent call last):\n  File \"/lib/tflite_runtime/interpreter.py\", line 9, in invoke\nRuntimeError: it went wrong", "run_error", "does not know the cause"),
        ("E MyApp: Error: Status Code: 13. Message: ERROR: [odml/litert_lm/executor.cc:78]", "run_error", "does not know the cause"),
        ("RuntimeError: tensorflow/lite/kernels/conv.cc:3 input->dims->size != 4 (1 != 4)Node number 0 (CONV_2D) failed to prepare.", "compile_failed", "rejected the shapes"),
        ("onnxruntime.capi.onnxruntime_pybind11_state.Fail: [ONNXRuntimeError] : 1 : FAIL : it went wrong", "run_error", "does not know the cause"),
        ("F0000 00:00:1.0 7 litert_lm_main.cc:3] Check failed: size > 0\nAborted", "process_crashed", "crashed"),
    ];
    for (text, class, advice) in cases {
        reads_as(text, json!([{"failure_class": class, "~advice": advice}]));
    }
}

#[test]
fn refusals_are_blamed_only_when_they_caused_the_failure() {
    let list = "Following operations are not supported by GPU delegate:\nFILL: Operation is not supported.\n\
                8 operations will run on the GPU, and the remaining 1 operations will run on the CPU.\n";
    for (error, is_blamed) in [
        (
            "TfLiteGpuDelegate Init: SLICE: Output height doesn't match",
            false,
        ),
        (
            "Failed to create engine: NOT_FOUND: no tokenizer in it",
            false,
        ),
        (
            "Failed to create engine: INTERNAL: ERROR: [executor.cc:9]",
            true,
        ),
        ("Some ops are not accelerated.", true),
        ("Failed to create compiled model", true),
        (
            "Node number 9 (TfLiteGpuDelegateV2) failed to invoke.",
            false,
        ),
    ] {
        let run = &audit_with(&format!("{list}ERROR: {error}\n"), &[])[0];
        assert_eq!(run["error"], error);
        let advice = run["advice"].as_str().unwrap();
        assert_eq!(advice.contains("FILL"), is_blamed, "{advice}");
        assert!(!advice.contains("did not cause"), "{advice}");
    }
}

#[test]
fn the_lines_of_an_app_and_of_drivers_are_never_the_error() {
    let noise = "E libEGL  : call to OpenGL ES API failed somehow\nE MyApp   : An error occurred while syncing\n\
                 D MyApp   : average time: 12 ms\n\
                 W System.err: java.io.IOException: Failed to load model list\nW System.err: \tat com.example.Sync.run(Sync.kt:1)\n";
    let started = format!(
        "I tflite  : {}{noise}",
        claim("9 out of 9", "TfLiteGpuDelegateV2")
    );
    reads_as(
        &logcat(&started),
        json!([{"failure_class": null, "runs": null, "error": null, "caveats": []}]),
    );
    let failed = started + "E tflite  : Node number 9 (TfLiteGpuDelegateV2) failed to invoke.\n";
    reads_as(
        &logcat(&failed),
        json!([{"failure_class": "invoke_failed", "~error": "Node number 9"}]),
    );
}

#[test]
fn a_crash_report_is_read_with_or_without_logcat() {
    let head = "pid: 71, tid: 72, name: worker  >>> com.example.app <<<\n";
    let frames = "backtrace:\n  #00 pc 0000000000051ab1  /apex/lib64/libc.so (memcpy+4)\n\
                  #01 pc 00000000000258ac  /data/app/base.apk!libtensorflowlite_gpu_jni.so (offset 0x1000)\n";
    let segv = format!("{head}signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0\n{frames}");
    let abort = format!(
        "{head}signal 6 (SIGABRT), code -1\nAbort message: 'the queue is in a bad state'\n{frames}"
    );
    for (report, error) in [
        (segv, "(SIGSEGV) in libtensorflowlite_gpu_jni.so"),
        (abort, "the queue is in a bad state"),
        (
            format!("{head}{frames}"),
            "crashed in libtensorflowlite_gpu_jni.so",
        ),
    ] {
        let tagged: String = report
            .lines()
            .map(|line| format!("F DEBUG   : {line}\n"))
            .collect();
        for log in [logcat(&tagged), report] {
            reads_as(
                &log,
                json!([{"failure_class": "process_crashed", "accelerator": "gpu", "~error": error}]),
            );
        }
    }
    reads_as(
        "I/tflite: Initialized OpenCL-based API.\nA/libc: Fatal signal 11 (SIGSEGV), code 1 in tid 9 (app), pid 9 (app)\n",
        json!([{"failure_class": "process_crashed", "accelerator": "gpu"}]),
    );
}

#[test]
fn a_crashed_tab_is_told_by_the_page_s_line() {
    reads_as(
        "Initialized TensorFlow Lite runtime\nbench-page: the tab crashed or was closed\nKilled\n",
        json!([{"failure_class": "process_crashed", "~error": "the tab", "~advice": "WebAssembly"}]),
    );
}

#[test]
fn a_healthy_mediapipe_log_is_read_and_names_the_gpu() {
    let log = "I20260301 10:00:00.1 71 gl_context.cc:357] GL version: 3.2 (OpenGL ES 3.2 V@0777.0), renderer: Adreno (TM) 740\n\
               INFO: Created TensorFlow Lite XNNPACK delegate for CPU.\n";
    reads_as(log, json!([{"runs": null, "failure_class": null}]));
    let log = format!("{log}INFO: Initialized OpenGL-based API.\n");
    let adapter =
        json!({"name": "Adreno (TM) 740", "driver": "OpenGL ES 3.2 V@0777.0", "software": false});
    reads_as(
        &log,
        json!([{"gpu_adapter": adapter, "conditions": {"gpu_api": "opengl"}}]),
    );
}

#[test]
fn each_model_of_an_app_is_shown_once() {
    let detector = "Following operations are not supported by GPU delegate:\nFILL: Operation is not supported.\n\
                    40 operations will run on the GPU, and the remaining 10 operations will run on the CPU.\n"
        .to_owned()
        + &claim("40 out of 50", "TfLiteGpuDelegateV2")
        + &claim("9 out of 11", "TfLiteXNNPackDelegate");
    let landmarks = claim("70 out of 70", "TfLiteGpuDelegateV2");
    let classifier = claim("20 out of 20", "TfLiteXNNPackDelegate");
    let log = [&classifier, &landmarks, &detector, &classifier, &landmarks]
        .map(String::as_str)
        .concat();
    let log: String = log
        .lines()
        .map(|line| format!("I tflite  : {line}\n"))
        .collect();
    reads_as(
        &logcat(&log),
        json!([{"accelerator": "cpu", "total_ops": 20, "failure_class": null},
            {"accelerator": "gpu", "total_ops": 70, "causes": []},
            {"accelerator": "gpu", "delegated_ops": 40, "causes": [{"ops": ["FILL"]}]}]),
    );
}

#[test]
fn a_summary_gives_a_run_for_each_row_that_the_log_has_not_shown_already() {
    let statistics = "count=50 first=610 curr=590 min=580 max=640 avg=600 std=9\n";
    let run = format!(
        "Graph: [a.tflite]\nUse NNAPI: [1]\n\
         Though NNAPI delegate is explicitly applied, the model graph will not be executed by the delegate.\n\
         {statistics}{statistics}{TIMINGS}"
    );
    let summary = format!(
        "nnapi(w/o accel name): {statistics}cpu w/ 2 threads: count=9 curr=700\n   gpu-fp16:  failed!\n"
    );
    reads_as(
        &(run + &summary),
        json!([{"failure_class": "silent_cpu_fallback"},
            {"accelerator": "cpu", "metrics": {"latency_avg_ms": 0.7, "threads": 2}},
            {"accelerator": "gpu", "failure_class": "run_error", "conditions": {"precision": "fp16"}}]),
    );
}

#[test]
fn reasons_are_grouped_without_their_numbers_and_shown_with_them() {
    let log = "Following operations are not supported by GPU delegate:\n\
               GATHER: Only support 1D indices\nPAD: Got 2 rows\nPAD: Got 5 rows\n\
               ADD: Max version supported: 2. Requested version 4.\n";
    reads_as(
        log,
        json!([{"causes": [{"reason": "Got 2 rows", "count": 2, "lines": ["PAD: Got 2 rows"]},
            {"reason": "Max version supported: 2. Requested version 4"}, {"reason": "Only support 1D indices"}]}]),
    );
}

#[test]
fn a_gzipped_log_is_read_and_other_archives_are_named() {
    let folder = Folder::new();
    let plain = fixture("host/lm_llama_cpu.log");
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(&std::fs::read(&plain).unwrap()).unwrap();
    let packed = packer.finish().unwrap();
    folder.write("run.log.gz", &packed);
    let audit = |name| folder.bench(&["audit", name]);
    assert_eq!(audit("run.log.gz").exits(0).stdout, audit(&plain).stdout);
    import(&folder, "run.log.gz", &[]).exits(0);
    let kept = std::fs::read_to_string(measurements(&folder)[0].join("imported.log")).unwrap();
    assert!(kept.contains("Decode speed"));

    folder.write("cut.gz", &packed[..packed.len() / 2]);
    audit("cut.gz").exits(2).says("gzip");
    folder.write("bugreport", b"PK\x03\x04rest");
    audit("bugreport").exits(2).says("zip archive");
}
