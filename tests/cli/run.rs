//! `bench run` on the host, with the real runtime and the real GPU delegate.

use serde_json::{Value, json};

use crate::support::rig::software_gpu;
use crate::support::running::Running;
use crate::support::{Folder, Ran, model};

/// One quick sample of each cell.
fn run(folder: &Folder, name: &str, flags: &[&str]) -> Ran {
    let mut command = folder.command();
    command
        .args(["run", &model(name), "--repeats", "1", "--json"])
        .args(flags);
    if let Some(driver) = flags.contains(&"gpu").then(software_gpu).flatten() {
        command.env("VK_ICD_FILENAMES", driver);
    }
    Ran::of(&mut command)
}

fn cell(name: &str, accelerator: &str, status: i32, flags: &[&str]) -> Value {
    let flags = [&["--accelerator", accelerator], flags].concat();
    run(&Folder::new(), name, &flags).exits(status).json()[0].take()
}

fn placement(cell: &Value) -> Value {
    json!([
        cell["delegated_ops"],
        cell["total_ops"],
        cell["full_delegation"]
    ])
}

fn number(value: &Value) -> f64 {
    value
        .as_f64()
        .unwrap_or_else(|| panic!("{value} is no number"))
}

const FEW_TOKENS: [&str; 4] = ["--prefill-tokens", "8", "--decode-tokens", "2"];

#[test]
fn a_plain_run_ends_in_a_table_records_and_a_report() {
    let folder = Folder::new();
    let mut command = folder.command();
    command.args(["run", &model("conv_f32.tflite"), "--sample-time", "0"]);
    let ran = Ran::of(command.env("VK_ICD_FILENAMES", "/no/such/driver.json")).exits(0);
    let ran = ran.says("GPU left out").says("6 of 6").says("MiB");
    let page = ran
        .stdout
        .lines()
        .last()
        .unwrap()
        .strip_prefix("Report: ")
        .unwrap();
    assert!(folder.path(page).is_file());

    let card: Value = serde_json::from_slice(
        &std::fs::read(folder.path("records/cards/conv_f32/card.json")).unwrap(),
    )
    .unwrap();
    let run = &card["device"]["records"][0]["run"];
    let metrics = &run["metrics"];
    assert_eq!(number(&metrics["samples"]), 6.0);
    let latencies = [
        &metrics["latency_p50_ms_low"],
        &run["latency_p50_ms"],
        &metrics["latency_p50_ms_high"],
    ]
    .map(number);
    assert!(latencies[0] > 0.0 && latencies.is_sorted(), "{latencies:?}");
    assert!(number(&metrics["init_cold_ms"]) > 0.0 && number(&metrics["init_warm_ms"]) > 0.0);
    assert!(number(&run["peak_mem_mb"]) > 10.0);
}

#[test]
fn the_cpu_takes_what_it_is_known_to() {
    assert_eq!(
        placement(&cell("conv_f32.tflite", "cpu", 0, &[])),
        json!([6, 6, true])
    );
    assert_eq!(
        placement(&cell("conv_int8.tflite", "cpu", 0, &[])),
        json!([5, 6, false])
    );
    let failed = cell("custom_op.tflite", "cpu", 1, &[]);
    assert_eq!(
        (&failed["failure_class"], &failed["latency_p50_ms"]),
        (&json!("invoke_failed"), &Value::Null)
    );
    assert!(
        failed["error"].as_str().unwrap().contains("BenchUnknownOp"),
        "{failed}"
    );
}

#[test]
fn every_signature_and_every_value_of_a_sweep_is_a_cell() {
    let cells = run(
        &Folder::new(),
        "multi_sig.tflite",
        &["--accelerator", "cpu", "--threads", "1,2"],
    )
    .exits(0)
    .json();
    let seen: Vec<_> = cells
        .as_array()
        .unwrap()
        .iter()
        .map(|cell| {
            (
                cell["signature"].as_str().unwrap(),
                number(&cell["metrics"]["threads"]),
            )
        })
        .collect();
    let expected: Vec<_> = [1.0, 2.0]
        .into_iter()
        .flat_map(|threads| ["prefill_32", "prefill_8", "decode"].map(|name| (name, threads)))
        .collect();
    assert_eq!(seen, expected);
}

