use serde_json::json;

use super::*;

#[test]
fn the_catalogue_is_valid() {
    let Some(catalogue) = catalogue() else { return };
    let ran = Folder::new().bench(&["validate", catalogue.to_str().unwrap()]);
    ran.exits(0).says("203 cards, 751 run files, all valid");
}

#[test]
fn each_bad_file_is_named_with_its_json_path_and_the_rest_is_checked() {
    let folder = Folder::new();
    let mut run_file = invented("run_file");
    let mut card = invented("card");
    folder.write(&format!("tree/{RUN_FILE}"), run_file.to_string());
    run_file["results"][1]["decode_tokens_per_s"] = json!(0.0);
    folder.write(
        "tree/device_runs/0.9.0/2026-03-02/net__phone.json",
        run_file.to_string(),
    );
    folder.write(
        "tree/device_runs/0.9.0/2026-03-03/net__phone.json",
        "{\"schema_version\": ",
    );
    card["device"]["records"][0]["run"]["env"]["serial"] = json!("123");
    folder.write("tree/cards/net/card.json", card.to_string());
    folder.write("tree/cards/index.json", "{\"models\": []}");
    measure(&folder, "tree", "odd", 1.0, |it| {
        it["samples"][2]["round"] = json!("two")
    });
    measure(&folder, "tree", "sound", 1.0, |_| {});
    folder.write(
        "tree/measurements/sound/launch-1.json",
        "a log, whatever its name",
    );
    bench(&folder, "validate tree")
        .exits(1)
        .says("2026-03-02/net__phone.json: $.results[1].decode_tokens_per_s: 0 is not above zero")
        .says("2026-03-03/net__phone.json: not valid JSON")
        .says("card.json: $.device.records[0].run.env.serial: unknown field")
        .says("odd/measurement.json: $.samples[2].round: invalid type")
        .says("tree: 1 measurement, 1 run file, 4 problems");
}

#[test]
fn a_newer_record_is_refused_by_name() {
    for (kind, key, version, message) in [
        (
            "run_file",
            "schema_version",
            json!("1.1"),
            "a run file of version 1.1, and this release reads up to 1.0",
        ),
        (
            "card",
            "schema_version",
            json!("1.10"),
            "a card of version 1.10, and this release reads up to 1.2",
        ),
        (
            "measurement",
            "format_version",
            json!(2),
            "a measurement of version 2, and this release reads up to 1",
        ),
    ] {
        let folder = Folder::new();
        let mut record = invented(kind);
        record[key] = version;
        folder.write("later.json", record.to_string());
        for command in ["validate", "import"] {
            folder
                .bench(&[command, "later.json"])
                .exits(1)
                .says(&format!("later.json: {message}"));
        }
        assert!(!folder.path("records").exists());
    }
}

#[test]
fn what_cannot_be_read_is_bad_input() {
    let folder = Folder::new();
    folder.write("empty/notes.txt", "");
    folder.write(
        "deep.json",
        format!("{{\"model_id\": {}", "[".repeat(100_000)),
    );
    folder.write("marked.json", format!("\u{feff}{}", invented("card")));
    folder.write("wide.json", b"\xff\xfe{\0}\0");
    std::fs::File::create(folder.path("huge.json"))
        .unwrap()
        .set_len(65 << 20)
        .unwrap();
    for (path, message) in [
        ("absent.json", "cannot be read"),
        ("empty", "holds no run file, card or measurement"),
        ("deep.json", "not valid JSON"),
        ("marked.json", "byte-order mark"),
        ("wide.json", "UTF-16LE; save it as UTF-8"),
        ("huge.json", "larger than 64 MiB"),
    ] {
        folder.bench(&["validate", path]).exits(2).says(message);
    }
}

