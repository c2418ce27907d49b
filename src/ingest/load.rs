//! The one loader: every result at or below a path, each once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::published;
use crate::catalogue::{Card, DeviceSlug, ModelId, Run};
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
    if !path.exists() {
        return Records::default();
    }
    let (mut results, mut files, mut tables) = (Vec::new(), Vec::new(), Vec::new());
    let (mut ids, mut cards) = (BTreeSet::new(), BTreeMap::new());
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
    let mut is_new = |model: &ModelId, device: &DeviceSlug, run: &Run| {
        let is_measured = run.measurement_id().is_some_and(|id| ids.contains(id));
        let when = (run.date.clone(), run.env.runtime_version.clone());
        !is_measured && seen.insert((model.clone(), device.clone(), run.order(), when))
    };
    for mut file in files {
        for run in std::mem::take(&mut file.results) {
            if is_new(&file.model_id, &file.device, &run) {
                results.push(published::from_run(&file, run, None));
            }
        }
    }
    for card in &cards {
        for it in card.runs() {
            if is_new(&card.model.id, &it.device, &it.run) {
                results.push(published::from_run(
                    &card.run_file(it),
                    it.run.clone(),
                    None,
                ));
            }
        }
    }
    results.sort_by(|a, b| a.moment().cmp(&b.moment()));
    Records {
        other_figures: published::other_figures(&cards, tables, &results),
        results,
        cards,
        unreadable,
    }
}
