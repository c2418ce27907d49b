//! Whether the pages answer a reader's questions, and lead on to the next.

use serde_json::json;

use super::invented::{self, measurement, store};
use super::{Site, showcase};
use crate::support::{self, Folder};

#[track_caller]
fn assert_in_order(text: &str, phrases: &[&str]) {
    let mut rest = text;
    for phrase in phrases {
        let found = rest.split_once(phrase);
        rest = found
            .unwrap_or_else(|| panic!("no {phrase:?} in its place in {text}"))
            .1;
    }
}

#[test]
fn a_run_against_a_base_shows_its_verdict_before_and_after_a_rebuild() {
    let folder = Folder::new();
    let [new, base] = ["conv_int8.tflite", "conv_f32.tflite"].map(support::model);
    let args = [
        "run",
        &new,
        "--against",
        &base,
        "--accelerator",
        "cpu",
        "--repeats",
        "1",
    ];
    let ran = folder.bench(&args).exits(1);
    for site in [Site::in_(&folder), Site::built(&folder)] {
        site.assert_whole();
        let page = site
            .0
            .keys()
            .find(|name| name.starts_with("runs/"))
            .unwrap();
        assert!(ran.stdout.contains(page));
        let phrases = [
            "The gate fails on 1 cell",
            "conv_f32 → conv_int8",
            "The outputs agree with those of conv_f32.tflite",
            "lost delegation: 6 of 6 nodes before, 5 of 6",
        ];
        site.assert_says(page, &phrases);
    }
}

#[test]
fn a_change_says_which_pairs_it_comes_from_and_an_empty_comparison_claims_nothing() {
    let folder = showcase::lab();
    let phrases = [
        "Faster, and no regression",
        "-50.0% (-50.0% to -50.0%)",
        "within pairs of launches",
        "12.1 ms → 6.06 ms",
    ];
    Site::built(&folder).assert_says("runs/day-4.html", &phrases);

    let mut single = measurement("trio", "pixel-9", "gpu", 9, 11.0);
    single["samples"].as_array_mut().unwrap().truncate(1);
    store(&folder, &single);
    for (base, new, words) in [
        ("day-1", "day-1", "Both sides are the same results"),
        (
            "1-trio-pixel-9-gpu",
            "day-9",
            "No cell's speed could be judged",
        ),
    ] {
        folder.bench(&["report", "--compare", base, new]).exits(0);
        let text = Site::in_(&folder).text("comparison.html");
        assert!(
            text.contains(words) && !text.contains("No regression"),
            "{text}"
        );
    }
}

#[test]
fn budgets_expected_failures_and_replies_have_verdicts() {
    let site = Site::built(&showcase::lab());
    site.assert_whole();
    let budget = ["full, over budget", "the budget is at most 20.0 ms"];
    let expected = [
        "failed, as expected",
        "The suite expects this failure: the driver's bug",
    ];
    site.assert_says("runs/day-6.html", &[budget, expected].concat());
    assert!(!site.0["runs/day-6.html"].contains("verdict full"));
    let replies = [
        "Prompt 1 has the expected answer",
        "Prompt 2 wrong",
        "Problem the reply to",
    ];
    assert_in_order(
        &site.text("measurements/mumbler-pixel-9-128.html"),
        &replies,
    );
    site.assert_says("models/greedy.html", &budget);
    site.assert_says("index.html", &[budget[0], expected[0]]);
}

#[test]
fn a_device_lists_every_obstacle_by_its_count_and_with_all_its_models() {
    let folder = showcase::lab();
    for number in 0..9 {
        let mut rare = invented::partial(measurement(
            &format!("rare-{number}"),
            "galaxy-s26",
            "gpu",
            9,
            5.0,
        ));
        rare["audit"]["causes"][0]["reason"] = json!(format!("reason {number}"));
        rare["device"]["os_build"] = json!((number == 0).then_some("iOS 27"));
        store(&folder, &rare);
    }
    let site = Site::built(&folder);
    let text = site.text("devices/galaxy-s26.html");
    let first = "Remedy or error Compile failed GPU 5 The models give 2 different messages. All 5 models \
        Error: no such kernel broken-2 , broken-3 , broken-4 , broken-5 Error: no memory for the shader broken-1";
    assert_in_order(&text, &[first, "reason 8", "Wrong output GPU 1"]);
    assert!(!text.contains("iOS"));
}

