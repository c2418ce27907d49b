//! `bench audit` and `bench import LOG`, as a user meets them.

use serde_json::json;

use crate::logs::{fixture, holds, read_fixture};
use crate::support::{Folder, Ran, model, shared};

const DETAILS: [&str; 6] = [
    "--device",
    "Pixel 8a",
    "--runtime-version",
    "0.18.1",
    "--date",
    "2026-05-01",
];

pub fn import(folder: &Folder, log: &str, more: &[&str]) -> Ran {
    folder.bench(&[&["import", log], &DETAILS[..], more].concat())
}

pub fn measurements(folder: &Folder) -> Vec<std::path::PathBuf> {
    let entries = std::fs::read_dir(folder.path("records/measurements")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_failed_gpu_run_is_told_in_one_screen() {
    let ran = Folder::new()
        .bench(&["audit", &fixture("host/lm_hybrid_gpu_verbose.log")])
        .exits(1);
    insta::assert_snapshot!(ran.stdout);
}

#[test]
fn a_run_in_which_webgpu_skipped_work_has_no_speed_and_quotes_the_first_error() {
    let folder = Folder::new();
    let log = [
        "invented/webgpu_rejected_commands.log",
        "invented/lm_main_gpu.log",
    ];
    folder.write("run.log", log.map(read_fixture).concat());
    let ran = folder.bench(&["audit", "run.log", "--json"]).exits(1);
    let expected = json!([{"decode_tokens_per_s": null, "failure_class": "skipped_gpu_work",
        "~error": "includes writable usage", "~advice": "skipped their work"}]);
    holds(&ran.json(), &expected, "run.log");
}

#[test]
fn the_granite_card_has_few_causes_and_every_line_counted() {
    let Some(card) = shared("samples/granite-4.0-h-350m-int8.card.json") else {
        return;
    };
    let folder = Folder::new();
    let card = card.display().to_string();
    let ran = folder
        .bench(&["audit", &card, "--json", "--accelerator", "GPU"])
        .exits(1);
    let causes = json!([{"kind": "tensor_rank", "count": 494}, {"kind": "data_type", "count": 3},
        {"count": 1}, {"count": 1}, {"kind": "unknown", "count": 548, "modules": []}]);
    holds(
        &ran.json(),
        &json!([{"delegated_ops": 109, "total_ops": 3673, "causes": causes}]),
        "granite",
    );
    let text = folder
        .bench(&["audit", &card])
        .exits(1)
        .says("1047 refused lines")
        .stdout;
    assert!(text.lines().count() <= 40, "{text}");
    assert!(text.lines().last().unwrap().contains("rank 4"), "{text}");
}

#[test]
fn standard_input_in_any_saved_form() {
    let folder = Folder::new();
    let log = read_fixture("host/lm_hybrid_gpu.log");
    let windows = format!("\u{feff}{}", log.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let audit = |bytes: &[u8]| {
        let input = std::fs::File::open(folder.write("input", bytes)).unwrap();
        Ran::of(folder.command().args(["audit", "-"]).stdin(input))
            .exits(1)
            .stdout
    };
    assert_eq!(audit(windows.as_bytes()), audit(log.as_bytes()));
    assert_eq!(
        audit(log.replace(' ', "\u{a0}").as_bytes()),
        audit(log.as_bytes())
    );
    assert_eq!(audit(&utf16), audit(log.as_bytes()));
}

#[test]
fn a_fall_back_needs_proof() {
    let folder = Folder::new();
    let results = "BenchmarkInfo:\n Decode Turn 1: Processed 8 tokens in 1s duration.\n Decode Speed: 8.00 tokens/sec.\n";
    let claim = |delegate: &str, name: &str| {
        format!(
            "Replacing 5 out of 5 node(s) with delegate ({delegate}) node, yielding 1 partitions for subgraph 0 ({name}).\n"
        )
    };
    let on_cpu = |name| claim("TfLiteXNNPackDelegate", name);
    for (lines, class, full) in [
        (String::new(), None, None),
        (on_cpu("main"), None, None),
        (on_cpu("odml.rms_norm.impl"), None, None),
        (on_cpu("decode"), Some("silent_cpu_fallback"), Some(false)),
        (
            claim("LITERT_CL", "vision") + &on_cpu("decode"),
            Some("silent_cpu_fallback"),
            Some(false),
        ),
        (
            claim("LITERT_CL", "prefill_8") + &on_cpu("decode"),
            None,
            Some(false),
        ),
        (
            claim("LITERT_CL", "decode") + &on_cpu("main"),
            None,
            Some(true),
        ),
    ] {
        folder.write("run.log", lines.clone() + results);
        let ran = folder.bench(&["audit", "run.log", "--accelerator", "gpu", "--json"]);
        let speed = class.is_none().then_some(8);
        holds(
            &ran.json(),
            &json!([{"failure_class": class, "full_delegation": full, "decode_tokens_per_s": speed}]),
            &lines,
        );
    }
}

#[test]
fn what_is_no_log_is_refused_with_what_was_looked_for() {
    let folder = Folder::new();
    for (contents, said) in [
        ("", "Looked for"),
        (
            "Dear diary,\nTraceback (most recent call last):\nERROR: no\n",
            "Looked for",
        ),
        (
            "--- a/index.js\n+++ b/index.js\n+let a = 1;\n",
            "ONNX Runtime",
        ),
        (r#"{"version": 3, "mappings": "AAAA"}"#, "run files, cards"),
        (&"x".repeat(5 << 20), "longer than 4 MiB"),
    ] {
        folder.write("input", contents);
        let ran = folder
            .bench(&["audit", "input", "--json"])
            .exits(2)
            .says(said);
        assert_eq!(ran.stdout, "");
    }
    folder
        .bench(&["audit", &model("conv_f32.tflite")])
        .exits(2)
        .says("bench inspect");
    folder
        .bench(&["audit", "absent.log"])
        .exits(2)
        .says("absent.log");
    let gpu = fixture("host/lm_llama_gpu_verbose.log");
    folder
        .bench(&["audit", &gpu, "--accelerator", "cpu"])
        .exits(2)
        .says("shows a run on the GPU");
}

#[test]
fn the_model_sharpens_the_audit_and_another_model_is_noticed() {
    let folder = Folder::new();
    let audit = |log, name| folder.bench(&["audit", &fixture(log), "--model", &model(name)]);
    audit("host/lm_ctx_decode_too_big.log", "tiny_llama.litertlm")
        .exits(0)
        .says("only 24 of the 256");
    audit("host/tfl_gpu_partial_gpu.log", "gpu_partial.tflite")
        .exits(0)
        .says("6 more left on the CPU");
    audit("host/tfl_gpu_partial_gpu.log", "conv_f32.tflite")
        .exits(2)
        .says("another model");
    audit("host/lm_hybrid_gpu_verbose.log", "tiny_llama.litertlm")
        .exits(2)
        .says("another model");
}

#[test]
fn an_imported_log_is_kept_once_and_audits_the_same_from_every_record() {
    let folder = Folder::new();
    let log = fixture("host/lm_hybrid_gpu_verbose.log");
    import(&folder, &log, &[])
        .exits(0)
        .says("imported: tiny_hybrid on pixel-8a, gpu: failed");
    import(&folder, &log, &[]).exits(0).says("already there");
    let [kept] = &measurements(&folder)[..] else {
        panic!("not one measurement")
    };
    assert_eq!(
        std::fs::read(kept.join("imported.log")).unwrap(),
        std::fs::read(&log).unwrap()
    );
    let direct = folder.bench(&["audit", &log, "--json"]).json();
    let expected =
        json!([{"causes": direct[0]["causes"], "error": direct[0]["error"], "total_ops": 107}]);
    let run_file = "records/device_runs/0.18.1/2026-05-01/tiny_hybrid__pixel-8a.json";
    for record in [&kept.display().to_string(), run_file] {
        holds(
            &folder.bench(&["audit", record, "--json"]).exits(1).json(),
            &expected,
            record,
        );
    }
    folder.bench(&["validate", "records"]).exits(0);
}

#[test]
fn a_kept_log_names_no_user() {
    let folder = Folder::new();
    let log = read_fixture("host/lm_llama_cpu.log");
    folder.write("run.log", log.replace("/lab/", "/home/alice/"));
    import(&folder, "run.log", &[]).exits(0);
    let kept = std::fs::read_to_string(measurements(&folder)[0].join("imported.log")).unwrap();
    assert_eq!(kept, log.replace("/lab/", "/home/USER/"));
}

#[test]
fn import_asks_for_what_the_log_does_not_say() {
    let folder = Folder::new();
    let asks = "give --model-id, --device, --accelerator, --runtime-version, --date";
    folder
        .bench(&["import", &fixture("invented/lm_metrics.textproto")])
        .exits(2)
        .says(asks);
    let dated = fixture("host/lm_llama_cpu_verbose.log");
    folder
        .bench(&["import", &dated])
        .exits(2)
        .says("give --device, --runtime-version\n");
    import(&folder, &dated, &["--accelerator", "gpu"])
        .exits(2)
        .says("shows a run on the CPU");
    assert!(!folder.path("records").exists());
}

#[test]
fn an_onnx_runtime_log_goes_onto_the_card_with_its_placement_and_no_speed() {
    let folder = Folder::new();
    let log = fixture("invented/onnxruntime_browser.log");
    let model = crate::support::model("conv_f32.tflite");
    folder
        .bench(&["run", &model, "--accelerator", "cpu", "--repeats", "1"])
        .exits(0);
    let import = [
        "import",
        &log,
        "--model-id",
        "conv_f32",
        "--date",
        "2026-03-04",
        "--device",
        "A laptop",
    ];
    folder.bench(&import[..6]).exits(2).says("give --device");
    folder.bench(&import).exits(0).says("2 rows");
    let card = std::fs::read(folder.path("records/cards/conv_f32/card.json")).unwrap();
    let card: serde_json::Value = serde_json::from_slice(&card).unwrap();
    let rows = card["cross_runtime"].as_array().unwrap();
    let on_gpu = rows.iter().find(|row| row["backend"] == "gpu").unwrap();
    assert_eq!(on_gpu["metrics"]["nodes_on_JsExecutionProvider"], 3);
    assert_eq!(on_gpu["provenance"], "measured");
    assert!(on_gpu["latency_p50_ms"].is_null());
    folder.bench(&["validate", "records"]).exits(0);
    folder.bench(&["report"]).exits(0);
    let page = std::fs::read_to_string(folder.path("reports/models/conv_f32.html")).unwrap();
    assert!(page.contains("3 nodes on JsExecutionProvider"));
}

#[test]
fn reparse_mends_each_process_from_its_kept_lines() {
    let folder = Folder::new();
    import(
        &folder,
        &fixture("invented/logcat_three_processes.log"),
        &["--model-id", "example"],
    )
    .exits(0);
    let read = || {
        measurements(&folder)
            .iter()
            .map(|kept| std::fs::read_to_string(kept.join("measurement.json")).unwrap())
            .collect::<Vec<_>>()
    };
    let right = read();
    assert_eq!(right.len(), 3);
    for (kept, json) in measurements(&folder).iter().zip(&right) {
        let misread = json
            .replace("out_of_memory", "timeout")
            .replace("16.0", "61.0");
        std::fs::write(kept.join("measurement.json"), misread).unwrap();
    }
    folder
        .bench(&["import", "--reparse"])
        .exits(0)
        .says("2 measurements changed");
    assert_eq!(read(), right);
}

#[test]
fn json_in_utf_16_is_not_taken_for_a_log() {
    let folder = Folder::new();
    let json =
        "\u{feff}{\"evidence\": [\n\"Replacing 1 out of 2 node(s) with delegate (D) node\"]}";
    let utf16: Vec<u8> = json.encode_utf16().flat_map(u16::to_le_bytes).collect();
    folder.write("card.json", utf16);
    folder
        .bench(&["audit", "card.json"])
        .exits(2)
        .says("not valid JSON");
}

#[test]
fn a_log_of_two_runtimes_is_not_imported() {
    let folder = Folder::new();
    let log = read_fixture("invented/classic_gpu_partial.log")
        + "EXIT=0\nSTARTING!\n"
        + &read_fixture("invented/onnxruntime_all_on_cpu.log");
    folder.write("both.log", log);
    import(&folder, "both.log", &[])
        .exits(2)
        .says("mixes ONNX Runtime's log");
    assert!(!folder.path("records").exists());
}

#[test]
fn bench_fix_is_suggested_only_where_a_rule_applies() {
    let folder = Folder::new();
    let rules = |args: &[&str]| {
        let run = folder.bench(&[&["audit", "--json"], args].concat()).json()[0].take();
        let is_suggested = run["advice"].as_str().unwrap().contains("`bench fix`");
        assert_eq!(is_suggested, run["fix_rules"] != json!([]), "{run}");
        run["fix_rules"].clone()
    };
    let partial = fixture("host/tfl_gpu_partial_gpu.log");
    let its_model = model("gpu_partial.tflite");
    let all = json!(["int64", "broadcast_to", "high_rank"]);
    assert_eq!(rules(&[&partial]), all);
    assert_eq!(rules(&[&partial, "--model", &its_model]), all);
    // The error is not about the graph, and then the refusal has no rule.
    let log = std::fs::read_to_string(&partial).unwrap();
    let refusals = &log[..log.find("operations will run on the GPU").unwrap()];
    folder.write(
        "failed.log",
        format!("{refusals}\nERROR: No adapters found\n"),
    );
    assert_eq!(rules(&["failed.log", "--model", &its_model]), json!([]));
    folder.write("fft.log", "RFFT2D: Operation is not supported.\n");
    assert_eq!(rules(&["fft.log"]), json!([]));

    for (name, is_suggested) in [
        ("gpu_partial.tflite", true),
        ("exports/mixed_rank.tflite", true),
        ("conv_f32.tflite", false),
        ("tiny_llama.litertlm", false),
    ] {
        let page = folder.bench(&["inspect", &model(name)]).exits(0).stdout;
        assert_eq!(page.contains("`bench fix`"), is_suggested, "{name}");
    }
}
