use super::*;

const TABLE: &str =
    "Runtime;Device;Backend;Median latency (ms);Date\nORT;Invented Phone;CPU;12,5;25.03.2026\n";

/// JSON has one kind of number, but `serde_json` tells `5` from `5.0`.
fn by_value(value: Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(items) => items.into_iter().map(by_value).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, value)| (key, by_value(value)))
            .collect(),
        other => other,
    }
}

#[test]
fn the_catalogue_comes_out_as_it_went_in() {
    let Some(catalogue) = catalogue() else { return };
    let folder = Folder::new();
    let import = || {
        folder
            .bench(&["import", catalogue.to_str().unwrap()])
            .exits(0)
    };
    import().says("imported 954 records");
    let stored = files(&folder.path("records"));
    let mut compared = 0;
    for (path, bytes) in files(&catalogue) {
        if path
            .extension()
            .is_some_and(|extension| extension == "json")
            && !path.ends_with("index.json")
        {
            let ours = &stored[path.strip_prefix("data").unwrap_or(&path)];
            let [ours, theirs] =
                [ours, &bytes].map(|bytes| by_value(serde_json::from_slice(bytes).unwrap()));
            assert!(ours == theirs, "{}", path.display());
            compared += 1;
        }
    }
    assert_eq!(compared, 954);
    import().says("954 already there");
    assert!(files(&folder.path("records")) == stored);
}

#[test]
fn a_file_keeps_its_fields_and_its_place_and_importing_twice_changes_nothing() {
    let folder = Folder::new();
    let misdated = "device_runs/0.9.0/2026-03-05/net__phone.json";
    folder.write(&format!("old/{misdated}"), invented("run_file").to_string());
    folder.write("download.json", invented("run_file").to_string());
    folder.write("net.card.json", invented("card").to_string());
    let import = || {
        folder
            .bench(&[
                "import",
                &format!("old/{misdated}"),
                "download.json",
                "net.card.json",
            ])
            .exits(0)
    };
    import().says("imported 3 records");
    for (path, kind) in [
        (misdated, "run_file"),
        (RUN_FILE, "run_file"),
        ("cards/net/card.json", "card"),
    ] {
        assert_eq!(read(folder.path("records").join(path)), invented(kind));
    }
    let before = files(&folder.path("records"));
    import().says("imported 0 records");
    assert!(files(&folder.path("records")) == before);
}

#[test]
fn imported_and_measured_runs_share_a_file_and_a_card() {
    let folder = Folder::new();
    folder.write("theirs/run.json", invented("run_file").to_string());
    folder.write("theirs/card.json", invented("card").to_string());
    for (id, runtime) in [("alike", "litert-lm"), ("other", "litert")] {
        measure(&folder, "records", id, 5.0, |it| {
            it["engine"] =
                json!({"name": "builtin", "runtime": runtime, "runtime_version": "0.9.0"});
            it["conditions"] = json!({"accelerator": "cpu", "signature": id});
            it["origin"] = json!("imported_log");
        });
    }
    bench(&folder, "import --refresh").exits(0);
    bench(&folder, "import theirs").exits(0);
    bench(&folder, "validate records").exits(0);

    let file = read(folder.path("records").join(RUN_FILE));
    assert_eq!(file["results"][0]["signature"], "alike");
    assert_eq!(
        file["results"].as_array().unwrap()[1..],
        invented("run_file")["results"].as_array().unwrap()[..]
    );
    assert_eq!(file["artifact"], "net.litertlm, net.tflite");
    let aside = read(
        folder
            .path("records")
            .join(RUN_FILE.replace("0.9.0", "0.9.0+litert")),
    );
    assert_eq!(aside["results"][0]["signature"], "other");
    let card = read(folder.path("records/cards/net/card.json"));
    assert_eq!(card["device"]["records"].as_array().unwrap().len(), 4);
    for block in [
        "model",
        "browser",
        "delegation",
        "benchmarks",
        "cross_runtime",
        "pitfalls",
    ] {
        assert_eq!(card[block], invented("card")[block]);
    }
}

