//! Every kind of log reads as it should.

mod hard_cases;
mod npu;
mod pasted;
mod skipped_work;

use std::path::Path;

use serde_json::{Value, json};

use crate::support::rig::software_gpu;
use crate::support::{Folder, Ran, project, python, shared};

pub fn fixture(name: &str) -> String {
    project("tests/fixtures/logs")
        .join(name)
        .display()
        .to_string()
}

pub fn read_fixture(name: &str) -> String {
    std::fs::read_to_string(fixture(name)).unwrap()
}

fn audit(log: impl AsRef<Path>) -> Ran {
    Folder::new().bench(&["audit", "--json", &log.as_ref().display().to_string()])
}

/// Every value in `expected` is in `found`; a key that starts with `~` looks within a string.
#[track_caller]
pub fn holds(found: &Value, expected: &Value, at: &str) {
    match (found, expected) {
        (_, Value::Object(fields)) => {
            for (key, value) in fields {
                match key.strip_prefix('~') {
                    Some(key) => {
                        let text = found[key].to_string();
                        assert!(
                            text.contains(value.as_str().unwrap()),
                            "{at}.{key}: no {value} in {text}"
                        );
                    }
                    None => holds(&found[key], value, &format!("{at}.{key}")),
                }
            }
        }
        (Value::Array(found), Value::Array(expected)) => {
            assert_eq!(
                found.len(),
                expected.len(),
                "{at}: {:.2000}",
                json!(found).to_string()
            );
            for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
                holds(found, expected, &format!("{at}[{index}]"));
            }
        }
        (Value::Number(found), Value::Number(expected)) => {
            let found = found.as_f64().unwrap();
            let expected = expected.as_f64().unwrap();
            assert!(
                (found - expected).abs() <= expected.abs() * 1e-9,
                "{at}: {found}, not {expected}"
            );
        }
        _ => assert_eq!(found, expected, "{at}"),
    }
}

/// The log has these runs, and the exit status and the speeds agree with their outcomes.
#[track_caller]
fn reads_as(name: &str, expected: &[Value]) {
    let ran = audit(fixture(name));
    let runs = ran.json();
    holds(&runs, &json!(expected), name);
    let failed = runs
        .as_array()
        .unwrap()
        .iter()
        .filter(|run| !run["failure_class"].is_null());
    let no_speed = json!({"runs": false, "latency_p50_ms": null, "prefill_tokens_per_s": null,
        "decode_tokens_per_s": null, "ttft_ms": null, "metrics": {"latency_avg_ms": null}});
    let failures = failed.inspect(|run| holds(run, &no_speed, name)).count();
    ran.exits((failures > 0).into());
}

