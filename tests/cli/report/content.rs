//! What the pages say.

use serde_json::json;

use super::Site;
use super::invented::{self, failed, measurement, store};
use crate::support::Folder;

#[test]
fn a_measurement_shows_its_whole_audit() {
    let site = Site::built(&invented::lab());
    let phrases = [
        "Partial: the delegate took 1 of 3 nodes",
        "12.1 ms 12.0–12.2 in 6 samples",
        "Tensors of rank 5 · node 1",
        "Modules Head",
        "Remedy merge two axes",
        "The output is right Compared with the CPU",
        "Sustained speed",
        "Temperature under sustained work",
        "Speed that remains 76%",
        "1 12.0 90.0 2 12.2 90.0",
        "bench run alpha.tflite --device phone --accelerator gpu",
    ];
    site.assert_says("measurements/2-alpha-phone-gpu.html", &phrases);
    site.assert_says(
        "devices/phone.html",
        &["Refused: tensors of rank 5 GPU · RESHAPE 1 Merge two axes"],
    );
}

#[test]
fn a_run_that_fell_back_has_no_speed_anywhere() {
    let site = Site::built(&invented::lab());
    let speed = regex::Regex::new(r"\b44[4-9]\b").unwrap();
    for name in site
        .0
        .keys()
        .filter(|name| name.contains("beta") && !name.starts_with("logs/"))
    {
        assert!(!speed.is_match(&site.text(name)), "{name}");
    }
    site.assert_says("models/beta.html", &["PHONE, GPU fell back"]);
    let result = &site.index()["models"][1]["results"][1];
    assert_eq!(
        (&result["verdict"], &result["estimates"]),
        (&json!("fell_back"), &json!(null))
    );
}

#[test]
fn a_device_ranks_only_like_with_like() {
    let text = Site::built(&invented::lab()).text("devices/phone.html");
    let (ranked, apart) = text
        .split_once("On the CPU")
        .unwrap()
        .1
        .split_once("Not ranked")
        .unwrap();
    assert!(ranked.find("beta").unwrap() < ranked.find("alpha").unwrap());
    assert!(!ranked.contains("gamma") && apart.contains("gamma"));
}

#[test]
fn a_software_gpu_and_a_stand_in_are_named_wherever_their_numbers_are() {
    let folder = Folder::new();
    for (model, day) in [("alpha", 1), ("alpha", 2), ("beta", 2)] {
        let mut posed = measurement(model, "phone", "gpu", day, 700.0);
        posed["device"]["stand_in"] = json!(true);
        posed["audit"]["gpu_adapter"] = json!({"name": "llvmpipe", "software": true});
        store(&folder, &posed);
    }
    store(&folder, &measurement("alpha", "phone", "cpu", 2, 3.0));
    let site = Site::built(&folder);
    let mut checked = 0;
    for (name, file) in site.0.iter().filter(|(name, _)| !name.starts_with("logs/")) {
        // A measurement's page is about one result, and says so at its head.
        let whole = name.starts_with("measurements/") || name == "index.json";
        let blocks = regex::Regex::new(if whole { "\0" } else { r"<tr|<figure|\n\|" }).unwrap();
        for block in blocks.split(file).filter(|block| block.contains("707")) {
            for words in ["software GPU", "stand-in device", "example data"] {
                assert!(block.contains(words), "no {words:?} in {name}: {block}");
            }
            checked += 1;
        }
    }
    assert!(checked > 12, "{checked}");
}

#[test]
fn imported_figures_are_kept_out_of_the_table_of_results() {
    let site = Site::built(&invented::lab());
    let text = site.text("models/alpha.html");
    let (ours, _) = text.split_once("Side by side").unwrap();
    assert!(!ours.contains("77.7") && !ours.contains("88.8"));
    let rows = [
        "cpu vendor's figure latency p50 77.7 ms",
        "example data ran · latency p50 88.8 ms",
    ];
    site.assert_says("models/alpha.html", &rows);
}

#[test]
fn history_marks_a_regression_a_failure_and_a_recovery() {
    let folder = Folder::new();
    for (day, latency) in (1..).zip([10.0, 10.2, 9.9, 10.1, 10.0, 10.2, 9.9, 10.1, 20.0]) {
        store(&folder, &measurement("alpha", "phone", "gpu", day, latency));
    }
    let site = Site::built(&folder);
    site.assert_says("index.html", &["1 got worse and 0 better", "slower"]);
    let rings = |site: &Site| site.0["models/alpha.html"].matches(" r=\"9\"").count();
    assert_eq!(rings(&site), 1);

    store(
        &folder,
        &failed(measurement("alpha", "phone", "gpu", 10, 1.0), "timeout"),
    );
    Site::built(&folder).assert_says("index.html", &["1 got worse", "new failure"]);
    store(&folder, &measurement("alpha", "phone", "gpu", 11, 10.0));
    let site = Site::built(&folder);
    site.assert_says("index.html", &["0 got worse and 1 better"]);
    assert_eq!(rings(&site), 1);
}

