//! The four answers of the output check, wherever a result appears.

use super::*;

/// Each answer, which also names its model, and its `output_match`.
const ANSWERS: [(&str, Option<bool>); 4] = [
    ("right", Some(true)),
    ("unchecked", None),
    ("unsettled", None),
    ("wrong", Some(false)),
];

fn answering(answer: &str, measurement: &mut Value) {
    let audit = &mut measurement["audit"];
    audit["output_check"] = json!(answer);
    if answer != "unchecked" {
        audit["output_check_reason"] = json!(format!("An invented reason for {answer}."));
        audit["parity"] = json!({"max_abs_diff": 0.5, "max_rel_diff": 0.25});
    }
}

fn one_model_for_each_answer(runtime: &str) -> Folder {
    let folder = Folder::new();
    for (answer, _) in ANSWERS {
        measure(&folder, "records", answer, 10.0, |it| {
            it["model"]["id"] = json!(answer);
            it["engine"]["runtime"] = json!(runtime);
            if runtime == "litert-js" {
                it["engine"]["browser"] =
                    json!({"name": "chromium", "version": "140", "headless": true, "os": "Linux"});
            }
            answering(answer, it);
        });
    }
    bench(&folder, "import --refresh").exits(0);
    folder
}

fn exported_rows(folder: &Folder, records: &str) -> Vec<BTreeMap<String, String>> {
    let line = format!("export --format csv --records {records}");
    let mut rows = csv_rows(&bench(folder, &line).exits(0).stdout);
    rows.sort_by_key(|row| row["model_id"].clone());
    rows
}

#[test]
fn each_answer_survives_a_run_file_and_every_block_of_a_card() {
    for (runtime, sources) in [
        (
            "litert",
            &["records", "records/device_runs", "records/cards"][..],
        ),
        ("onnxruntime", &["records/cards"]),
        ("litert-js", &["records/cards"]),
    ] {
        let folder = one_model_for_each_answer(runtime);
        for records in sources {
            let rows = exported_rows(&folder, records);
            assert_eq!(rows.len(), ANSWERS.len());
            for (row, (answer, matches)) in rows.iter().zip(ANSWERS) {
                let matches = matches.map_or(String::new(), |it| it.to_string());
                let told = [&row["output_check"], &row["output_match"]];
                assert_eq!(told, [answer, &matches], "{runtime}, {records}");
                // The `browser` block has no place for text.
                let has_reason = answer != "unchecked" && runtime != "litert-js";
                assert_eq!(row["output_check_reason"].contains(answer), has_reason);
            }
        }
        if runtime == "litert" {
            assert_whole(&folder, "records");
            let card = read(folder.path("records/cards/unsettled/card.json"));
            let run = &card["device"]["records"][0]["run"];
            assert_eq!(run["metrics"]["output_unsettled"], 1);
            assert!(!run["evidence"].to_string().contains("outputs match"));
        }
    }
}

#[test]
fn every_export_shows_doubt_and_calls_it_no_pass() {
    let folder = one_model_for_each_answer("litert");
    let doubt = "The output is unsettled. An invented reason for unsettled.";
    bench(&folder, "export --format junit")
        .says(r#"tests="4" skipped="1" failures="1""#)
        .says(&format!("<skipped message=\"{doubt}\""))
        .says("wrong output: An invented reason for wrong.");
    bench(&folder, "export --format markdown")
        .says("4 cells, 1 finding, 1 unsettled")
        .says(doubt)
        .says("| 10 of 10 | unchecked |");
    bench(&folder, "export --format github-action-benchmark").says("output unsettled");
    let bencher = bench(&folder, "export --format bencher").json();
    let marks = bencher.as_object().unwrap().values();
    let marks = Value::from_iter(marks.map(|it| it["output-unsettled"]["value"].clone()));
    assert_eq!(marks, json!([0, null, 1]));
}

#[test]
fn from_right_to_wrong_fails_the_gate_and_to_unsettled_is_shown() {
    let folder = Folder::new();
    for (answer, _) in ANSWERS {
        measure(&folder, answer, answer, 10.0, |it| answering(answer, it));
    }
    bench(&folder, "compare right wrong")
        .exits(1)
        .says("! lost parity: wrong output: An invented reason for wrong.");
    bench(&folder, "compare right unsettled --html page.html")
        .exits(0)
        .says("? the output was right before, and is unsettled now: An invented reason")
        .says("The gate passes, but the output of 1 cell is unsettled.");
    let page = std::fs::read_to_string(folder.path("page.html")).unwrap();
    assert!(page.contains("is unsettled now") && !page.contains("No regression"));
    bench(&folder, "compare right unchecked")
        .exits(0)
        .says("was right before, and was not checked now");
}

#[test]
fn outputs_that_are_unrelated_to_the_bases_are_a_finding_everywhere() {
    let folder = Folder::new();
    let sentence = "the outputs are unrelated to those of old.tflite";
    for side in ["base", "new"] {
        measure(&folder, "records", side, 10.0, |it| {
            it["sitting"] = json!("run-1");
            it["pairing"] = json!({"side": side, "pair": "1"});
            it["broken_budgets"] = Value::from_iter((side == "new").then_some(sentence));
        });
    }
    bench(&folder, "compare run-1").exits(1).says(sentence);
    bench(&folder, "export --format junit").says(&format!("<failure message=\"{sentence}"));
    bench(&folder, "export --format markdown").says(sentence);
    bench(&folder, "report").exits(0);
    let page = std::fs::read_to_string(folder.path("reports/runs/run-1.html")).unwrap();
    assert!(page.contains("The gate fails on 1 cell") && page.contains(sentence));
}

#[test]
fn a_run_file_states_as_data_what_release_0_2_stated_in_words() {
    let folder = Folder::new();
    measure(&folder, "records", "posed", 10.0, |it| {
        it["device"]["stand_in"] = json!(true);
        it["audit"]["gpu_adapter"] = json!({"name": "invented", "software": true});
        it["conditions"]["depth"] = json!(512);
    });
    bench(&folder, "import --refresh").exits(0);
    let path = "records/device_runs/0.18.1+litert/2026-03-01/net__phone.json";
    let file = read(folder.path(path));
    let mut renamed = file.clone();
    renamed["results"][0]["env"]["device"] = json!("Another name");
    let mut older = file;
    older["results"][0]["metrics"] = json!({"depth": 512});
    for file in [renamed, older] {
        folder.write("net__phone.json", file.to_string());
        let row = &exported_rows(&folder, "net__phone.json")[0];
        let expected = "software GPU, stand-in device, example data";
        assert_eq!(row["disclaimers"], expected);
        assert!(row["conditions"].contains("depth 512"), "{row:?}");
    }
}