#[test]
fn our_captures_read_as_their_index_says() {
    let failed = |class: &str, loads: bool, error: &str| json!({"failure_class": class, "loads": loads, "~error": error});
    let hybrid = json!({"failure_class": "engine_create_failed", "loads": false, "accelerator": "gpu",
        "delegated_ops": 67, "total_ops": 107, "full_delegation": false, "~error": "not fully delegated",
        "~advice": "LlamaMLP", "causes": [
            {"kind": "tensor_rank", "count": 5, "modules": ["LlamaMLP"]},
            {"count": 1}, {"count": 1}, {"count": 1}]});
    #[rustfmt::skip]
    let expected = json!({
        "lm_llama_cpu.log": {"runs": true, "runner": "litert-lm", "accelerator": "cpu", "full_delegation": null,
            "total_ops": null, "prefill_tokens_per_s": 50471.74, "decode_tokens_per_s": 4431.83, "ttft_ms": 5.3,
            "context_length": null},
        "lm_llama_cpu_verbose.log": {"runs": true, "subgraphs": [{}, {}, {}, {"name": "decode"}], "context_length": 1024},
        "lm_llama_gpu_verbose.log": {"runs": true, "delegated_ops": 115, "total_ops": 115, "full_delegation": true,
            "gpu_adapter": {"software": true}, "decode_tokens_per_s": 61.02},
        "lm_hybrid_gpu_verbose.log": hybrid,
        "lm_hybrid_gpu.log": hybrid,
        "lm016_llama_cpu_verbose.log": {"runs": true},
        "lm_composite_cpu_verbose.log": {"runs": true, "delegated_ops": 109, "total_ops": 120, "full_delegation": false},
        "lm_smol_cpu_verbose.log": {"prefill_tokens_per_s": 398.56, "decode_tokens_per_s": 47.44,
            "delegated_ops": 1622, "total_ops": 1690},
        "lm_ctx_prefill_too_big.log": failed("zero_throughput", true, "2000 >= 1024"),
        "lm_ctx_decode_too_big.log": {"runs": true, "metrics": {"decode_tokens": null}, "~caveats": "256 decode tokens"},
        "lm_bad_trunc.log": failed("load_failed", false, "too large for file size"),
        "lm_bad_junk.log": failed("load_failed", false, "Invalid magic number"),
        "lm_missing.log": failed("load_failed", false, "Could not find"),
        "lm_llama_npu.log": failed("engine_create_failed", false, "NPU is supported only"),
        "lm_gpu_mesa22_no_adapter.log": failed("engine_create_failed", false, "No adapters found"),
        "lm_oom_v800000.log": failed("out_of_memory", false, "bad_alloc"),
        "lm_killed_9.log": {"failure_class": "process_crashed", "~error": "killed"},
        "lm_run_smol_cpu.log": failed("run_error", true, "Failed to apply template"),
        "tfl_conv_f32_cpu.log": {"runs": true, "runner": "litert-benchmark", "latency_p50_ms": 0.12, "full_delegation": true},
        "tfl_conv_npu_silent_cpu.log": {"failure_class": "silent_cpu_fallback", "accelerator": "npu", "full_delegation": false},
        "tfl_conv_npu_require_full.log": failed("compile_failed", false, "Some ops are not accelerated"),
        "tfl_gpu_partial_gpu.log": {"runs": true, "delegated_ops": 3, "total_ops": 17, "latency_p50_ms": null,
            "~caveats": "submission", "causes": [{"kind": "data_type", "count": 3}, {"kind": "tensor_rank", "count": 3},
            {"kind": "other", "count": 1}, {"kind": "unsupported_op", "ops": ["BROADCAST_TO"]}]},
        "tfl_fp16_overflow_gpu.log": {"runs": true, "output_match": null, "~caveats": "nor does it check the output"},
        "tfl_custom_op_cpu.log": failed("invoke_failed", true, "unresolved custom op: BenchUnknownOp"),
        "tfl_lfs_pointer.log": {"failure_class": "load_failed", "loads": false, "~advice": "git lfs pull"},
    });
    let index = read_fixture("host/index.tsv");
    for name in index
        .lines()
        .skip(1)
        .filter_map(|row| row.split('\t').next())
    {
        assert!(expected[name].is_object(), "{name} has no expected reading");
        reads_as(&format!("host/{name}"), &[expected[name].clone()]);
    }
}

