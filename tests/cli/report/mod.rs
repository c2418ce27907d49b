//! `bench report`

mod accessibility;
mod answers;
mod chromium;
mod content;
mod in_browser;
mod invented;
mod readers;
mod showcase;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::Folder;

const HOSTILE: &str =
    "\"'></script></style></svg></title><img src=x onerror=console.error(1)>|[a](b)`&amp;";

/// The files of a built site, by their paths within it.
#[derive(Debug, PartialEq)]
struct Site(BTreeMap<String, String>);

impl Site {
    fn in_(folder: &Folder) -> Self {
        Self::at(&folder.path("reports"))
    }

    fn at(root: &Path) -> Self {
        let files = walkdir::WalkDir::new(root).into_iter().map(Result::unwrap);
        let files = files.filter(|file| file.path().is_file()).map(|file| {
            let name = file
                .path()
                .strip_prefix(root)
                .unwrap()
                .display()
                .to_string();
            (name, fs::read_to_string(file.path()).unwrap())
        });
        Self(files.collect())
    }

    fn pages(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter().filter(|(name, _)| name.ends_with(".html"))
    }

    fn index(&self) -> Value {
        serde_json::from_str(&self.0["index.json"]).unwrap()
    }

    /// What a reader sees of a page, without its markup.
    fn text(&self, page: &str) -> String {
        let bare = Regex::new("<[^>]*>")
            .unwrap()
            .replace_all(&self.0[page], " ");
        let bare = bare.replace("&#39;", "'").replace("&#34;", "\"");
        bare.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Builds the site of the folder's records.
    fn built(folder: &Folder) -> Self {
        folder.bench(&["report"]).exits(0);
        Self::in_(folder)
    }

    #[track_caller]
    fn assert_says(&self, page: &str, phrases: &[&str]) {
        let text = self.text(page);
        for phrase in phrases {
            assert!(text.contains(phrase), "no {phrase:?} in {page}: {text}");
        }
    }

    #[track_caller]
    fn assert_links(&self, page: &str, target: &str) {
        let link = format!("href=\"../{target}\"");
        assert!(self.0[page].contains(&link), "no {link} in {page}");
    }

    /// Asserts that every link leads to a file and an anchor that exist, or to the web.
    fn assert_whole(&self) {
        let link = Regex::new(r##" (href|src)="([^"#]*)#?([^"]*)""##).unwrap();
        for (name, page) in self.pages() {
            for (_, [kind, path, anchor]) in link.captures_iter(page).map(|found| found.extract()) {
                if path == "data:," || (kind == "href" && path.starts_with("https://")) {
                    continue;
                }
                let target = match (path, name.contains('/')) {
                    ("", _) => Some(&**name),
                    (_, true) => path.strip_prefix("../"),
                    (_, false) => Some(path),
                };
                let target = target.and_then(|target| self.0.get(target));
                let target = target.unwrap_or_else(|| panic!("{name} links to {path}"));
                let has_anchor = anchor.is_empty() || target.contains(&format!(" id=\"{anchor}\""));
                assert!(has_anchor, "{name} links to {path}#{anchor}");
            }
        }
    }
}

/// Records with markup in every field that takes free text.
fn hostile_lab() -> Folder {
    const CONSTRAINED: [&str; 17] = [
        "id",
        "slug",
        "date",
        "finished_at",
        "origin",
        "provenance",
        "sha256",
        "runtime",
        "accelerator",
        "log",
        "ran_on",
        "left_off",
        "schema_version",
        "backend",
        "runtime_version",
        "source_url",
        "demo_url",
    ];
    fn poison(value: &mut Value) {
        match value {
            Value::String(text) => *text = HOSTILE.into(),
            Value::Array(items) => items.iter_mut().for_each(poison),
            Value::Object(fields) => {
                let free = fields
                    .iter_mut()
                    .filter(|(name, _)| !CONSTRAINED.contains(&name.as_str()));
                free.for_each(|(_, value)| poison(value));
            }
            _ => {}
        }
    }
    let folder = Folder::new();
    for (accelerator, day) in [("gpu", 1), ("gpu", 2), ("cpu", 2)] {
        let mut measurement = invented::partial(invented::measurement(
            "alpha",
            "phone",
            accelerator,
            day,
            5.0,
        ));
        measurement["conditions"]["signature"] = json!("");
        measurement["audit"]["gpu_adapter"] = json!({"name": "", "software": false});
        poison(&mut measurement);
        measurement["id"] = json!(format!("{day}{accelerator}#?%<img>"));
        invented::store(&folder, &measurement);
    }
    let mut card = invented::card("alpha");
    poison(&mut card);
    card["model"]["source_url"] = json!("javascript:console.error(1)");
    card["browser"]["demo_url"] = json!(format!("https://example.org/{HOSTILE}"));
    folder.write("records/cards/alpha/card.json", card.to_string());
    folder
}

#[test]
fn text_from_records_stays_text() {
    let folder = hostile_lab();
    folder
        .bench(&["report", "--compare", "records", "records"])
        .exits(0);
    let site = Site::in_(&folder);
    site.assert_whole();
    let plain = Regex::new("^[A-Za-z0-9._~/-]+$").unwrap();
    assert!(
        site.0.keys().all(|name| plain.is_match(name)),
        "{:?}",
        site.0.keys()
    );
    for (name, page) in site.pages() {
        assert!(page.contains("img src=x"), "{name} does not show the text");
        assert!(
            !page.contains("<img") && !page.contains("\"javascript:"),
            "{name}"
        );
    }
    let card = &site.0["cards/alpha/CARD.md"];
    assert!(
        card.contains(r">\|\[a\](b)\`&amp;amp;") && !card.contains('<'),
        "{card}"
    );
}

#[test]
fn the_same_records_give_the_same_bytes_anywhere() {
    let [here, there] = [invented::lab(), invented::lab()];
    for folder in [&here, &there] {
        folder.write("records/measurements/torn/measurement.json", "{");
    }
    here.bench(&["report"]).exits(1);
    here.bench(&["report"]).exits(1);
    let records = there.path("records");
    let out = there.path("a b/c#d");
    let args = [
        "report",
        "--records",
        records.to_str().unwrap(),
        "--out",
        out.to_str().unwrap(),
    ];
    Folder::new().bench(&args).exits(1);
    assert!(Site::in_(&here) == Site::at(&out));
    Site::at(&out).assert_whole();
}

#[test]
fn a_rebuild_removes_our_stale_pages_and_nothing_of_the_users() {
    let folder = invented::lab();
    folder.bench(&["report"]).exits(0);
    let ours = Site::in_(&folder).0;
    let theirs = ["CNAME", "models/notes.html", "cards/omega/picture.txt"];
    for name in theirs {
        folder.write(&format!("reports/{name}"), &ours["models/omega.html"]);
    }
    fs::remove_dir_all(folder.path("records/measurements/3-omega-board-cpu")).unwrap();
    folder.bench(&["report"]).exits(0);
    folder.bench(&["report", "--out", "fresh"]).exits(0);

    let mut rebuilt = Site::in_(&folder);
    for name in theirs {
        assert_eq!(
            rebuilt.0.remove(name).as_ref(),
            Some(&ours["models/omega.html"])
        );
    }
    assert!(!rebuilt.0.contains_key("models/omega.html"));
    assert!(rebuilt == Site::at(&folder.path("fresh")));
}

#[test]
fn a_file_of_the_users_is_never_overwritten() {
    let folder = invented::lab();
    let theirs = folder.write("reports/index.html", "my own page");
    folder
        .bench(&["report"])
        .exits(2)
        .says("index.html is in the way");
    assert_eq!(fs::read_to_string(theirs).unwrap(), "my own page");
    for out in ["./records/", "reports/index.html"] {
        folder
            .bench(&["report", "--out", out])
            .exits(2)
            .says("a folder of its own");
    }
}

#[test]
fn an_empty_store_says_how_to_begin() {
    let folder = Folder::new();
    folder
        .bench(&["report"])
        .exits(0)
        .says("reports/index.html");
    let site = Site::in_(&folder);
    site.assert_whole();
    assert!(site.text("index.html").contains("bench run model.tflite"));
    assert!(!folder.path("records").exists());
}

#[test]
fn a_mistyped_records_folder_empties_no_site() {
    let folder = invented::lab();
    folder.bench(&["report"]).exits(0);
    let before = Site::in_(&folder);
    for records in ["recrods", "."] {
        folder
            .bench(&["report", "--records", records])
            .exits(2)
            .says("is left as it is");
    }
    assert!(Site::in_(&folder) == before);
}

#[test]
fn an_unreadable_record_is_named_and_hides_no_other() {
    let folder = invented::lab();
    let torn = [
        "measurements/2-beta-phone-cpu/measurement.json",
        "device_runs/1/2026-01-01/a__b.json",
    ];
    for name in torn {
        folder.write(&format!("records/{name}"), "{\"format_version\": 1,");
    }
    folder
        .bench(&["report"])
        .exits(1)
        .says(torn[0])
        .says(torn[1]);
    let site = Site::in_(&folder);
    assert!(
        torn.iter()
            .all(|name| site.text("index.html").contains(name))
    );
    assert_eq!(site.index()["models"].as_array().unwrap().len(), 4);
}

#[test]
fn evidence_whose_log_is_gone_is_shown_without_a_link() {
    let folder = invented::lab();
    fs::remove_file(folder.path("records/measurements/2-alpha-phone-gpu/launch.log")).unwrap();
    folder.bench(&["report"]).exits(0);
    let site = Site::in_(&folder);
    site.assert_whole();
    assert!(
        site.text("measurements/2-alpha-phone-gpu.html")
            .contains(invented::REFUSAL)
    );
}

#[test]
fn the_pages_of_a_run_stand_alone_and_keep_their_addresses_in_the_whole_site() {
    let folder = invented::lab();
    let model = crate::support::model("conv_f32.tflite");
    let run = || {
        folder
            .bench(&["run", &model, "--accelerator", "cpu", "--repeats", "1"])
            .exits(0)
    };
    let ran = run();
    let alone = Site::in_(&folder);
    alone.assert_whole();
    let page = alone
        .0
        .keys()
        .find(|name| name.starts_with("runs/"))
        .unwrap();
    ran.says(page);
    assert!(alone.text("index.html").contains("conv_f32"));
    assert!(alone.0.keys().all(|name| !name.contains("alpha")));

    folder.bench(&["report"]).exits(0);
    let whole = Site::in_(&folder);
    assert!(alone.0.keys().all(|name| whole.0.contains_key(name)));
    run();
    let after = Site::in_(&folder);
    after.assert_whole();
    assert_eq!(after.0["index.html"], whole.0["index.html"]);
    let fresh = after
        .0
        .keys()
        .find(|name| name.starts_with("runs/") && !whole.0.contains_key(*name));
    after.assert_links(fresh.unwrap(), "index.html");
    assert!(!alone.0[page].contains("index.html"));
}
