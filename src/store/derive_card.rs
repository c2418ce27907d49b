//! Cards from their sources. Touches nothing.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use super::layout::{DEVICE_RUNS, MEASUREMENTS, Place};
use crate::catalogue::{
    Artifact, Benchmark, Browser, BrowserRun, Card, CardModel, CardVersion, Conversion, DeviceRun,
    ModelId, RunFile, Text, version_numbers,
};
use crate::record::ModelInfo;

/// A card that knows nothing yet.
pub fn blank(id: &ModelId) -> Card {
    let unknown = || Text::or_unknown("");
    Card {
        schema_version: CardVersion::V1_0,
        model: CardModel {
            id: id.clone(),
            family: unknown(),
            task: unknown(),
            source_url: unknown(),
            license: unknown(),
        },
        conversion: Conversion {
            tool: unknown(),
            tool_version: unknown(),
            command: unknown(),
            quantization: unknown(),
        },
        artifacts: Vec::new(),
        benchmarks: Vec::new(),
        delegation: None,
        cross_runtime: Vec::new(),
        pitfalls: Vec::new(),
        browser: None,
        device: None,
    }
}

/// Takes an imported card, and keeps what only earlier imports had.
pub fn add_card(card: &mut Card, newer: Card) {
    let older = std::mem::replace(card, newer);
    for entry in older.runs() {
        offer(card, entry.clone(), |held, offered| {
            recency(offered) > recency(held)
        });
    }
    for artifact in older.artifacts {
        if !card.artifacts.iter().any(|held| held.file == artifact.file) {
            card.artifacts.push(artifact);
        }
    }
    add_missing(&mut card.benchmarks, older.benchmarks);
    add_missing(&mut card.cross_runtime, older.cross_runtime);
    card.delegation = card.delegation.take().or(older.delegation);
    card.browser = card.browser.take().or(older.browser);
    card.schema_version = card.schema_version.max(card.version_needed());
}

/// Takes from a run file each run that is the newest of its cell.
pub fn add_runs(card: &mut Card, place: &Place, file: &RunFile) {
    for run in &file.results {
        let source = Text::or_unknown(&place.path().to_string_lossy());
        let entry = DeviceRun {
            device: file.device.clone(),
            source,
            run: run.clone(),
        };
        offer(card, entry, |held, offered| {
            // An imported card keeps its own path to the same run.
            let is_theirs = held.run == offered.run && !held.source.starts_with(DEVICE_RUNS);
            !is_theirs && recency(offered) >= recency(held)
        });
    }
    card.schema_version = card.schema_version.max(card.version_needed());
}

/// Takes what a measurement knows of the model itself.
pub fn add_model(card: &mut Card, model: &ModelInfo) {
    let details = &model.card;
    let (about, conversion) = (&mut card.model, &mut card.conversion);
    for (field, given) in [
        (&mut about.family, &details.family),
        (&mut about.task, &details.task),
        (&mut about.source_url, &details.source_url),
        (&mut about.license, &details.license),
        (&mut conversion.tool, &details.conversion_tool),
        (
            &mut conversion.tool_version,
            &details.conversion_tool_version,
        ),
        (&mut conversion.command, &details.conversion_command),
        (&mut conversion.quantization, &details.quantization),
    ] {
        if let Some(Ok(text)) = given.as_deref().map(str::parse) {
            *field = text;
        }
    }
    add_missing(
        &mut card.pitfalls,
        details.pitfalls.iter().filter_map(|text| text.parse().ok()),
    );

    if let (Some(Ok(sha256)), Some(bytes)) =
        (model.sha256.as_deref().map(str::parse), model.size_bytes)
    {
        let size_mb = (bytes as f64 / f64::from(1 << 20) * 1000.0).round() / 1000.0;
        let artifact = Artifact {
            file: Text::or_unknown(&model.artifact),
            sha256,
            size_mb,
        };
        let mut known = card.artifacts.iter_mut();
        match known.find(|held| held.file == artifact.file) {
            Some(held) => *held = artifact,
            None => card.artifacts.push(artifact),
        }
    }
}

/// Takes other runtimes' figures. They replace earlier ones of the same set-up and day, so that
/// a table can be corrected.
pub fn merge_rows(earlier: &mut Vec<Benchmark>, rows: Vec<Benchmark>) {
    let corrected: BTreeSet<String> = rows.iter().map(identity).collect();
    earlier.retain(|row| !corrected.contains(&identity(row)));
    earlier.extend(rows);
}

/// Takes the row of one of our measurements, in place of an earlier one of the same cell.
pub fn add_own_row(card: &mut Card, row: Benchmark) {
    let cell = |row: &Benchmark| {
        let names = ["device", "conditions", "browser"].map(|name| row.text_metric(name));
        row.measurement_id()
            .map(|_| json!([row.runtime, row.backend, names]).to_string())
    };
    card.cross_runtime.retain(|held| cell(held) != cell(&row));
    card.cross_runtime.push(row);
    card.cross_runtime.sort_by_cached_key(cell);
}

/// Takes one of our runs in a browser, in place of an earlier one on that backend and machine.
pub fn add_browser_run(card: &mut Card, run: BrowserRun, measurement_id: &str) {
    let source = Text::or_unknown(&format!("{MEASUREMENTS}/{measurement_id}"));
    let browser = card.browser.get_or_insert_with(|| Browser {
        backends: Vec::new(),
        demo_url: None,
        sweep_source: source.clone(),
    });
    // An imported block keeps its own source.
    if browser.sweep_source.starts_with(MEASUREMENTS) {
        browser.sweep_source = source;
    }
    let cell = |run: &BrowserRun| (run.env.machine_label.clone(), run.backend as u8);
    browser.backends.retain(|held| cell(held) != cell(&run));
    browser.backends.push(run);
    browser.backends.sort_by_cached_key(cell);
    card.schema_version = card.schema_version.max(card.version_needed());
}

/// Everything in a row except its figures and notes.
fn identity(row: &Benchmark) -> String {
    let settings = Vec::from_iter(row.settings());
    let place = (&row.runtime, &row.device, &row.soc, &row.backend);
    let harness = (&row.harness, &row.harness_version);
    json!([place, harness, row.precision, row.date, settings]).to_string()
}

fn add_missing<T: PartialEq>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

fn offer(card: &mut Card, entry: DeviceRun, replaces: fn(&DeviceRun, &DeviceRun) -> bool) {
    let records = &mut card.device.get_or_insert_default().records;
    let label = entry.run.label();
    let same_cell =
        |held: &&mut DeviceRun| held.device == entry.device && held.run.label() == label;
    match records.iter_mut().find(same_cell) {
        Some(held) if replaces(held, &entry) => *held = entry,
        Some(_) => {}
        None => {
            records.push(entry);
            records.sort_by_cached_key(|entry| (entry.device.clone(), entry.run.order()));
        }
    }
}

/// The format's own order, which is that of the folders: the runtime's version, then the date
/// under which the run was filed.
fn recency(entry: &DeviceRun) -> impl Ord {
    let version = &*entry.run.env.runtime_version;
    let filed = Place::in_path(Path::new(&*entry.source)).map(|place| place.date);
    let date = filed.unwrap_or_else(|| entry.run.date.to_string());
    (version_numbers(version), version, date)
}