#[test]
fn a_missing_npu_publishes_no_speed() {
    for name in ["conv_f32.tflite", "tiny_trained.litertlm"] {
        let cell = cell(name, "npu", 1, &[]);
        assert_eq!(cell["failure_class"], "silent_cpu_fallback");
        for field in [
            "latency_p50_ms",
            "decode_tokens_per_s",
            "prefill_tokens_per_s",
            "ttft_ms",
        ] {
            assert_eq!(cell[field], Value::Null, "{name}: {field}");
        }
    }
}

#[test]
fn only_the_tokens_really_decoded_are_counted() {
    let cell = cell(
        "tiny_trained.litertlm",
        "cpu",
        0,
        &["--prefill-tokens", "1000", "--decode-tokens", "256"],
    );
    assert_eq!(
        (
            number(&cell["metrics"]["decode_tokens"]),
            number(&cell["context_length"])
        ),
        (24.0, 1024.0)
    );
    assert!(
        cell["evidence"]
            .to_string()
            .contains("24 of the 256 tokens"),
        "{cell}"
    );
    assert!(number(&cell["ttft_ms"]) > 1e6 / number(&cell["prefill_tokens_per_s"]));
}

#[test]
fn an_older_runtime_runs_both_formats_and_is_named() {
    for name in ["conv_f32.tflite", "tiny_composite.litertlm"] {
        let cell = cell(name, "cpu", 0, &["--runtime-version", "0.16.0"]);
        assert!(
            cell["env"]["runtime_version"]
                .as_str()
                .unwrap()
                .starts_with("0.16.0"),
            "{cell}"
        );
    }
}

#[test]
fn healthy_graphs_match_on_the_gpu() {
    let Some(_) = software_gpu() else { return };
    for (name, taken) in [
        ("conv_f32.tflite", json!([6, 6, true])),
        ("conv_int8.tflite", json!([6, 6, true])),
        ("multi_sig.tflite", json!([2, 2, true])),
        ("gpu_partial.tflite", json!([3, 17, false])),
    ] {
        let cell = cell(name, "gpu", 0, &[]);
        assert_eq!(
            (placement(&cell), &cell["output_match"]),
            (taken, &json!(true)),
            "{name}"
        );
        assert!(
            name.contains("int8") || number(&cell["max_abs_diff"]) > 0.0,
            "the GPU's own output was compared: {cell}"
        );
        assert!(
            cell["env"]["device"]
                .as_str()
                .unwrap()
                .contains("software GPU")
        );
    }
    assert_eq!(
        cell("custom_op.tflite", "gpu", 1, &[])["failure_class"],
        "compile_failed"
    );
}

#[test]
fn an_fp16_overflow_is_traced_to_its_node() {
    let Some(_) = software_gpu() else { return };
    let wrong = cell("fp16_overflow.tflite", "gpu", 1, &[]);
    assert_eq!(
        (&wrong["output_match"], &wrong["failure_class"]),
        (&json!(false), &json!("degenerate_output"))
    );
    assert_eq!(
        (
            &wrong["first_divergence"]["node"],
            &wrong["first_divergence"]["op"]
        ),
        (&json!(1), &json!("MUL"))
    );
    assert!(
        wrong["advice"].as_str().unwrap().contains("fp32 cures it"),
        "{wrong}"
    );
    assert_eq!(
        cell("fp16_overflow.tflite", "gpu", 0, &["--precision", "fp32"])["output_match"],
        true
    );
}

#[test]
fn the_users_own_input_is_what_runs() {
    let folder = Folder::new();
    folder.write("zeros.raw", [0; 256]);
    let flags = ["--accelerator", "cpu", "--input", "x=zeros.raw"];
    run(&folder, "fp16_overflow.tflite", &flags)
        .exits(1)
        .says("output y is all zeros");
    run(&folder, "fp16_overflow.tflite", &flags[..2]).exits(0);
}

#[test]
fn a_bundle_that_the_gpu_refuses_does_not_start() {
    let Some(_) = software_gpu() else { return };
    let hybrid = cell("tiny_hybrid.litertlm", "gpu", 1, &FEW_TOKENS);
    assert_eq!(
        (placement(&hybrid), &hybrid["failure_class"]),
        (json!([67, 107, false]), &json!("engine_create_failed"))
    );
    assert!(
        hybrid["advice"].as_str().unwrap().contains("LlamaMLP"),
        "{hybrid}"
    );
}

