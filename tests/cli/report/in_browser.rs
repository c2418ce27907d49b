//! The site as a reader meets it, from `file://`.

use serde_json::{Value, json};

use super::chromium::Chromium;
use super::invented::{self, REFUSAL};
use super::{HOSTILE, Site, hostile_lab};
use crate::support::Folder;

const NAMES: &str = ".matrix tbody th a";

fn url(folder: &Folder, page: &str) -> String {
    format!("file://{}/{page}", folder.path("reports").display())
}

#[test]
fn a_reader_searches_filters_sorts_and_follows_links_to_a_line_of_the_log() {
    let Some(mut browser) = Chromium::start() else {
        return;
    };
    let folder = invented::lab();
    folder.bench(&["report"]).exits(0);
    browser.open(&url(&folder, "index.html"));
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
    browser.follow(".results tr:has(.partial) a");
    assert_eq!(browser.texts(".strip span").len(), 3);
    browser.follow(".evidence a");
    assert_eq!(browser.texts(":target span"), [REFUSAL]);
    let top =
        browser.eval("document.querySelector(':target').getBoundingClientRect().top / innerHeight");
    assert!((0.0..1.0).contains(&top.as_f64().unwrap()), "{top}");

    browser.call(
        "Emulation.setScriptExecutionDisabled",
        json!({"value": true}),
    );
    browser.open(&url(&folder, "index.html?q=beta"));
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
        browser.open(&url(&folder, page));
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
    browser.open(&url(&folder, "index.html?sort=phone/gpu&device=%3Cimg%3E"));
    assert!(browser.texts(".like")[0].contains(HOSTILE));
    assert_eq!(browser.complaints, [] as [Value; 0]);
}