/// Written by release 0.1.0 and never to be edited: every later release must open it.
#[test]
fn a_store_of_the_first_release_opens_whole() {
    let folder = Folder::new();
    let frozen = project("tests/fixtures/records/store-0.1.0");
    let frozen_path = frozen.to_str().unwrap();
    folder
        .bench(&["validate", frozen_path])
        .exits(0)
        .says("4 cards, 3 kept imports, 5 measurements, 5 run files, all valid");
    let table = folder
        .bench(&["export", "--format", "csv", "--records", frozen_path])
        .exits(0);
    // The header, the results, and the imported figures.
    assert_eq!(table.stdout.lines().count(), 1 + 7 + 4);
    folder
        .bench(&["report", "--records", frozen_path])
        .exits(0)
        .says("7 results");
    folder
        .bench(&["compare", frozen_path, frozen_path])
        .exits(0);

    // Its sources alone must give back the runs that it published; the wording of evidence may improve,
    // and what a device's name said is now in `metrics` too.
    folder.bench(&["import", frozen_path]).exits(0);
    let [then, now] = [frozen, folder.path("records")].map(|store| {
        let run_files = files(&store.join("device_runs"))
            .into_iter()
            .map(|(path, bytes)| {
                let mut file: Value = serde_json::from_slice(&bytes).unwrap();
                for run in file["results"].as_array_mut().unwrap() {
                    run["evidence"].take();
                    if let Some(Value::Object(metrics)) = run.get_mut("metrics") {
                        metrics.remove("software_gpu");
                    }
                }
                (path, file)
            });
        (
            Vec::from_iter(run_files),
            read(store.join("cards/conv_f32/card.json"))["cross_runtime"].take(),
        )
    });
    assert_eq!(then, now);
}

/// Written by release 0.2.0 and never to be edited. It has quality, shapes, the sides of
/// comparisons, a fixed model, ONNX Runtime and a browser.
#[test]
fn a_store_of_the_second_release_opens_whole() {
    assert_opens_whole(
        "store-0.2.0",
        "7 cards, 9 measurements, 7 run files, all valid",
        "9 results of 7 models",
    );
}

/// Written by release 0.3.0 and never to be edited. It has checked nodes, an NPU emulator and a
/// bundle's signatures.
#[test]
fn a_store_of_the_third_release_opens_whole() {
    assert_opens_whole(
        "store-0.3.0",
        "2 cards, 3 measurements, 2 run files, all valid",
        "3 results of 2 models",
    );
}

fn assert_opens_whole(store: &str, files: &str, results: &str) {
    let folder = Folder::new();
    let frozen = project("tests/fixtures/records").join(store);
    let frozen_path = frozen.to_str().unwrap();
    let validated = folder.bench(&["validate", frozen_path]).exits(0);
    validated.says(files);
    let site = folder.bench(&["report", "--records", frozen_path]).exits(0);
    site.says(results);
    for measurement in frozen.join("measurements").read_dir().unwrap() {
        let stored = read(measurement.unwrap().path().join("measurement.json"));
        let opened: bench::record::Measurement = serde_json::from_value(stored.clone()).unwrap();
        assert_keeps(&json!(opened), &stored);
    }
}

/// A later release may add keys, but must keep every value that was stored.
fn assert_keeps(now: &Value, stored: &Value) {
    match stored {
        Value::Object(keys) => {
            (keys.iter()).for_each(|(key, value)| assert_keeps(&now[key], value))
        }
        Value::Array(items) => {
            (items.iter().enumerate()).for_each(|(at, item)| assert_keeps(&now[at], item))
        }
        value => assert_eq!(now, value),
    }
}

#[test]
fn a_site_beside_the_records_is_no_record() {
    let folder = Folder::new();
    measure(&folder, "records", "one", 1.0, |_| {});
    bench(&folder, "report").exits(0);
    bench(&folder, "validate .")
        .exits(0)
        .says("1 measurement, all valid");
    bench(&folder, "export --format csv --records .").exits(0);
}

#[test]
fn a_suite_is_sent_to_the_command_that_checks_it() {
    let folder = Folder::new();
    bench(&folder, "init").exits(0);
    bench(&folder, "validate bench.toml")
        .exits(2)
        .says("`bench plan` checks a suite");
}

#[test]
fn version_one_with_a_decimal_point_is_not_called_newer() {
    let folder = Folder::new();
    measure(&folder, "records", "one", 1.0, |it| {
        it["format_version"] = json!(1.0)
    });
    bench(&folder, "validate records")
        .exits(1)
        .says("$.format_version: invalid type");
}
