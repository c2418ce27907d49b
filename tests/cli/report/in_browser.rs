//! The site as a reader meets it, from `file://`.

use serde_json::{Value, json};

use super::chromium::Chromium;
use super::invented::{self, REFUSAL};
use super::{HOSTILE, Site, hostile_lab, showcase};
use crate::support::Folder;

const NAMES: &str = ".matrix tbody th a";

#[test]
fn a_reader_searches_filters_sorts_and_follows_links_to_a_line_of_the_log() {
    let Some(mut browser) = Chromium::start() else {
        return;
    };
    let folder = invented::lab();
    folder.bench(&["report"]).exits(0);
    browser.visit(&folder, "index.html");
    assert_eq!(browser.texts(NAMES), ["alpha", "beta", "gamma", "omega"]);

    browser.type_into("q", "SEGMENT alp");
    assert_eq!(browser.texts(NAMES), ["alpha"]);
    browser.type_into("q", "x");
    assert!(browser.texts(".matrix tbody th")[0].starts_with("No model matches"));
    browser.choose("q", "");

    browser.choose("device", "board");
    assert_eq!(browser.texts(NAMES), ["omega"]);
    assert_eq!(browser.texts(".matrix th[scope=colgroup]"), ["BOARD"]);
    browser.choose("device", "");
    browser.choose("verdict", "fell-back");
    assert_eq!(browser.texts(NAMES), ["beta"]);
    browser.choose("verdict", "");

    browser.choose("sort", "newest");
    assert_eq!(browser.texts(NAMES)[0], "omega");
    // Gamma is the fastest, but with other threads, so it has a heading of its own.
    browser.choose("sort", "phone/cpu");
    assert_eq!(browser.texts(NAMES), ["beta", "alpha", "gamma", "omega"]);
    let headings = browser.texts(".like");
    assert!(
        headings[0].contains("4 threads") && headings[1].contains("1 thread"),
        "{headings:?}"
    );

    browser.choose("verdict", "partial");
    let address = browser.eval("location.href");
    assert!(
        address
            .as_str()
            .unwrap()
            .ends_with("?verdict=partial&sort=phone%2Fcpu")
    );
    browser.open(address.as_str().unwrap());
    assert_eq!(browser.texts(NAMES), ["alpha"]);

    browser.follow(NAMES);
    assert_eq!(browser.texts("h1"), ["alpha"]);
    browser.follow(".results tr:has(.partial) .outcome a");
    assert_eq!(browser.texts(".op-names span").len(), 3);
    browser.follow(".cause .lines a");
    assert_eq!(browser.texts(":target span"), [REFUSAL]);
    let top =
        browser.eval("document.querySelector(':target').getBoundingClientRect().top / innerHeight");
    assert!((0.0..1.0).contains(&top.as_f64().unwrap()), "{top}");

    browser.call(
        "Emulation.setScriptExecutionDisabled",
        json!({"value": true}),
    );
    browser.visit(&folder, "index.html?q=beta");
    assert_eq!(browser.texts(NAMES).len(), 4);
    assert!(browser.texts(".controls").is_empty());
    assert_eq!(browser.complaints, [] as [Value; 0]);
}

#[test]
fn every_page_fits_a_phone_and_runs_nothing_from_the_records() {
    let Some(mut browser) = Chromium::start() else {
        return;
    };
    let folder = hostile_lab();
    folder
        .bench(&[
            "report",
            "--title",
            HOSTILE,
            "--compare",
            "records",
            "records",
        ])
        .exits(0);
    let phone = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": true});
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    for (page, _) in Site::in_(&folder).pages() {
        browser.visit(&folder, page);
        assert_eq!(browser.texts(".brand"), [HOSTILE], "{page}");
        assert_eq!(
            browser.eval("document.querySelectorAll('img, [onerror]').length"),
            0,
            "{page}"
        );
        assert_eq!(
            browser.eval("document.documentElement.scrollWidth"),
            360,
            "{page}"
        );
    }
    browser.visit(&folder, "index.html?sort=phone/gpu&device=%3Cimg%3E");
    assert!(browser.texts(".like")[0].contains(HOSTILE));
    assert_eq!(browser.complaints, [] as [Value; 0]);
}

/// The showcase's site, open on `page`.
fn showcase_on(page: &str) -> Option<(Chromium, Folder)> {
    let mut browser = Chromium::start()?;
    let folder = showcase::lab();
    folder.bench(&["report"]).exits(0);
    browser.visit(&folder, page);
    Some((browser, folder))
}

