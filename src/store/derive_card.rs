//! How each kind of source changes a card. Touches nothing.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use super::layout::{DEVICE_RUNS, MEASUREMENTS, RunFilePlace};
use crate::catalogue::{
    Artifact, Benchmark, Browser, BrowserRun, Card, CardModel, CardVersion, Conversion, DeviceRun,
    ModelId, RunFile, Text, version_numbers,
};
use crate::record::ModelInfo;

impl Card {
    /// A card that knows nothing yet.
    pub(super) fn blank(id: &ModelId) -> Self {
        let unknown = || Text::or_unknown("");
        Self {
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

    /// Becomes an imported card, and keeps what only earlier imports had.
    pub(super) fn add_card(&mut self, newer: Self) {
        let older = std::mem::replace(self, newer);
        for entry in older.device.into_iter().flat_map(|device| device.records) {
            self.offer_run(entry, |held, offered| recency(offered) > recency(held));
        }
        for artifact in older.artifacts {
            if !self.artifacts.iter().any(|held| held.file == artifact.file) {
                self.artifacts.push(artifact);
            }
        }
        add_missing(&mut self.benchmarks, older.benchmarks);
        add_missing(&mut self.cross_runtime, older.cross_runtime);
        self.delegation = self.delegation.take().or(older.delegation);
        self.browser = self.browser.take().or(older.browser);
    }

    /// Takes from a run file each run that is the newest of its cell.
    pub(super) fn add_runs(&mut self, place: &RunFilePlace, file: &RunFile) {
        for run in &file.results {
            let entry = DeviceRun {
                device: file.device.clone(),
                source: Text::or_unknown(&place.path().to_string_lossy()),
                run: run.clone(),
            };
            self.offer_run(entry, |held, offered| {
                // An imported card keeps its own path to the same run.
                let is_imported = !held.source.starts_with(DEVICE_RUNS) && held.run == offered.run;
                !is_imported && recency(offered) >= recency(held)
            });
        }
    }

    /// Adds a run. If the card has one of that cell, `replaces` decides which stays.
    fn offer_run(&mut self, entry: DeviceRun, replaces: fn(&DeviceRun, &DeviceRun) -> bool) {
        let records = &mut self.device.get_or_insert_default().records;
        let label = entry.run.label();
        let same_cell = |it: &&mut DeviceRun| it.device == entry.device && it.run.label() == label;
        match records.iter_mut().find(same_cell) {
            Some(held) if replaces(held, &entry) => *held = entry,
            Some(_) => {}
            None => {
                records.push(entry);
                records.sort_by_cached_key(|entry| (entry.device.clone(), entry.run.order()));
            }
        }
    }

    /// Takes what a measurement knows of the model itself.
    pub(super) fn add_model(&mut self, model: &ModelInfo) {
        let about = &mut self.model;
        let conversion = &mut self.conversion;
        let given = &model.card;
        for (field, text) in [
            (&mut about.family, &given.family),
            (&mut about.task, &given.task),
            (&mut about.source_url, &given.source_url),
            (&mut about.license, &given.license),
            (&mut conversion.tool, &given.conversion_tool),
            (&mut conversion.tool_version, &given.conversion_tool_version),
            (&mut conversion.command, &given.conversion_command),
            (&mut conversion.quantization, &given.quantization),
        ] {
            if let Some(Ok(text)) = text.as_deref().map(str::parse) {
                *field = text;
            }
        }
        let pitfalls = given.pitfalls.iter().filter_map(|text| text.parse().ok());
        add_missing(&mut self.pitfalls, pitfalls);
        if let Some(new) = artifact_of(model) {
            match self.artifacts.iter_mut().find(|held| held.file == new.file) {
                Some(held) => *held = new,
                None => self.artifacts.push(new),
            }
        }
    }

    /// Takes the row of one of our measurements, in place of an earlier one of the same cell.
    pub(super) fn add_own_row(&mut self, row: Benchmark) {
        let cell = |row: &Benchmark| {
            row.measurement_id()?;
            let names = ["device", "conditions", "browser"].map(|name| row.text_metric(name));
            Some(json!([row.runtime, row.backend, names]).to_string())
        };
        replace_cell(&mut self.cross_runtime, row, cell);
    }

    /// Takes one of our runs in a browser, in place of an earlier one on that backend and machine.
    pub(super) fn add_browser_run(&mut self, run: BrowserRun, measurement_id: &str) {
        let source = Text::or_unknown(&format!("{MEASUREMENTS}/{measurement_id}"));
        let browser = self.browser.get_or_insert_with(|| Browser {
            backends: Vec::new(),
            demo_url: None,
            sweep_source: source.clone(),
        });
        // An imported block keeps its own source.
        if browser.sweep_source.starts_with(MEASUREMENTS) {
            browser.sweep_source = source;
        }
        let cell = |run: &BrowserRun| (run.env.machine_label.clone(), run.backend as u8);
        replace_cell(&mut browser.backends, run, cell);
    }
}

/// Takes other runtimes' figures. They replace earlier ones of the same set-up and day, so that
/// a table can be corrected.
pub fn merge_rows(earlier: &mut Vec<Benchmark>, rows: Vec<Benchmark>) {
    let corrected: BTreeSet<String> = rows.iter().map(identity).collect();
    earlier.retain(|row| !corrected.contains(&identity(row)));
    earlier.extend(rows);
}

/// Everything in a row except its figures and notes.
fn identity(row: &Benchmark) -> String {
    let settings = Vec::from_iter(row.settings());
    let place = (&row.runtime, &row.device, &row.soc, &row.backend);
    let harness = (&row.harness, &row.harness_version);
    json!([place, harness, row.precision, row.date, settings]).to_string()
}

/// `None` unless the sha256 and the size of the file are known.
fn artifact_of(model: &ModelInfo) -> Option<Artifact> {
    Some(Artifact {
        file: Text::or_unknown(&model.artifact),
        sha256: model.sha256.as_ref()?.parse().ok()?,
        size_mb: (model.size_bytes? as f64 / f64::from(1 << 20) * 1000.0).round() / 1000.0,
    })
}

/// Puts `new` in place of the items of the same cell, and sorts the list by cell.
fn replace_cell<T, K: Ord>(list: &mut Vec<T>, new: T, cell: impl Fn(&T) -> K) {
    let replaced = cell(&new);
    list.retain(|held| cell(held) != replaced);
    list.push(new);
    list.sort_by_cached_key(cell);
}

fn add_missing<T: PartialEq>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

/// The format's own order, which is that of the folders: the runtime's version, then the date
/// under which the run was filed.
fn recency(entry: &DeviceRun) -> impl Ord {
    let version = &*entry.run.env.runtime_version;
    let filed = RunFilePlace::in_path(Path::new(&*entry.source)).map(|place| place.date);
    let date = filed.unwrap_or_else(|| entry.run.date.to_string());
    (version_numbers(version), version, date)
}
