use super::*;

/// A cell measured twice, a language model on a software GPU, a failure with a hostile message, and an expected one.
fn exported(format: &str) -> String {
    let folder = Folder::new();
    measure(&folder, "records", "earlier", 99.0, |it| {
        it["date"] = json!("2026-02-01")
    });
    measure(&folder, "records", "latest", 10.0, |_| {});
    measure(&folder, "records", "language", 1.0, |it| {
        it["model"]["id"] = json!("chat");
        it["samples"] = [20.0, 25.0, 50.0]
            .iter()
            .map(|rate| json!({"figures": {"decode_tokens_per_s": rate}}))
            .collect();
        it["audit"]["gpu_adapter"] = json!({"name": "llvmpipe", "software": true});
    });
    for (id, expected) in [("broken", None), ("known", Some("needs rank 5"))] {
        measure(&folder, "records", id, 1.0, |it| {
            let error = "=SUM(1) | <b>&\"x\"</b>\n@all `y`\u{1} in /home/ann/z";
            it["audit"] = json!({"failure_class": "load_failed", "error": error});
            it["model"]["id"] = json!(id);
            it["expected_failure"] = json!(expected);
        });
    }
    folder
        .bench(&["export", "--format", format])
        .exits(0)
        .stdout
}

#[test]
fn junit() {
    insta::assert_snapshot!(exported("junit"));
}

#[test]
fn markdown() {
    insta::assert_snapshot!(exported("markdown"));
}

#[test]
fn csv_has_every_result_and_its_text_stays_text() {
    let rows = csv_rows(&exported("csv"));
    let column = |name: &str| Vec::from_iter(rows.iter().map(|row| &*row[name]));
    assert_eq!(
        column("measurement"),
        ["earlier", "broken", "known", "language", "latest"]
    );
    assert_eq!(column("latency_p50_ms"), ["99.2475", "", "", "", "10.025"]);
    assert_eq!(column("disclaimers")[3], "software GPU, example data");
    assert_eq!(
        column("error")[1],
        "'=SUM(1) | <b>&\"x\"</b>\n@all `y`\u{1} in /home/USER/z"
    );
}

#[test]
fn bencher_has_latency_in_nanoseconds_and_no_failed_cell() {
    let expected = json!({
        "chat/phone/gpu (4 threads, software GPU, example data)": {
            "decode-tokens-per-s": {"value": 25.0, "lower_value": 20.0, "upper_value": 50.0},
        },
        "net/phone/gpu (4 threads, example data)": {
            "latency": {"value": 10_025_000.0, "lower_value": 10_000_000.0, "upper_value": 10_050_000.0},
        },
    });
    assert_eq!(
        serde_json::from_str::<Value>(&exported("bencher")).unwrap(),
        expected
    );
}

#[test]
fn for_github_action_benchmark_smaller_is_always_better() {
    let entries: Vec<Value> = serde_json::from_str(&exported("github-action-benchmark")).unwrap();
    let told = Value::from_iter(
        entries
            .iter()
            .map(|entry| json!([entry["value"], entry["unit"], entry["range"]])),
    );
    assert_eq!(
        told,
        json!([
            [40.0, "ms/token", "20.0 to 50.0"],
            [10.025, "ms", "10.0 to 10.1"]
        ])
    );
    assert_eq!(
        entries[0]["name"],
        "chat/phone/gpu (4 threads, software GPU, example data): decode"
    );
}

#[test]
fn no_records_is_an_error() {
    bench(&Folder::new(), "export --format csv")
        .exits(2)
        .says("no records in records");
}

#[test]
fn of_one_days_published_runs_the_highest_version_is_the_latest() {
    let folder = Folder::new();
    for version in ["0.9.0", "0.10.0", "0.8.0", "0.1.0"] {
        let file = invented("run_file").to_string().replace("0.9.0", version);
        folder.write(
            &format!("records/{}", RUN_FILE.replace("0.9.0", version)),
            file,
        );
    }
    let table = bench(&folder, "export --format markdown").exits(0).stdout;
    assert_eq!(table.matches("| litert-lm 0.10.0 |").count(), 2, "{table}");
}

#[test]
fn a_software_gpu_that_only_the_evidence_shows_is_named() {
    let folder = Folder::new();
    let log = std::fs::read_to_string(project(
        "tests/fixtures/logs/host/tfl_fp16_overflow_gpu.log",
    ))
    .unwrap();
    let mut file = invented("run_file");
    file["results"][0]["evidence"] = log
        .lines()
        .filter(|line| line.contains("llvmpipe"))
        .collect();
    folder.write(&format!("records/{RUN_FILE}"), file.to_string());
    bench(&folder, "export --format bencher")
        .exits(0)
        .says("software GPU");
}

#[test]
fn records_that_cannot_be_read_are_not_called_absent() {
    let folder = Folder::new();
    folder.write("torn.json", "{");
    bench(&folder, "export --format csv --records torn.json")
        .exits(2)
        .says("not valid JSON")
        .says("no record in torn.json can be read");
}

#[test]
fn junit_holds_no_character_that_xml_forbids() {
    let folder = Folder::new();
    measure(&folder, "records", "odd", 1.0, |it| {
        it["audit"] = json!({"failure_class": "run_error", "error": "a\u{FFFF}b\u{FFFE}c\u{B}d"});
        it["conditions"]["signature"] = json!("\u{FFFF}");
    });
    let ran = bench(&folder, "export --format junit").exits(0);
    assert!(!ran.stdout.contains(['\u{FFFF}', '\u{FFFE}', '\u{B}']));
    ran.says("a\u{FFFD}b\u{FFFD}cd");
}

#[test]
fn two_computers_named_host_are_two_cells() {
    let folder = Folder::new();
    for chip in ["Alpha", "Beta"] {
        measure(&folder, "records", chip, 1.0, |it| {
            it["device"]["soc"] = json!(chip)
        });
    }
    let ran = bench(&folder, "export --format bencher").exits(0);
    ran.says("example data) [soc Alpha]")
        .says("example data) [soc Beta]");
}

#[test]
fn quality_stands_beside_the_speed() {
    let folder = Folder::new();
    measure(&folder, "records", "scored", 1.0, |it| {
        let outputs = json!([{"name": "a", "cosine": 0.99}, {"name": "b", "cosine": 0.75}]);
        it["audit"]["quality"] =
            json!({"accuracy": 0.875, "reference": "big.tflite", "outputs": outputs});
    });
    for (format, shown) in [
        ("markdown", "| accuracy 87.5% |"),
        ("junit", r#"name="cosine" value="0.75""#),
        ("csv", ",0.875,,0.75,,,,,unchecked,"),
        ("bencher", "\"accuracy\""),
    ] {
        folder
            .bench(&["export", "--format", format])
            .exits(0)
            .says(shown);
    }
}