#[test]
fn invented_logs_of_every_other_dialect() {
    #[rustfmt::skip]
    let expected = json!({
        "lm_main_gpu.log": [{"runner": "litert_lm_main", "accelerator": "gpu", "runs": true, "full_delegation": true,
            "total_ops": 210, "prefill_tokens_per_s": 80, "decode_tokens_per_s": 50, "ttft_ms": 270,
            "metrics": {"init_reported_ms": 812.5, "decode_tokens": 3125}}],
        "lm_advanced_iterations.log": [{"accelerator": "npu", "runs": true, "full_delegation": true, "delegated_ops": null,
            "total_ops": null, "prefill_tokens_per_s": 300, "decode_tokens_per_s": 30, "ttft_ms": 520, "peak_mem_mb": 640.5}],
        "lm_metrics.textproto": [{"accelerator": null, "prefill_tokens_per_s": 250, "decode_tokens_per_s": 25, "peak_mem_mb": 300}],
        "logcat_three_processes.log": [
            {"accelerator": "gpu", "failure_class": "process_crashed", "~error": "SIGSEGV"},
            {"accelerator": "cpu", "failure_class": "out_of_memory", "~error": "(4002)"},
            {"runs": true, "decode_tokens_per_s": 16}],
        "classic_gpu_partial.log": [{"runs": true, "delegated_ops": 40, "total_ops": 50, "full_delegation": false,
            "latency_p50_ms": 1210, "peak_mem_mb": 44.25, "metrics": {"latency_avg_ms": 1250, "threads": 2},
            "causes": [{"kind": "tensor_rank", "count": 2, "modules": ["block_3_head", "block_4_head"]}, {"kind": "unsupported_op"}]}],
        "classic_gpu_restored.log": [{"failure_class": "silent_cpu_fallback", "delegated_ops": null, "full_delegation": false}],
        "classic_old_profile.log": [{"accelerator": "hexagon", "delegated_ops": 5, "latency_p50_ms": null, "peak_mem_mb": null,
            "metrics": {"latency_avg_ms": 4.02, "init_reported_ms": 9, "latency_min_ms": null},
            "profile": {"by_op": [{"name": "TfLiteHexagonDelegate", "ms": 3}, {"name": "Softmax (NC, F32)", "ms": 1}]}}],
        "litert_npu_compiled.log": [{"runner": "litert_benchmark_model", "accelerator": "npu", "delegated_ops": 58,
            "total_ops": 60, "full_delegation": false, "latency_p50_ms": 2.01, "peak_mem_mb": null}],
        "lm_main_abort.log": [{"failure_class": "engine_create_failed", "loads": false, "~error": "odd shape"}],
        "app_gpu_exception.log": [{"failure_class": "invoke_failed", "loads": true, "delegated_ops": 4, "total_ops": 20,
            "~error": "same thread", "causes": [{"kind": "other", "ops": ["DIV"]}]}],
        "run_model_failed.log": [{"failure_class": "invoke_failed", "loads": true, "~error": "GATHER"}],
        "classic_old_delegates.log": [{"accelerator": "nnapi", "runs": true, "metrics": {"latency_avg_ms": 0.6}},
            {"accelerator": "gpu", "runs": true, "full_delegation": false},
            {"accelerator": "gpu", "failure_class": "silent_cpu_fallback"}],
        "app_gpu_old_claim.log": [{"delegated_ops": 30, "total_ops": 34, "full_delegation": false,
            "causes": [{"kind": "tensor_rank"}, {"kind": "data_type"}, {"kind": "unsupported_op"}]}],
        "run_model_three_runs.log": [{"artifact": "a.tflite", "runs": true, "metrics": {"latency_avg_ms": 0.5, "inferences": 4}},
            {"artifact": "b.tflite", "accelerator": "npu", "failure_class": "compile_failed", "~error": "runtime version"},
            {"artifact": "c.tflite", "failure_class": "invoke_failed", "~error": "too small"}],
        "logcat_tombstone.log": [{"accelerator": "npu", "failure_class": "process_crashed", "~error": "SIGSEGV"}],
        "onnxruntime_all_on_cpu.log": [{"accelerator": "gpu", "failure_class": "silent_cpu_fallback", "delegated_ops": 0}],
        "app_npu_old_sdk.log": [{"accelerator": "npu", "failure_class": "compile_failed", "~error": "mismatched"}],
        "onnxruntime_browser.log": [
            {"accelerator": "gpu", "delegated_ops": 3, "total_ops": 5, "full_delegation": false, "~caveats": "2 inserted Memcpy",
                "causes": [{"kind": "unsupported_op", "count": 2, "ops": ["Range"]}]},
            {"delegated_ops": null, "total_ops": null, "full_delegation": false, "~caveats": "fuses"}],
    });
    for (name, runs) in expected.as_object().unwrap() {
        reads_as(&format!("invented/{name}"), runs.as_array().unwrap());
    }
}

