//! What misled readers of the site, each tried in a browser. No figure here was measured.

use serde_json::{Value, json};

use super::chromium::Chromium;
use super::invented::{self, failed, measurement, store};
use super::showcase;
use crate::support::Folder;

const NAMES: &str = ".matrix tbody th a";
const ADVICE: &str = "On the GPU the output differs from the CPU's (output Identity: cosine 0.47629, \
    SQNR -1.4 dB, max difference 227). The likely cause is that the delegate misreads sparse \
    weights. Try again with other weights for this model. Otherwise, run the model on the CPU.";

/// One browser and one site serve all the checks, since each takes seconds to start.
#[test]
fn the_site_misleads_no_reader() {
    let Some(mut browser) = Chromium::start() else {
        return;
    };
    let folder = showcase::lab();
    for measurement in [downgrade(), fix(), prompts(), computers(), others()].concat() {
        store(&folder, &measurement);
    }
    folder.bench(&["report"]).exits(0);
    let checks: [fn(&mut Chromium, &Folder); 12] = [
        an_older_runtime_hides_no_failure_and_a_failure_is_no_base,
        a_fix_says_what_it_did_and_what_each_figure_is_against,
        the_plain_sentence_comes_first_and_is_whole,
        filters_keep_failures_and_find_language_models,
        nearly_equal_prompts_are_ranked_together,
        a_new_order_starts_at_the_top_and_back_returns_to_the_view,
        a_slowdown_is_where_the_chart_drops,
        the_list_of_runs_says_what_each_was,
        computers_with_one_processor_have_their_own_names,
        a_twin_is_no_trade_off_and_a_cosine_ends_at_one,
        every_page_shows_doubt,
        an_emulator_is_named_and_has_no_speed,
    ];
    for check in checks {
        check(&mut browser, &folder);
    }
    assert_eq!(browser.complaints, [] as [Value; 0]);
}

#[track_caller]
fn assert_has(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in {text}");
    }
}

/// `picky` was timed on 0.18.1 and then failed its prompt. An hour later it passed on 0.16.0.
/// `mended` did the same on one version.
fn downgrade() -> Vec<Value> {
    let mut all = Vec::new();
    for (model, version) in [("picky", "0.16.0"), ("mended", "0.18.1")] {
        let mut broken = failed(measurement(model, "pixel-9", "cpu", 10, 20.0), "run_error");
        broken["audit"]["runs"] = json!(true);
        broken["audit"]["advice"] = json!("The chat template fails on this runtime.");
        let mut passed = measurement(model, "pixel-9", "cpu", 10, 10.0);
        passed["id"] = json!(format!("{model}-again"));
        passed["sitting"] = json!("again");
        passed["finished_at"] = json!("2026-01-10T11:00:00.000Z");
        passed["engine"]["runtime_version"] = json!(version);
        all.extend([broken, passed]);
    }
    all
}

fn an_older_runtime_hides_no_failure_and_a_failure_is_no_base(
    browser: &mut Chromium,
    site: &Folder,
) {
    browser.visit(site, "index.html?q=picky");
    assert_eq!(browser.texts(".result .verdict"), ["failed", "full"]);
    browser.visit(site, "models/picky.html");
    assert_has(&browser.text(".results"), &["0.18.1", "0.16.0"]);
    assert!(!browser.text("main").contains("runs now"));
    browser.visit(site, "models/mended.html");
    let text = browser.text("main");
    assert!(text.contains("runs now") && !text.contains("faster") && !text.contains('%'));
}

/// `sparse` is wrong on the GPU, and `sparse.fixed` is right, in the words of release 0.2.
fn fix() -> Vec<Value> {
    let mut original = measurement("sparse", "pixel-9", "gpu", 11, 20.0);
    original["pairing"] = json!({"side": "base", "pair": "fix"});
    original["audit"]["advice"] = json!(ADVICE);
    original["audit"]["parity"] = json!({
        "output_match": false,
        "first_divergence": {"node": 7, "op": "CONV_2D", "detail": "it is 130% off"},
    });
    let mut fixed = measurement("sparse.fixed", "pixel-9", "gpu", 11, 10.0);
    fixed["pairing"] = json!({"side": "new", "pair": "fix"});
    fixed["model"]["size_bytes"] = json!(6_000_000);
    fixed["model"]["fixed_from"] =
        json!({"original_sha256": invented::hash("sparse"), "rules": ["sparse_weights"]});
    let outputs = |cosine| json!([{"name": "out", "cosine": cosine, "max_abs_diff": 0.1}]);
    let audit = &mut fixed["audit"];
    audit["parity"] = json!({"output_match": true});
    audit["caveats"] = json!(["the outputs DIFFER from those of sparse.tflite (cosine 0.47)"]);
    audit["quality"] = json!({
        "reference": "sparse.tflite", "outputs": outputs(0.999_97),
        "base": {"name": "sparse.tflite", "outputs": outputs(0.47)},
    });
    vec![original, fixed]
}