#[test]
fn stores_merge_by_copying_or_by_importing_with_the_same_result() {
    let folder = Folder::new();
    folder.write("table.csv", TABLE);
    measure(&folder, "a", "on-gpu", 1.0, |_| {});
    measure(&folder, "b", "on-cpu", 2.0, |it| {
        it["conditions"]["accelerator"] = json!("cpu")
    });
    folder.write("b/measurements/on-cpu/launch-1.log", "a log");
    bench(&folder, "import table.csv --model-id net --records a").exits(0);
    bench(&folder, "import --refresh --records b").exits(0);

    bench(&folder, "import a b --records imported")
        .exits(0)
        .says("imported 3 records");
    for (path, bytes) in files(&folder.path("a"))
        .into_iter()
        .chain(files(&folder.path("b")))
    {
        folder.write(&format!("copied/{}", path.display()), bytes);
    }
    bench(&folder, "import --refresh --records copied").exits(0);
    for part in ["measurements", "device_runs", "cards"] {
        assert!(
            files(&folder.path("imported").join(part)) == files(&folder.path("copied").join(part)),
            "{part}"
        );
    }
    let card = read(folder.path("copied/cards/net/card.json"));
    assert_eq!(card["device"]["records"].as_array().unwrap().len(), 2);
    assert_eq!(card["cross_runtime"][0]["latency_p50_ms"], 12.5);
    assert_whole(&folder, "copied");
}

#[test]
fn a_table_waits_for_its_card_outlives_it_and_can_be_corrected() {
    let folder = Folder::new();
    folder.write("table.csv", TABLE);
    bench(&folder, "import table.csv")
        .exits(2)
        .says("line 2 has no model_id")
        .says("--model-id");
    assert!(!folder.path("records").exists());
    let import = || {
        bench(
            &folder,
            "import table.csv --model-id conv_f32 --provenance example",
        )
        .exits(0)
    };
    import().says("kept for its card");
    let model = crate::support::model("conv_f32.tflite");
    let run = || {
        folder
            .bench(&["run", &model, "--accelerator", "cpu", "--repeats", "1"])
            .exits(0)
    };
    run();
    let rows = || read(folder.path("records/cards/conv_f32/card.json"))["cross_runtime"].clone();
    let mut expected = json!([{
        "runtime": "ORT", "device": "Invented Phone", "backend": "cpu", "latency_p50_ms": 12.5,
        "date": "2026-03-25", "harness": "unknown", "provenance": "example",
    }]);
    assert_eq!(rows(), expected);

    std::fs::remove_dir_all(folder.path("records/cards")).unwrap();
    run();
    assert_eq!(rows(), expected);
    folder.write("table.csv", TABLE.replace("12,5", "1,25"));
    import().says("1 row of other runtimes on its card");
    expected[0]["latency_p50_ms"] = json!(1.25);
    assert_eq!(rows(), expected);
    assert_whole(&folder, "records");
}

