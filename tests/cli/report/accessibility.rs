//! The site with a screen reader, a keyboard and a phone.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::chromium::Chromium;
use super::{invented, showcase};
use crate::support::{self, Folder};

const AXE: &str = "axe-core@4.14.1";
/// Every kind of page, in the site of [`whole_site`].
const PAGES: [&str; 14] = [
    "index.html?pick=trio&memory=900&sort=pixel-9/gpu",
    "index.html?verdict=failed",
    "index.html?pick=overflow&pick=mesh&pick=greedy&pick=known&view=side-by-side",
    "models/pitch.html",
    "models/net-int8.html",
    "devices/galaxy-s26.html",
    "measurements/4-mesh-pixel-9-gpu.html",
    "measurements/7-overflow-galaxy-s26-gpu.html",
    "measurements/8-viewer-laptop-gpu.html",
    "logs/1-trio-pixel-9-gpu.html#log1-1",
    "runs/day-4.html",
    "runs/day-6.html",
    "runs.html",
    "comparison.html",
];

fn whole_site() -> Folder {
    let folder = showcase::lab();
    folder
        .bench(&["report", "--compare", "day-1", "day-4"])
        .exits(0);
    folder
}

/// The source of axe-core, which npm installs once. `None`: the test was skipped.
fn axe_source() -> Option<String> {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join(AXE);
    let script = home.join("node_modules/axe-core/axe.min.js");
    if !script.exists() {
        let mut npm = Command::new("npm");
        npm.args(["install", "--ignore-scripts", "--no-audit", AXE, "--prefix"]);
        let outcome = npm.arg(&home).output();
        if !script.exists() {
            support::skip(&format!("cannot install {AXE}: {outcome:?}"));
        }
    }
    std::fs::read_to_string(script).ok()
}

#[test]
fn axe_finds_no_serious_fault_on_any_kind_of_page() {
    let Some((mut browser, axe)) = Chromium::start().zip(axe_source()) else {
        return;
    };
    let folder = whole_site();
    // All the lines of a log are alike, and checking thousands would take minutes.
    let faults = "document.querySelectorAll('.log li:nth-child(n + 4)').forEach(line => line.remove());
        axe.run({resultTypes: ['violations'], ...ONLY}).then(found => found.violations
        .filter(fault => ['serious', 'critical'].includes(fault.impact))
        .flatMap(fault => fault.nodes.map(node => `${fault.id}: ${node.html} ${node.failureSummary}`)))";
    for page in PAGES {
        browser.visit(&folder, page);
        browser.eval(&axe);
        for (scheme, rules) in [
            ("light", "{}"),
            (
                "dark",
                "{runOnly: ['color-contrast', 'link-in-text-block']}",
            ),
        ] {
            let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
            browser.call("Emulation.setEmulatedMedia", json!({"features": features}));
            assert_eq!(
                browser.eval(&faults.replace("ONLY", rules)),
                json!([]),
                "{page}, {scheme}"
            );
        }
    }
}

#[test]
fn the_focus_is_never_hidden_and_a_link_skips_the_table() {
    let Some(mut browser) = Chromium::start() else {
        return;
    };
    let folder = Folder::new();
    for number in 0..40 {
        let model = format!("model-{number:02}");
        let device = format!("device-{}", number * 5 % 14);
        invented::store(
            &folder,
            &invented::measurement(&model, &device, "cpu", 1, 5.0),
        );
    }
    folder.bench(&["report"]).exits(0);
    browser.visit(&folder, "index.html");
    browser.eval("document.querySelector('.matrix tbody tr:last-child .result').focus()");
    let covering = "{ const focus = document.activeElement, box = focus.getClientRects()[0];
        const top = document.elementFromPoint(box.left + 6, box.top + 6);
        focus.contains(top) ? null : `${focus.outerHTML} is under ${top?.outerHTML}` }";
    for _ in 0..90 {
        browser.tab(true);
        assert_eq!(browser.eval(covering), Value::Null);
    }

    browser.eval("document.querySelector('.controls summary').focus()");
    browser.tab(false);
    assert_eq!(browser.texts(":focus"), ["Skip the table"]);
    browser.click(":focus");
    assert_eq!(browser.texts(":target"), ["Since the previous run"]);
}

#[test]
fn on_a_phone_every_page_fits_and_a_shared_link_opens_on_its_results() {
    let Some(mut browser) = Chromium::start() else {
        return;
    };
    let folder = whole_site();
    browser.become_phone();
    browser.visit(
        &folder,
        "index.html?device=galaxy-s26&verdict=works&sort=galaxy-s26/gpu",
    );
    let mut top_of = |selector: &str| {
        let top = format!("document.querySelector({selector:?}).getBoundingClientRect().top");
        browser.eval(&top).as_f64().unwrap()
    };
    assert!((0.0..700.0).contains(&top_of(".matrix .result")));
    assert!(top_of("#legend") < top_of(".matrix"));

    let faulty = "[...document.querySelectorAll('.controls select')].filter(select => {
        const pen = document.createElement('canvas').getContext('2d');
        pen.font = getComputedStyle(select).font;
        const isClipped = pen.measureText(select.selectedOptions[0].text).width > select.clientWidth - 36;
        return isClipped || !select.labels[0].firstChild.textContent.trim();
    }).map(select => select.name)";
    assert_eq!(browser.eval(faulty), json!([]));

    for page in PAGES {
        browser.visit(&folder, page);
        assert_eq!(
            browser.eval("document.documentElement.scrollWidth"),
            390,
            "{page}"
        );
    }
}

/// A device's card lists its verdicts only in a lab with fewer devices than the showcase has.
#[test]
fn on_a_phone_long_verdicts_stay_inside_a_devices_card() {
    let Some(mut browser) = Chromium::start() else {
        return;
    };
    let folder = Folder::new();
    let records = concat!(env!("CARGO_MANIFEST_DIR"), "/records");
    folder.bench(&["report", "--records", records]).exits(0);
    browser.become_phone();
    browser.visit(&folder, "index.html");
    let verdicts = browser.texts(".devices .verdict");
    assert!(verdicts.iter().any(|it| it == "wrong output, as expected"));

    let overflowing = "[...document.querySelectorAll('.devices .card')]
        .filter(card => card.scrollWidth > card.clientWidth)
        .map(card => card.textContent)";
    assert_eq!(browser.eval(overflowing), json!([]));
}
