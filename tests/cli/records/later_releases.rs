//! A lab in which some hosts have a later release of bench.

use super::*;

const STORED: &str = "measurements/later/measurement.json";

/// A measurement with a figure, a condition and other fields that this release does not know.
fn from_later_release(runtime: &'static str) -> impl FnOnce(&mut Value) {
    move |it| {
        it["engine"]["runtime"] = json!(runtime);
        for sample in it["samples"].as_array_mut().unwrap() {
            sample["figures"]["joules"] = json!(2.5);
        }
        it["conditions"]["batch"] = json!(4);
        it["model"]["card"] = json!({"license": "mit", "paper": "none"});
        it["audit"]["second_opinion"] = json!({"agrees": true});
    }
}

#[test]
fn what_this_release_does_not_know_is_shown_kept_and_published() {
    for (runtime, published) in [
        ("litert", "/device/records/0/run/metrics/joules"),
        ("executorch", "/cross_runtime/0/metrics/joules"),
    ] {
        let folder = Folder::new();
        measure(
            &folder,
            "theirs",
            "later",
            10.0,
            from_later_release(runtime),
        );
        bench(&folder, "import theirs").exits(0);
        bench(&folder, "validate records").exits(0);
        let [theirs, ours] = ["theirs", "records"].map(|it| read(folder.path(it).join(STORED)));
        assert_eq!(theirs, ours);
        let card = read(folder.path("records/cards/net/card.json"));
        assert_eq!(card.pointer(published), Some(&json!(2.5)), "{card:#}");
        assert_eq!(card["model"]["license"], "mit");

        bench(&folder, "export --format markdown")
            .exits(0)
            .says("batch 4")
            .says(runtime);
        bench(&folder, "report").exits(0);
        let page = std::fs::read_to_string(folder.path("reports/measurements/later.html"));
        assert!(page.unwrap().contains("joules"));
    }
}

#[test]
fn a_condition_that_this_release_does_not_know_keeps_cells_apart() {
    let folder = Folder::new();
    measure(&folder, "base", "plain", 10.0, |_| {});
    measure(&folder, "new", "later", 40.0, from_later_release("litert"));
    bench(&folder, "compare base new")
        .exits(2)
        .says("other_conditions differs: not set against batch 4");
}

#[test]
fn a_log_that_a_later_release_has_read_is_not_read_again() {
    let folder = Folder::new();
    let log = project("tests/fixtures/logs/host/tfl_fp16_overflow_gpu.log");
    std::fs::copy(log, folder.path("run.log")).unwrap();
    let labels = "--model-id net --device phone --runtime-version 2.1.0 --date 2026-03-01";
    bench(&folder, &format!("import run.log {labels}")).exits(0);
    bench(&folder, "import --reparse").says("read 1 kept log again");

    let stored = files(&folder.path("records/measurements"));
    let name = stored.keys().find(|it| it.ends_with("measurement.json"));
    let path = folder.path("records/measurements").join(name.unwrap());
    let mut later = read(&path);
    later["audit"]["second_opinion"] = json!("an invented field");
    later["audit"]["advice"] = json!("Better advice than this release gives.");
    std::fs::write(&path, later.to_string()).unwrap();
    bench(&folder, "import --reparse")
        .exits(0)
        .says("a later release of bench read this log");
    assert_eq!(read(&path), later);
}