#[test]
fn a_cause_its_nodes_and_its_proof_lead_to_each_other() {
    let site = Site::built(&showcase::lab());
    let page = "measurements/7-large-galaxy-s26-gpu.html";
    let phrases = [
        "Tensors of rank 5 · 200 nodes: 20–21, 60–61,",
        "3999 CPU CAST INT64 tensors",
        "For the engine to start, all of these must change: tensors of rank 5 ; INT64 tensors .",
        "Tensors of rank 5 must change Ops RESHAPE Node numbers 20–21,",
        "900 RESHAPE: Tensor dimensions",
    ];
    assert_in_order(&site.text(page), &phrases);
    assert!(site.0[page].len() < 40_000, "{}", site.0[page].len());
    site.assert_says(
        "models/large.html",
        &["Refused: tensors of rank 5; INT64 tensors"],
    );

    let page = "measurements/7-overflow-galaxy-s26-gpu.html";
    site.assert_says(
        page,
        &["First wrong node · node 3", "Error along the graph", "1e-4"],
    );
    assert_eq!(site.0[page].matches(" r=\"9\"").count(), 1);
    assert!(site.0[page].contains(r#"<path class="mark" d="M3 0h1v1h-1z"/>"#));
}

#[test]
fn variants_stand_by_speed_and_quality_and_a_fixed_model_beside_its_original() {
    let site = Site::built(&showcase::lab());
    for page in ["runs/day-3.html", "models/net-pruned.html"] {
        let text = site.text(page);
        let rows = text
            .split_once("Quality Notes and conditions 1. net-int4")
            .unwrap()
            .1;
        let rows = Vec::from_iter(
            rows.split(" net-")
                .take(4)
                .map(|row| row.contains("best trade-off")),
        );
        assert_eq!(rows, [true, true, false, true], "{text}");
        assert_eq!(site.0[page].matches(" r=\"9\"").count(), 3);
    }
    let outputs = [
        "Accuracy 96.2% (94.7% to 97.4%)",
        "scores 0.99870 31.5 dB 0.0200 – boxes 0.99991",
    ];
    site.assert_says("measurements/3-net-int8-pixel-9-cpu.html", &outputs);
    for page in [
        "models/mesh.html",
        "models/mesh-fixed.html",
        "runs/day-4.html",
    ] {
        let phrases = [
            "wrote mesh-fixed.tflite from mesh.tflite",
            "merge_axes",
            "partial",
            "12.1 ms",
            "full",
            "6.06 ms",
        ];
        assert_in_order(&site.text(page), &phrases);
    }
}

#[test]
fn the_runtimes_of_a_model_share_one_chart() {
    let site = Site::built(&showcase::lab());
    for page in ["models/pitch.html", "runs/day-5.html"] {
        let chart = site.0[page]
            .split("<figure")
            .find(|figure| figure.contains("by runtime"))
            .unwrap();
        let chart = chart.split("</figure>").next().unwrap();
        for phrase in [
            "20.2 ms",
            "30.3 ms",
            "50.5 ms",
            "ONNX Runtime",
            "LiteRT.js",
            "imported figures",
            "77.7 ms",
            "88.8 ms",
        ] {
            assert!(chart.contains(phrase), "no {phrase:?} in {page}: {chart}");
        }
    }
    assert!(!site.text("models/pitch.html").contains("TODO"));
}

#[test]
fn every_page_leads_onward() {
    let site = Site::built(&showcase::lab());
    site.assert_links("models/trio.html", "devices/pixel-9.html");
    site.assert_links("devices/pixel-9.html", "models/trio.html");
    site.assert_links("models/mesh-copy.html", "models/mesh.html");
    site.assert_links("models/trio.html", "runs.html");
    site.assert_says(
        "models/mesh.html",
        &["The same file also has results as mesh-copy"],
    );
    site.assert_says("models/broken-1.html", &["no memory for the shader"]);
    site.assert_says(
        "devices/pixel-9.html",
        &["reply of 700 tokens", "not measured"],
    );
    let runs = [
        "2026-01-08 10:00:00 UTC day-8",
        "Fix of mesh On the GPU of PIXEL-9",
        "day-4 Faster",
        "day-1",
    ];
    assert_in_order(&site.text("runs.html"), &runs);
}

#[test]
fn launches_keep_their_order_and_their_temperatures() {
    let site = Site::built(&showcase::lab());
    assert_in_order(
        &site.text("logs/1-trio-pixel-9-npu.html"),
        &["launch-1.log", "launch-2.log", "launch-10.log"],
    );
    let phrases = [
        "in 11 samples",
        "4.20 mJ",
        "Temperature by launch",
        "retaken, and not counted",
        "skin 35.0 → 35.5 °C",
    ];
    assert_in_order(&site.text("measurements/1-trio-pixel-9-npu.html"), &phrases);
}