#[test]
fn field_logs_read_as_their_index_says() {
    let Some(folder) = shared("logs/field") else {
        return;
    };
    let index: Value =
        serde_json::from_slice(&std::fs::read(folder.join("index.json")).unwrap()).unwrap();
    let is_log = |entry: &&Value| {
        ["runner", "metrics_proto", "logcat"].contains(&entry["kind"].as_str().unwrap())
    };
    for entry in index.as_array().unwrap().iter().filter(is_log) {
        let name = entry["file"].as_str().unwrap();
        let expect = &entry["expect"];
        let ran = audit(folder.join(name));
        let runs = ran.json();
        ran.exits(expect["failure"].is_string().into());
        let extra = &expect["extra"];
        assert_eq!(
            runs.as_array().unwrap().len() as u64,
            extra["processes"].as_u64().unwrap_or(1),
            "{name}"
        );
        let run = &runs[0];
        let check = |found: &Value, expected: &Value, what: &str| {
            holds(found, expected, &format!("{name}: {what}"))
        };
        for field in [
            "prefill_tokens_per_s",
            "decode_tokens_per_s",
            "ttft_ms",
            "peak_mem_mb",
        ] {
            check(&run[field], &expect[field], field);
        }
        for field in ["loads", "runs"] {
            // A published run has no null here, so a crash at an unknown stage says false.
            if !(expect[field].is_null() && expect["failure"].is_string()) {
                check(&run[field], &expect[field], field);
            }
        }
        // The index also knows what its sources' prose said.
        for (ours, theirs) in [
            ("accelerator", "requested_accelerator"),
            ("runner", "runner"),
        ] {
            if !run[ours].is_null() {
                check(&run[ours], &expect[theirs], ours);
            }
        }
        let subgraphs = expect["subgraphs"].as_array().cloned().unwrap_or_default();
        let subgraphs = json!(subgraphs)
            .to_string()
            .replace("\"subgraph\":", "\"index\":");
        check(
            &run["subgraphs"],
            &serde_json::from_str(&subgraphs).unwrap(),
            "subgraphs",
        );
        let metrics = &run["metrics"];
        for (theirs, expected) in expect["latency"].as_object().into_iter().flatten() {
            let found = match theirs.as_str() {
                "p50_ms" => &run["latency_p50_ms"],
                "init_ms" => &metrics["init_reported_ms"],
                "first_ms" => &metrics["first_inference_ms"],
                "warmup_avg_ms" => &metrics["warmup_avg_ms"],
                "count" => &metrics["inferences"],
                other => &metrics[format!("latency_{other}")],
            };
            check(found, expected, theirs);
        }
        for (theirs, expected) in extra.as_object().into_iter().flatten() {
            match theirs.as_str() {
                "init_ms" => check(&metrics["init_reported_ms"], expected, theirs),
                "prefill_tokens" | "decode_tokens" => check(&metrics[theirs], expected, theirs),
                "mem_delta_overall_mb" => check(&metrics["mem_delta_mb"], expected, theirs),
                "coverage" => check(&run["full_delegation"], &json!(expected == "full"), theirs),
                "avg_ms_per_process" => {
                    check(&runs[1]["metrics"]["latency_avg_ms"], &expected[1], theirs)
                }
                "pid" => check(
                    run,
                    &json!({"failure_class": "out_of_memory", "~error": expected.to_string()}),
                    theirs,
                ),
                _ => {}
            }
        }
    }
}

#[test]
fn logs_joined_in_one_file_read_as_they_do_apart() {
    let names = [
        "host/lm_smol_cpu_verbose.log",
        "host/lm_bad_junk.log",
        "host/lm_missing.log",
        "host/lm_hybrid_gpu.log",
        "host/lm_killed_9.log",
        "host/lm_llama_cpu.log",
        "host/lm_llama_npu.log",
        "host/tfl_lfs_pointer.log",
        "host/tfl_conv_f32_cpu.log",
        "host/tfl_custom_op_cpu.log",
        "invented/classic_gpu_partial.log",
        "invented/classic_gpu_partial.log",
        "invented/lm_advanced_iterations.log",
        "invented/lm_main_gpu.log",
        "invented/lm_main_gpu.log",
        "invented/litert_npu_compiled.log",
        "invented/litert_npu_compiled.log",
    ];
    let joined: Vec<u8> = names
        .iter()
        .flat_map(|name| std::fs::read(fixture(name)).unwrap())
        .collect();
    let apart: Vec<_> = names
        .iter()
        .map(|name| audit(fixture(name)).json()[0].clone())
        .collect();
    holds(
        &audit(Folder::new().write("all.log", joined)).json(),
        &json!(apart),
        "joined",
    );
}

#[test]
fn standard_output_before_standard_error_is_one_process() {
    let log = read_fixture("invented/classic_gpu_partial.log");
    let (out, err): (Vec<_>, Vec<_>) = log
        .split_inclusive('\n')
        .partition(|line| line.starts_with("INFO"));
    let runs = audit(Folder::new().write("run.log", out.concat() + &err.concat())).json();
    holds(
        &runs,
        &json!([{"delegated_ops": 40, "latency_p50_ms": 1210}]),
        "sorted",
    );
}

#[test]
fn the_real_onnx_runtime_on_one_provider_and_split_across_two() {
    let Some((bin, driver)) = python::with("onnxruntime-webgpu==1.27.0").zip(software_gpu()) else {
        return;
    };
    let folder = Folder::new();
    let placed = |providers: &[&str]| {
        let mut session = std::process::Command::new(bin.join("python"));
        session
            .arg(fixture("onnx_session.py"))
            .args(providers)
            .env("VK_ICD_FILENAMES", &driver);
        audit(folder.write("session.log", Ran::of(&mut session).exits(0).stderr))
            .exits(0)
            .json()
    };
    let expected = json!([{"accelerator": "cpu", "loads": true, "delegated_ops": 4, "total_ops": 4, "full_delegation": true}]);
    holds(&placed(&["CPUExecutionProvider"]), &expected, "alone");
    let expected = json!([{"accelerator": "gpu", "delegated_ops": 3, "total_ops": 4, "full_delegation": false,
        "causes": [{"kind": "unsupported_op", "ops": ["Hardmax"]}], "~caveats": "2 inserted Memcpy"}]);
    holds(
        &placed(&["WebGpuExecutionProvider", "CPUExecutionProvider"]),
        &expected,
        "split",
    );
}