#[test]
fn a_bad_record_costs_only_itself() {
    let folder = Folder::new();
    let mut escaping = invented("run_file");
    for run in escaping["results"].as_array_mut().unwrap() {
        run["env"]["runtime_version"] = json!("../../outside");
    }
    folder.write("tree/escaping.json", escaping.to_string());
    folder.write("tree/cut__phone.json", "{");
    folder.write("tree/sound.json", invented("run_file").to_string());
    bench(&folder, "import tree")
        .exits(1)
        .says("escaping.json: \"../../outside\" cannot name")
        .says("cut__phone.json: not valid JSON")
        .says("imported 1 record ");
    folder.write("map.json", r#"{"version": 3, "mappings": "AAAA"}"#);
    bench(&folder, "import map.json")
        .exits(2)
        .says("no table of figures");
}

#[test]
fn a_card_cites_the_latest_folder_whatever_date_a_run_states() {
    let folder = Folder::new();
    measure(&folder, "records", "one", 1.0, |_| {});
    for (filed, stated) in [
        ("2026-03-05", "2026-03-05"),
        ("2026-03-09", "2026-03-02"),
        ("2026-03-10", "2026-03-02"),
    ] {
        let mut file = invented("run_file");
        file["results"][0]["date"] = json!(stated);
        folder.write(
            &format!("theirs/{}", RUN_FILE.replace("2026-03-01", filed)),
            file.to_string(),
        );
    }
    bench(&folder, "import theirs").exits(0);
    let card = std::fs::read_to_string(folder.path("records/cards/net/card.json")).unwrap();
    assert_eq!(card.matches("device_runs/0.9.0/2026-03-10/").count(), 2);
    assert_whole(&folder, "records");
}

#[test]
fn a_folder_may_be_named_like_a_log() {
    let folder = Folder::new();
    folder.write("run.log/inner.log/notes.md", "");
    bench(&folder, "import run.log")
        .exits(2)
        .says("run.log holds no records");
    let table = "model,runtime,device,backend,latency_p50_ms,date\nnet,ORT,Pixel,cpu,5,2026-03-04\nAverage,,,,5,\n";
    folder.write("run.log/inner.log/figures.csv", table);
    bench(&folder, "import run.log")
        .exits(0)
        .says("net: 1 row")
        .says("line 3 looks like a total");
}

#[test]
fn the_hidden_files_of_macos_are_ignored() {
    let folder = Folder::new();
    folder.write(
        &format!("theirs/{RUN_FILE}"),
        invented("run_file").to_string(),
    );
    measure(&folder, "theirs", "one", 1.0, |_| {});
    folder.write(
        "tables/figures.csv",
        "model,runtime,device,backend,p50_ms,date\nnet,ORT,Pixel,cpu,5,2026-03-04\n",
    );
    for path in files(&folder.path("")).keys() {
        for part in path.ancestors().filter(|part| part.file_name().is_some()) {
            let twin = part.with_file_name(format!("._{}", part.file_name().unwrap().display()));
            folder.write(
                &twin.display().to_string(),
                b"\0\x05\x16\x07\0\x02\0\0Mac OS X",
            );
        }
    }
    bench(&folder, "validate theirs").exits(0);
    bench(&folder, "compare theirs theirs").exits(0);
    bench(&folder, "import theirs tables").exits(0);
    // A shell's `*.json` leaves them out, but `find` does not.
    let twin = format!("theirs/{}", RUN_FILE.replace("net__", "._net__"));
    folder
        .bench(&["validate", &twin])
        .exits(2)
        .says("not valid JSON");
}

#[test]
fn each_model_of_a_log_is_stored_under_its_own_id() {
    // An invented log of the classic benchmark program.
    let run = |ops: u32| {
        format!(
            "STARTING!\nReplacing {ops} out of {ops} node(s) with delegate (TfLiteGpuDelegateV2) node, yielding 1 partitions for the whole graph.\n\
             Inference timings in us: Init: 900, First inference: 800, Warmup (avg): 700, Inference (avg): {ops}000\n"
        )
    };
    let named = |name: &str, ops| run(ops).replace("!\n", &format!("!\nGraph: [{name}.tflite]\n"));
    for (log, more, ids) in [
        (named("a", 5) + &named("b", 7), &[][..], ["a", "b"]),
        (
            run(5) + &run(7),
            &["--model-id", "app"],
            ["app-5-ops", "app-7-ops"],
        ),
    ] {
        let folder = Folder::new();
        folder.write("run.log", log);
        let flags = [
            "--device",
            "phone",
            "--runtime-version",
            "2.1.0",
            "--date",
            "2026-03-01",
        ];
        folder
            .bench(&[&["import", "run.log"], &flags[..], more].concat())
            .exits(0);
        for (id, latency) in ids.into_iter().zip([5.0, 7.0]) {
            let file = read(folder.path(&format!(
                "records/device_runs/2.1.0/2026-03-01/{id}__phone.json"
            )));
            assert_eq!(file["results"][0]["metrics"]["latency_avg_ms"], latency);
        }
    }
}
