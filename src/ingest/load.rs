//! The one loader: every result at or below a path, each once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::published;
use crate::catalogue::{Card, DeviceSlug, ModelId, PublishedRun};
use crate::result::CellResult;
use crate::store::{self, Document, Unreadable};

/// What a file or a folder of records holds.
#[derive(Default)]
pub struct Records {
    /// The measurements, and the published runs whose measurements are absent. The earliest is first.
    pub results: Vec<CellResult>,
    /// Other programs' figures, from cards and imported tables. They are shown, and never judged.
    pub other_figures: Vec<CellResult>,
    /// In the order of their models' ids.
    pub cards: Vec<Card>,
    pub unreadable: Vec<Unreadable>,
}

/// A path that does not exist holds nothing.
pub fn load(path: &Path) -> Records {
    let mut results = Vec::new();
    let mut files = Vec::new();
    let mut tables = Vec::new();
    let mut ids = BTreeSet::new();
    let mut cards = BTreeMap::new();
    let unreadable = store::current_records(path, |document| match document {
        Document::Measurement(measurement) => {
            if ids.insert(measurement.id.clone()) {
                results.push(CellResult::from(*measurement));
            }
        }
        Document::RunFile(file) => files.push(file),
        Document::Card(card) => _ = cards.entry(card.model.id.clone()).or_insert(*card),
        Document::CrossRuntime(table) => tables.push(table),
    });
    let cards: Vec<Card> = cards.into_values().collect();

    // Run files repeat measurements, and cards repeat run files.
    let mut seen = BTreeSet::new();
    let mut is_new = |model: &ModelId, device: &DeviceSlug, run: &PublishedRun| {
        let is_measured = run.measurement_id().is_some_and(|id| ids.contains(id));
        let when = (run.date.clone(), run.env.runtime_version.clone());
        !is_measured && seen.insert((model.clone(), device.clone(), run.order(), when))
    };
    for file in &mut files {
        (file.results).retain(|run| is_new(&file.model_id, &file.device, run));
    }
    for card in &cards {
        let entries = card.runs().iter();
        let new = entries.filter(|it| is_new(&card.model.id, &it.device, &it.run));
        files.extend(new.map(|entry| card.run_file(entry)));
    }
    for mut file in files {
        let runs = std::mem::take(&mut file.results).into_iter();
        results.extend(runs.map(|run| published::from_run(&file, run, None)));
    }
    // An owned key can be cached, so it is built once for each result.
    results.sort_by_cached_key(|result| {
        let ((date, time, id), version) = result.moment();
        (
            date.to_owned(),
            time.map(str::to_owned),
            id.to_owned(),
            version,
        )
    });
    Records {
        other_figures: published::other_figures(&cards, tables, &results),
        results,
        cards,
        unreadable,
    }
}