#[test]
fn a_sweep_is_drawn_against_prompt_length() {
    let folder = Folder::new();
    for tokens in [32, 128, 512] {
        let mut swept = measurement("talker", "phone", "gpu", 1, 1.0);
        swept["id"] = json!(format!("sweep-{tokens}"));
        swept["conditions"]["prefill_tokens"] = json!(tokens);
        swept["samples"] =
            json!([{"figures": {"prefill_tokens_per_s": tokens * 3, "decode_tokens_per_s": 20}}]);
        store(&folder, &swept);
    }
    let site = Site::built(&folder);
    let phrases = [
        "Prefill against prompt length",
        "Prefill against decode",
        "Compare only under one heading",
    ];
    site.assert_says("models/talker.html", &phrases);
    assert!(!site.text("models/talker.html").contains("History"));
}

#[test]
fn a_comparison_is_a_page_of_the_site_or_a_file_alone() {
    let folder = invented::lab();
    folder
        .bench(&["report", "--compare", "day-1", "day-2"])
        .exits(0);
    let site = Site::in_(&folder);
    site.assert_whole();
    let phrases = [
        "day-1 → day-2",
        "lost delegation",
        "3 of 3 nodes before, 1 of 3 nodes now",
        "+140.0%",
        "example data",
    ];
    site.assert_says("comparison.html", &phrases);
    assert!(site.0["index.html"].contains("href=\"comparison.html\""));

    // A plain rebuild keeps the page, but not its links to results that are gone.
    std::fs::remove_dir_all(folder.path("records/measurements/2-beta-phone-cpu")).unwrap();
    let rebuilt = Site::built(&folder);
    rebuilt.assert_whole();
    rebuilt.assert_says("comparison.html", &phrases);
    assert!(rebuilt.0["index.html"].contains("href=\"comparison.html\""));

    std::fs::create_dir(folder.path("alone")).unwrap();
    folder
        .bench(&["compare", "day-1", "day-2", "--html", "alone/it.html"])
        .exits(1);
    let alone = Site::at(&folder.path("alone"));
    alone.assert_whole();
    alone.assert_says("it.html", &phrases);
}

#[test]
fn the_markdown_card() {
    insta::assert_snapshot!(Site::built(&invented::lab()).0["cards/alpha/CARD.md"]);
}

#[test]
fn the_index() {
    let index = Site::built(&invented::lab()).index();
    let excerpt = json!([
        index["format_version"],
        index["devices"],
        index["models"][3]
    ]);
    insta::assert_snapshot!(serde_json::to_string_pretty(&excerpt).unwrap());
}

#[test]
fn a_published_run_is_shown_once_and_its_change_is_never_called_a_regression() {
    let folder = Folder::new();
    for (day, latency) in [(1, 10.0), (2, 30.0)] {
        let source = Folder::new();
        store(&source, &measurement("alpha", "phone", "gpu", day, latency));
        folder
            .bench(&["import", source.path("records").to_str().unwrap()])
            .exits(0);
    }
    folder
        .bench(&["report"])
        .exits(0)
        .says("2 results of 1 model");
    std::fs::remove_dir_all(folder.path("records/measurements")).unwrap();
    folder
        .bench(&["report"])
        .exits(0)
        .says("2 results of 1 model");
    let phrases = [
        "0 got worse",
        "inconclusive latency p50 +200.0%, between single figures",
    ];
    Site::in_(&folder).assert_says("index.html", &phrases);
}

#[test]
fn the_catalogue_makes_a_whole_site() {
    let Some(catalogue) = crate::records::catalogue() else {
        return;
    };
    let folder = Folder::new();
    folder
        .bench(&["report", "--records", catalogue.to_str().unwrap()])
        .exits(0)
        .says("1087 results of 475 models");
    let site = Site::in_(&folder);
    site.assert_whole();
    site.assert_says(
        "devices/galaxy-s26.html",
        &[
            "Refused: INT64 tensors",
            "Remedy or error Compile failed GPU 85",
            "Wrong output: silent miscompute",
        ],
    );
    site.assert_says(
        "models/basic-pitch.html",
        &["248 ms", "Imported figures", "6.15 ms"],
    );
    assert!(!site.text("devices/mac-studio-m4-max.html").contains("iOS"));
    assert!(site.pages().all(|(_, page)| !page.contains("TODO")));
}