fn a_fix_says_what_it_did_and_what_each_figure_is_against(browser: &mut Chromium, site: &Folder) {
    let against = "The outputs are no longer those of sparse.tflite on the GPU, which were wrong.";
    browser.visit(site, "measurements/11-sparse.fixed-pixel-9-gpu.html");
    let text = browser.text("main");
    assert_has(
        &text,
        &[against, "Each output against that of sparse.tflite"],
    );
    assert!(!text.contains("DIFFER"), "{text}");

    browser.visit(site, "runs/day-11.html");
    let text = browser.text("main");
    let growth = "The file grew from 3.81 MiB to 5.72 MiB (+50.0%).";
    assert_has(
        &text,
        &[against, growth, "0.99997 against sparse.tflite on the CPU"],
    );
    assert!(!text.contains("DIFFER"), "{text}");
    let gains = [
        "The output was wrong before, and is right now.",
        "It is faster: latency p50 -50.0%",
        "The original went wrong at node 7 (CONV_2D)",
    ];
    assert_has(&browser.text(".fix"), &gains);
    let rule = browser.text(".fix li");
    assert!(
        rule.starts_with("sparse_weights: ") && rule.len() > 40,
        "{rule}"
    );
    // The count is the gate's, so no list beneath it goes by that name.
    assert_has(&browser.text(".banner"), &["0 findings"]);
    assert!(!browser.texts("h2").concat().contains("Findings"));
}

fn the_plain_sentence_comes_first_and_is_whole(browser: &mut Chromium, site: &Folder) {
    for page in ["models/sparse.html", "devices/pixel-9.html"] {
        browser.visit(site, page);
        assert_has(&browser.text("main"), &[ADVICE]);
    }
    browser.visit(site, "models/picky.html");
    let notes = browser.text(".results tr:has(.failed) .text");
    let expected = "The chat template fails on this runtime. Error: an invented error";
    assert!(notes.starts_with(expected), "{notes}");
}

fn others() -> Vec<Value> {
    let as_graph = measurement("tiny_q8_ekv1280", "pixel-9", "cpu", 12, 400.0);
    let mut dipping = measurement("dipping", "pixel-9", "cpu", 13, 10.0);
    let rate = |second| match second {
        9..=13 | 20.. => 50,
        _ => 100,
    };
    let rates = (1..=40).map(|second| json!([second, rate(second)]));
    dipping["sustained"] = json!({"rates": Value::from_iter(rates), "seconds_until_slowed": 9.0});
    let twin = |model, latency, cosine: f64| {
        let mut twin = measurement(model, "pixel-9", "cpu", 14, latency);
        twin["audit"]["quality"] = json!({"reference": "twin-slow.tflite", "outputs": [{"name": "out", "cosine": cosine}]});
        twin
    };
    let mut all = vec![as_graph, dipping];
    all.extend([
        twin("twin-fast", 30.0, 0.999_999_9),
        twin("twin-slow", 40.0, 1.0),
    ]);
    all
}

fn filters_keep_failures_and_find_language_models(browser: &mut Chromium, site: &Folder) {
    for (query, models) in [
        ("size=10&q=broken-1", &["broken-1"][..]),
        ("size=1&q=broken-1", &[]),
        ("latency=1000&q=broken-1", &[]),
        ("kind=language&q=tiny", &["tiny_q8_ekv1280"]),
        ("kind=language&latency=500", &["tiny_q8_ekv1280"]),
        ("q=qwen3+0.6b", &["qwen3-06b"]),
    ] {
        browser.visit(site, &format!("index.html?{query}"));
        assert_eq!(browser.texts(NAMES), models, "{query}");
    }
}

/// One prompt, which three tokenizers count differently, and a prompt that is really longer.
fn prompts() -> Vec<Value> {
    let models = [
        ("qwen3-4b", 202, 10.0),
        ("qwen3-8b", 202, 6.0),
        ("qwen3-06b", 207, 44.0),
        ("qwen3-long", 1024, 50.0),
    ];
    let talker = |(model, tokens, rate): (&str, u32, f64)| {
        let mut talker = measurement(model, "laptop", "gpu", 15, 1.0);
        talker["conditions"]["prefill_tokens"] = json!(tokens);
        talker["samples"] = json!([{"figures": {"decode_tokens_per_s": rate}}]);
        talker
    };
    models.map(talker).into()
}

fn nearly_equal_prompts_are_ranked_together(browser: &mut Chromium, site: &Folder) {
    browser.visit(site, "index.html?q=qwen&sort=laptop/gpu");
    let order = ["qwen3-06b", "qwen3-4b", "qwen3-8b", "qwen3-long"];
    assert_eq!(browser.texts(NAMES), order);
    let headings = browser.texts(".like");
    assert_eq!(headings.len(), 2, "{headings:?}");
    assert_has(&headings[0], &["202 to 207 prompt tokens"]);
}