#[test]
fn language_models_are_ranked_by_prompt_length_whatever_their_replies() {
    let page = "index.html?q=talker&device=pixel-9&accelerator=gpu&sort=pixel-9/gpu";
    let Some((mut browser, _folder)) = showcase_on(page) else {
        return;
    };
    let headings = browser.texts(".like");
    assert!(
        headings.len() == 2 && headings[0].contains("128 prompt tokens"),
        "{headings:?}"
    );
    // The small model's cell holds two results, and each is ranked.
    assert_eq!(
        browser.texts(NAMES),
        [
            "talker-small",
            "talker-medium",
            "talker-large",
            "talker-small"
        ]
    );
    let lengths = [
        "128 + 40 tokens",
        "128 + 700 tokens",
        "128 + 200 tokens",
        "1024 + 40 tokens",
    ];
    assert_eq!(browser.texts(".result .distinction"), lengths);

    browser.choose("device", "galaxy-s26");
    assert_eq!(browser.texts(NAMES), ["talker-large", "talker-small"]);
    assert_eq!(browser.texts(".like").len(), 1);
    assert_eq!(
        browser.eval("new URLSearchParams(location.search).get('sort')"),
        "galaxy-s26/gpu"
    );
    assert_eq!(browser.complaints, [] as [Value; 0]);
}

#[test]
fn a_reader_narrows_the_models_by_kind_verdict_limits_and_device_name() {
    let page = "index.html?kind=language&device=pixel-9";
    let Some((mut browser, folder)) = showcase_on(page) else {
        return;
    };
    let working = ["talker-large", "talker-medium", "talker-small"];
    assert_eq!(browser.texts(NAMES), [&["mumbler"][..], &working].concat());
    browser.choose("verdict", "works");
    assert_eq!(browser.texts(NAMES), working);

    // A figure that is absent neither passes its limit nor vanishes.
    browser.choose("memory", "900");
    let rows = browser.texts(".like, .matrix tbody th a");
    assert!(rows[1].starts_with("Not measured"), "{rows:?}");
    assert_eq!([&rows[0], &rows[2]], ["talker-small", "talker-medium"]);
    assert_eq!(
        browser.texts(".extra"),
        ["peak memory 800 MiB", "peak memory not measured"]
    );

    for (query, models) in [
        ("rate=55", &["talker-large", "talker-small"][..]),
        // The last is on an emulator, so it is listed as not measured.
        ("latency=7", &["mesh-fixed", "net-int4", "trio", "sketch"]),
        ("size=100&q=talker", &[]),
        ("size=1000&q=talker+large", &["talker-large"]),
        ("q=netint8", &["net-int8"]),
        ("q=Galaxy+S26+talker_", &["talker-large", "talker-small"]),
        ("q=pixel9+npu", &["trio"]),
        ("verdict=over-budget", &["greedy"]),
    ] {
        browser.visit(&folder, &format!("index.html?{query}"));
        assert_eq!(browser.texts(NAMES), models, "{query}");
    }
    assert_eq!(browser.complaints, [] as [Value; 0]);
}

#[test]
fn picked_models_stand_side_by_side_at_an_address_of_their_own() {
    let Some((mut browser, _folder)) = showcase_on("index.html?q=medium") else {
        return;
    };
    browser.click(".matrix input");
    browser.choose("q", "talker-large");
    browser.click(".matrix input");
    browser.click("[name=view]");
    let address = browser.eval("location.href");
    browser.open(address.as_str().unwrap());
    assert_eq!(
        browser.texts("main table thead a"),
        ["talker-medium", "talker-large"]
    );
    let cells = browser.texts(".side-by-side td").join("|");
    for phrase in [
        "30.3 tok/s",
        "peak memory not measured",
        "peak memory 3000 MiB",
        "|not measured|",
    ] {
        assert!(
            format!("|{cells}").contains(phrase),
            "no {phrase:?} in {cells}"
        );
    }
    browser.click("[name=clear]");
    assert_eq!(browser.texts(NAMES), ["talker-large"]);
    assert_eq!(browser.eval("location.search"), "?q=talker-large");
    assert_eq!(browser.complaints, [] as [Value; 0]);
}

#[test]
fn a_graph_of_4000_nodes_stays_short_and_shows_a_single_refused_node() {
    let Some((mut browser, _folder)) = showcase_on("measurements/7-large-galaxy-s26-gpu.html")
    else {
        return;
    };
    browser.click("#placement + figure summary");
    assert!((3..=12).contains(&browser.texts("#placement + figure tbody tr").len()));
    assert!(
        browser
            .eval("document.body.innerText.length")
            .as_u64()
            .unwrap()
            < 4000
    );
    let lane = ".lanes p:has([href='#cause2']) + svg";
    let width = browser.eval(&format!(
        "{{ const lane = document.querySelector({lane:?}); lane.scrollIntoView({{block: 'center'}});
        const box = lane.getBoundingClientRect();
        [-1, -0.5, 0, 0.5].filter(x => document.elementFromPoint(box.right + x, box.y + 5).matches('path')).length }}"
    ));
    assert!(width.as_u64().unwrap() >= 1, "the last node is not drawn");
    browser.click(".lanes [href='#cause2']");
    assert!(browser.texts(":target")[0].contains("3999"));
}
