//! Run files and cards from their sources. Touches nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::layout::RunFilePlace;
use super::{CrossRuntimeRows, merge_rows};
use crate::catalogue::{Card, ModelId, Publication, PublishedRun, RunFile, Text};
use crate::record::{Measurement, ModelInfo, Runtime, Side};

/// What published files are made of: all of a store's sources, or those of one run file and card.
pub struct Sources {
    /// The imports of each kind come the earliest first.
    pub cards: Vec<Card>,
    pub tables: Vec<CrossRuntimeRows>,
    pub run_files: Vec<(RunFilePlace, RunFile)>,
    pub measurements: Vec<MeasurementSource>,
    /// The runtime that each folder of run files is already known to hold.
    pub folders: BTreeMap<PathBuf, Runtime>,
}

/// The part of a measurement that is published. A whole store's measurements need not fit in memory.
pub struct MeasurementSource {
    pub id: String,
    model_id: ModelId,
    pub publication: Publication,
    /// `None` if the card already has what the measurement says of its model.
    pub model: Option<ModelInfo>,
    /// [`Measurement::moment`]
    moment: (String, Option<String>, String),
    run_id: Option<String>,
    side: Option<Side>,
}

impl From<&Measurement> for MeasurementSource {
    fn from(measurement: &Measurement) -> Self {
        let (date, time, id) = measurement.moment();
        Self {
            id: id.to_owned(),
            model_id: ModelId::of(measurement),
            publication: Publication::of(measurement),
            model: Some(measurement.model.clone()),
            moment: (date.to_owned(), time.map(str::to_owned), id.to_owned()),
            run_id: measurement.run_id.clone(),
            side: measurement.pairing.as_ref().map(|pairing| pairing.side),
        }
    }
}

/// The run files, by their places, and the cards.
pub fn derive(mut sources: Sources) -> (BTreeMap<RunFilePlace, RunFile>, Vec<Card>) {
    let mut cards = BTreeMap::new();
    for card in sources.cards {
        card_of(&mut cards, &card.model.id).add_card(card);
    }
    for table in sources.tables {
        let card = card_of(&mut cards, &table.model_id);
        merge_rows(&mut card.cross_runtime, table.rows);
    }
    sort_oldest_first(&mut sources.measurements);
    for measurement in sources.measurements {
        let card = card_of(&mut cards, &measurement.model_id);
        match measurement.publication {
            Publication::RunFile(it) => sources.run_files.push((RunFilePlace::for_file(&it), *it)),
            Publication::Browser(run) => card.add_browser_run(*run, &measurement.id),
            Publication::CrossRuntime(row) => card.add_own_row(*row),
        }
        if let Some(model) = &measurement.model {
            card.add_model(model);
        }
    }
    let mut parts = BTreeMap::<RunFilePlace, Vec<RunFile>>::new();
    for (mut place, mut file) in sources.run_files {
        // The first file that comes to a folder decides the folder's runtime.
        avoid_other_runtime(&mut place, &mut file, |place, own| {
            *sources.folders.entry(place.folder()).or_insert(own)
        });
        parts.entry(place).or_default().push(file);
    }
    let mut run_files = BTreeMap::new();
    for (place, parts) in parts {
        let Some(file) = merge(parts) else { continue };
        card_of(&mut cards, &file.model_id).add_runs(&place, &file);
        run_files.insert(place, file);
    }
    for card in cards.values_mut() {
        card.schema_version = card.schema_version.max(card.version_needed());
    }
    (run_files, cards.into_values().collect())
}

fn card_of<'a>(cards: &'a mut BTreeMap<ModelId, Card>, id: &ModelId) -> &'a mut Card {
    cards.entry(id.clone()).or_insert_with(|| Card::blank(id))
}

/// The base side of `--against` counts as older than the new side, which may have failed and
/// finished long before it.
fn sort_oldest_first(all: &mut [MeasurementSource]) {
    all.sort_by(|a, b| a.moment.cmp(&b.moment));
    let mut first_new = BTreeMap::new();
    for new in all.iter().filter(|it| it.side == Some(Side::New)) {
        let moment = new.moment.clone();
        first_new.entry(new.run_id.clone()).or_insert(moment);
    }
    all.sort_by_cached_key(|it| match first_new.get(&it.run_id) {
        Some(first) if it.side == Some(Side::Base) && *first < it.moment => (first.clone(), 0),
        _ => (it.moment.clone(), 1),
    });
}

/// A folder holds one runtime. While `runtime_of` names another, the file's version is marked with
/// its own runtime, which gives it another folder.
pub fn avoid_other_runtime(
    place: &mut RunFilePlace,
    file: &mut RunFile,
    mut runtime_of: impl FnMut(&RunFilePlace, Runtime) -> Runtime,
) {
    let own = file.results[0].env.runtime;
    while runtime_of(place, own) != own {
        file.results.iter_mut().for_each(|it| it.env.mark_runtime());
        place.version = RunFilePlace::for_file(file).version;
    }
}

/// One file from several of the same place, the earliest first: of each run, the latest stays.
fn merge(parts: Vec<RunFile>) -> Option<RunFile> {
    let mut taken = BTreeSet::new();
    let mut current = Vec::new();
    for mut part in parts.into_iter().rev() {
        part.results.retain(|run| !taken.contains(&run.label()));
        taken.extend(part.results.iter().map(PublishedRun::label));
        if !part.results.is_empty() {
            current.push(part);
        }
    }
    if current.len() < 2 {
        return current.pop();
    }

    let all = |of: fn(&RunFile) -> Option<&str>| BTreeSet::from_iter(current.iter().map(of));
    let names = all(|part| Some(&*part.artifact).filter(|&name| name != Text::UNKNOWN));
    let hashes = all(|part| part.artifact_sha256.as_deref());
    let mut notes = all(|part| part.notes.as_deref());
    if hashes.iter().flatten().count() > 1 {
        let note = "These runs measured different model files; the evidence of each names its own.";
        notes.insert(Some(note));
    }
    let mut results = Vec::from_iter(current.iter().flat_map(|part| &part.results).cloned());
    results.sort_by_cached_key(PublishedRun::order);
    let latest = &current[0];
    Some(RunFile {
        schema_version: latest.schema_version,
        model_id: latest.model_id.clone(),
        device: latest.device.clone(),
        artifact: Text::or_unknown(&joined(names, ", ").unwrap_or_default()),
        artifact_sha256: match hashes.len() {
            1 => latest.artifact_sha256.clone(),
            _ => None.into(),
        },
        quantization: joined(all(|part| part.quantization.as_deref()), ", "),
        notes: joined(notes, "\n"),
        results,
    })
}

fn joined(texts: BTreeSet<Option<&str>>, separator: &str) -> Option<String> {
    let texts = Vec::from_iter(texts.into_iter().flatten());
    (!texts.is_empty()).then(|| texts.join(separator))
}