#[test]
fn no_cache_lands_beside_the_model_and_no_private_folder_in_the_records() {
    let folder = Folder::new();
    let copy = folder.write(
        "private place/it's $a model.litertlm",
        std::fs::read(model("tiny_trained.litertlm")).unwrap(),
    );
    folder
        .bench(&[
            "run",
            copy.to_str().unwrap(),
            "--accelerator",
            "cpu",
            "--repeats",
            "2",
            "--sample-time",
            "0",
        ])
        .exits(0)
        .says("it-s-a-model");
    assert_eq!(
        std::fs::read_dir(folder.path("private place"))
            .unwrap()
            .count(),
        1
    );
    let files = walkdir::WalkDir::new(folder.path("records"))
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let texts: Vec<_> = files
        .map(|entry| String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap()).into_owned())
        .collect();
    assert!(texts.iter().any(|text| text.contains("<work>/")));
    let home = std::env::var("HOME").unwrap() + "/";
    let own = folder.path("").display().to_string();
    assert!(!(texts.iter()).any(|text| text.contains(&own) || text.contains(&home)));
}

#[test]
fn a_hung_or_crashed_runner_costs_its_own_cell() {
    let folder = Folder::new();
    let slow = [
        "--accelerator",
        "cpu",
        "--prefill-tokens",
        "8",
        "--decode-tokens",
        "1000",
        "--timeout",
        "0.02",
    ];
    assert_eq!(
        run(&folder, "tiny_llama.litertlm", &slow).exits(1).json()[0]["failure_class"],
        "timeout"
    );

    let mut command = folder.command();
    command.args([
        "run",
        &model("conv_f32.tflite"),
        &model("conv_int8.tflite"),
        "--json",
    ]);
    command.args([
        "--accelerator",
        "cpu",
        "--repeats",
        "1",
        "--sample-time",
        "2",
    ]);
    let bench = Running::start(&mut command);
    bench.signal_runner("ABRT");
    let cells = bench.finish().json();
    let mut classes = [&cells[0], &cells[1]].map(|cell| cell["failure_class"].as_str());
    classes.sort();
    assert_eq!(classes, [None, Some("process_crashed")]);
}

#[test]
fn a_sustained_run_gives_its_share_and_says_why_there_is_no_energy() {
    let cell = cell("conv_f32.tflite", "cpu", 0, &["--sustained", "0.3s"]);
    assert!(number(&cell["metrics"]["sustained_share"]) > 0.0);
    assert_eq!(cell["metrics"]["energy_mj"], Value::Null);
}

#[test]
fn against_catches_a_far_slower_model_and_lost_delegation() {
    let against = |new: &str, old: &str| {
        let flags = [
            "--accelerator",
            "cpu",
            "--sample-time",
            "0",
            "--repeats",
            "6",
            "--json",
        ];
        Folder::new().bench(&[&["run", &model(new), "--against", &model(old)], &flags[..]].concat())
    };
    let cells = against("conv_f32.tflite", "fp16_overflow.tflite")
        .exits(1)
        .json();
    assert_eq!(
        (&cells[0]["side"], &cells[1]["comparison"]["verdict"]),
        (&json!("base"), &json!("slower"))
    );
    against("fp16_overflow.tflite", "conv_f32.tflite")
        .exits(0)
        .says("faster");
    against("gpu_partial.tflite", "conv_f32.tflite")
        .exits(1)
        .says("delegation");
}

#[test]
fn against_takes_a_runtime_version() {
    let cells = run(
        &Folder::new(),
        "tiny_trained.litertlm",
        &["--accelerator", "cpu", "--against", "0.16.0"],
    )
    .exits(0)
    .json();
    assert_eq!(
        [
            &cells[0]["env"]["runtime_version"],
            &cells[1]["env"]["runtime_version"]
        ],
        ["0.16.0", "0.18.1"]
    );
    assert_eq!(cells[1]["comparison"]["verdict"], "inconclusive");
}

#[test]
fn an_untimed_comparison_says_once_what_it_could_not_compare() {
    let new = model("gpu_partial.tflite");
    let old = model("conv_f32.tflite");
    let run = [
        "run",
        &new,
        "--against",
        &old,
        "--accelerator",
        "cpu",
        "--repeats",
        "0",
    ];
    let ran = Folder::new()
        .bench(&run)
        .says("the sides were not both timed");
    let warnings = ran.stdout.matches("the outputs were not compared");
    assert_eq!(warnings.count(), 1, "{}", ran.stdout);
}
