//! Why an NPU did not run a model. The logs are invented, in the words of LiteRT and of QNN.

use serde_json::{Value, json};

use super::hard_cases::{TIMINGS, audit_with, claim};
use super::holds;

const PARTITIONED: &str = "INFO: [compiler_plugin.cc:7] Partitioned subgraph<0>, selected 281 ops, from a total of 309 ops. resulted in 11 partitions.\n";

fn on_npu(log: &str) -> Value {
    let runs = audit_with(log, &["--accelerator", "npu"]);
    let advice = runs[0]["advice"].as_str().unwrap();
    assert!(
        !advice.contains("GPU") && !advice.contains("int8"),
        "{advice}"
    );
    runs
}

#[test]
fn a_compile_that_fails_after_partitioning_has_no_op_counts() {
    let gave_up =
        "ERROR: [apply_plugin.cc:4] ERROR: [litert/compiler/plugin/compiler_plugin.cc:5]\n";
    for (lines, error) in [
        (
            "  0.0ms [ ERROR ]   <E> No graph inputs present for graph [3]\n",
            "No graph inputs",
        ),
        (
            "ERROR: [qnn_manager.cc:3] the backend has gone away\n",
            "the backend has gone away",
        ),
        ("", "gives no reason"),
    ] {
        let log = format!("{PARTITIONED}{gave_up}{lines}");
        let expected = json!([{"failure_class": "compile_failed", "~error": error,
            "delegated_ops": null, "full_delegation": false}]);
        holds(&on_npu(&log), &expected, &log);
    }
}

#[test]
fn a_compiler_that_crashes_has_no_op_counts_either() {
    let log = format!("{PARTITIONED}Segmentation fault\n");
    let expected = json!([{"failure_class": "process_crashed", "delegated_ops": null}]);
    holds(&on_npu(&log), &expected, &log);
}

#[test]
fn a_fall_back_quotes_its_own_error() {
    let no_plugin = "WARNING: [compiled_model.cc:2] Failed to apply compiler plugins: No compiler plugin found\n";
    let missing = format!(
        "WARNING: [compiler_plugin.cc:3] Failed to load plugin at: /x/libLiteRtCompilerPlugin_Qualcomm.so with error: ERROR: [compiler_plugin.cc:2]\n\
         └ Could not load shared library /x/libLiteRtCompilerPlugin_Qualcomm.so: dlopen failed: library \"libQnnIr.so\" not found\n{no_plugin}"
    );
    let old = format!(
        "ERROR: [qnn_manager.cc:2] Qnn System library version 1.4.0 is mismatched.\n{no_plugin}"
    );
    let plugin_failed = "ERROR: [compiled_model.cc:1] Plugin errs: Qualcomm compiler plugin (ver 0.1.0) ERROR: [compiler_plugin.cc:4]\n";
    let complex = format!(
        "ERROR: [qnn_compose_graph.cc:2] QNN Unsupported data type, litert type: 8\n{plugin_failed}"
    );
    let late = format!(
        "{PARTITIONED}ERROR: [qnn_manager.cc:3] the backend has gone away\n{plugin_failed}"
    );
    for (lines, error, advice) in [
        (
            &*missing,
            "libQnnIr.so",
            "The library libQnnIr.so was not found",
        ),
        (&old, "1.4.0 is mismatched", "is version 1.4.0"),
        (&complex, "litert type: 8", "COMPLEX64"),
        (
            &late,
            "the backend has gone away",
            "does not know the cause",
        ),
        (no_plugin, "No compiler plugin found", "plugin did not load"),
        ("", "TfLiteXNNPackDelegate", "does not say why"),
    ] {
        let on_cpu = claim("309 out of 309", "TfLiteXNNPackDelegate");
        let log = format!("{lines}{on_cpu}{TIMINGS}");
        let expected = json!([{"failure_class": "silent_cpu_fallback", "~error": error, "~advice": advice,
            "delegated_ops": null, "metrics": {"latency_avg_ms": null}}]);
        holds(&on_npu(&log), &expected, &log);
    }
}