fn a_new_order_starts_at_the_top_and_back_returns_to_the_view(
    browser: &mut Chromium,
    site: &Folder,
) {
    let scroll = "document.querySelector('.matrix').scrollTop";
    browser.visit(site, "index.html");
    assert_eq!(browser.eval(&format!("{scroll} = 600; {scroll}")), 600);
    let by_name = browser.texts(NAMES);
    browser.choose("sort", "newest");
    assert_eq!(browser.eval(scroll), 0);
    let by_date = browser.texts(NAMES);
    assert_ne!(by_date, by_name);

    browser.eval(&format!("{scroll} = 300"));
    browser.follow(NAMES);
    browser.back_to_page();
    assert_eq!(browser.texts(NAMES), by_date);
    assert_eq!(browser.eval(scroll), 300);
    browser.back_to_view();
    assert_eq!(browser.texts(NAMES), by_name);
    assert_eq!(browser.eval(scroll), 600);

    browser.click(".matrix input");
    browser.click("[name=view]");
    assert!(browser.texts(NAMES).is_empty());
    browser.back_to_view();
    assert_eq!(browser.texts(NAMES), by_name);
    assert_eq!(browser.texts(".pick-bar span"), ["1 picked"]);
}

fn a_slowdown_is_where_the_chart_drops(browser: &mut Chromium, site: &Folder) {
    browser.visit(site, "measurements/13-dipping-pixel-9-cpu.html");
    assert_has(
        &browser.text("#sustained + .grid"),
        &["Slowed after 20.0 s"],
    );
    assert_eq!(browser.texts("#sustained + .grid circle[r='9']").len(), 1);
}

fn the_list_of_runs_says_what_each_was(browser: &mut Chromium, site: &Folder) {
    browser.visit(site, "runs.html");
    let purposes = browser.texts("tbody th a");
    for purpose in [
        "Fix of sparse",
        "Ranking of twin-fast, twin-slow",
        "Sustained run of dipping",
        "Measurement of tiny_q8_ekv1280",
    ] {
        assert!(purposes.iter().any(|it| it == purpose), "{purposes:?}");
    }
}

/// Three computers with one processor, and two phones of one model.
fn computers() -> Vec<Value> {
    let devices = [
        ("host", "Xeon", "Xeon"),
        ("big-gpu", "Xeon", "Xeon"),
        ("small-gpu", "Xeon", "Xeon"),
        ("left", "Phone", "Chip"),
        ("right", "Phone", "Chip"),
    ];
    let on = |(slug, name, soc)| {
        let mut measurement = measurement("roamer", slug, "cpu", 16, 50.0);
        measurement["device"] = json!({"slug": slug, "name": name, "soc": soc, "stand_in": false});
        measurement
    };
    devices.map(on).into()
}

fn computers_with_one_processor_have_their_own_names(browser: &mut Chromium, site: &Folder) {
    browser.visit(site, "models/roamer.html");
    let names = [
        "big-gpu",
        "Xeon",
        "Phone [left]",
        "Phone [right]",
        "small-gpu",
    ];
    assert_eq!(browser.texts(".results tbody th > a"), names);
    browser.follow(".results tbody th > a");
    assert_eq!(browser.texts("h1"), ["big-gpu"]);
    assert_has(&browser.text(".tags"), &["Xeon"]);
}

fn a_twin_is_no_trade_off_and_a_cosine_ends_at_one(browser: &mut Chromium, site: &Folder) {
    browser.visit(site, "runs/day-14.html");
    assert_eq!(browser.texts(".ranking th:has(.better) > a"), ["twin-fast"]);
    let labels = browser.texts(".ranking svg text[text-anchor=end]");
    let ticks = Vec::from_iter(labels.iter().map(|label| label.parse::<f64>().unwrap()));
    assert!(
        ticks.len() > 1 && ticks.iter().all(|&tick| tick <= 1.0),
        "{ticks:?}"
    );

    browser.visit(site, "runs/day-3.html");
    let choice = "The fastest that works is net-int4 on the CPU. It loses quality: accuracy 88.0%, \
        against 97.0% for net-f32 on the CPU.";
    assert_has(&browser.text(".ranking"), &[choice]);
}

fn every_page_shows_doubt(browser: &mut Chromium, site: &Folder) {
    browser.visit(site, "index.html?verdict=unsettled");
    assert_eq!(browser.texts(".result .verdict"), ["full, unsettled"]);
    let reason = "The output is unsettled. The vision encoder could not be checked.";
    for page in [
        "models/viewer.html",
        "runs/day-8.html",
        "measurements/8-viewer-laptop-gpu.html",
    ] {
        browser.visit(site, page);
        assert_has(&browser.text("main"), &[reason]);
    }
    let encoder = "vision_encoder (vision_64) GPU 90 of 90 nodes unsettled";
    assert_has(&browser.text("#sections"), &[encoder]);
    let kl = "KL divergence 0.0220 (0.0180 to 0.0270)";
    assert_has(&browser.text("main"), &[kl, "depth 512"]);
}

fn an_emulator_is_named_and_has_no_speed(browser: &mut Chromium, site: &Folder) {
    for page in [
        "index.html?q=sketch",
        "models/sketch.html",
        "devices/chip-npu-emulator.html",
    ] {
        browser.visit(site, page);
        let text = browser.text(":is(.matrix, .results) tbody").to_lowercase();
        assert_has(&text, &["npu emulator", "no speed on an emulator"]);
        assert!(!text.contains("not measured"), "{text}");
    }
}