#[test]
fn a_log_cut_off_gives_neither_the_warm_up_nor_half_a_number() {
    let log = read_fixture("invented/classic_gpu_partial.log");
    for (last_words, average) in [
        ("p95=3000000", None),
        ("avg=1.25", None),
        ("Inference (avg): 1.2", Some(1250)),
    ] {
        let end = log.find(last_words).unwrap() + last_words.len();
        let runs = audit(Folder::new().write("cut.log", &log[..end])).json();
        holds(
            &runs,
            &json!([{"metrics": {"latency_avg_ms": average}}]),
            last_words,
        );
    }
}

fn audit_text(log: &str) -> Value {
    audit(Folder::new().write("run.log", log)).json()
}

#[test]
fn a_log_saved_from_github_actions_reads_like_a_clean_one() {
    for name in [
        "host/lm_hybrid_gpu_verbose.log",
        "invented/classic_old_profile.log",
    ] {
        let log = read_fixture(name);
        for columns in [
            "",
            "phones (pixel, gpu)\tRun bench\t",
            "3.12.1\tUNKNOWN STEP\t",
        ] {
            // Each step's own file starts with a byte-order mark.
            let marks = ["\u{feff}", "", ""].into_iter().cycle();
            let line =
                |(line, mark)| format!("{columns}{mark}2026-05-01T10:00:00.1234567Z {line}\n");
            let saved: String = log.lines().zip(marks).map(line).collect();
            assert_eq!(audit_text(&saved), audit_text(&log), "{name} {columns}");
        }
    }
}

#[test]
fn a_failed_check_is_the_engines_only_where_the_log_shows_that() {
    let info = |text| format!("I0000 00:00:1780000000.1 7 litert_lm_main.cc:9] {text}\n");
    let check = "F0000 00:00:1780000001.1 7 litert_lm_main.cc:187] Check failed: MainHelper(argc, argv) is OK (INTERNAL: no\n";
    let trace = "=== Source Location Trace: ===\nruntime/core/engine_advanced_impl.cc:308\n)\n";
    let refusal = "ERROR: Following operations are not supported by GPU delegate:\nFILL: Operation is not supported.\n";
    let engine = info("Creating engine");
    let session = info("Creating session");
    for (lines, class, loads) in [
        (&[check][..], "process_crashed", false),
        (&[trace, check], "process_crashed", false),
        (&[check, trace], "engine_create_failed", false),
        (&[&engine, check], "engine_create_failed", false),
        (&[refusal, check], "engine_create_failed", false),
        (&[&engine, &session, check, trace], "process_crashed", true),
    ] {
        let log = lines.concat() + "Aborted\n";
        let expected = json!([{"failure_class": class, "loads": loads, "~error": "INTERNAL: no"}]);
        holds(&audit_text(&log), &expected, &log);
    }
}

#[test]
fn an_abridged_line_of_onnx_runtime_still_gives_the_cause() {
    for line in [
        "[GetCapability] webgpu kernel not found in registries for Op type: Det",
        "… WebGPU kernel not found … Op type: Det node name: d",
    ] {
        let log =
            format!("{line}\nAll nodes placed on [CPUExecutionProvider]. Number of nodes: 3\n");
        let expected = json!([{"accelerator": "gpu", "failure_class": "silent_cpu_fallback",
            "causes": [{"kind": "unsupported_op", "count": 1, "ops": ["Det"]}]}]);
        holds(&audit_text(&log), &expected, line);
    }
}

#[test]
fn the_flex_delegate_is_no_accelerator() {
    let log = "INFO: Graph: [a.tflite]
INFO: Loaded model a.tflite
INFO: Created TensorFlow Lite delegate for select TF ops.
INFO: TfLiteFlexDelegate delegate: 2 nodes delegated out of 9 nodes with 1 partitions.
INFO: Inference timings in us: Init: 900, First inference: 800, Warmup (avg): 700, Inference (avg): 600
";
    let expected =
        json!([{"accelerator": "cpu", "runs": true, "metrics": {"latency_avg_ms": 0.6}}]);
    holds(&audit_text(log), &expected, "flex");
}
