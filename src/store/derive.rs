//! Run files and cards from their sources. Touches nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::layout::Place;
use super::{CrossRuntimeRows, derive_card};
use crate::catalogue::{Card, ModelId, Optional, Published, Run, RunFile, Text};
use crate::record::{Measurement, ModelInfo, Runtime, Side};

/// What published files are made of: all of a store's sources, or those of one run file and card.
#[derive(Default)]
pub struct Sources {
    /// The imports of each kind come the earliest first.
    pub cards: Vec<Card>,
    pub tables: Vec<CrossRuntimeRows>,
    pub run_files: Vec<(Place, RunFile)>,
    pub measured: Vec<Measured>,
    /// The runtime that each folder of run files is already known to hold.
    pub folders: BTreeMap<PathBuf, Runtime>,
}

/// The part of a measurement that is published. A whole store's measurements need not fit in memory.
pub struct Measured {
    pub id: String,
    pub published: Option<Published>,
    /// `None` if the card already has what the measurement says of its model.
    pub model: Option<ModelInfo>,
    date_and_time: (String, Option<String>),
    /// Its run, and its side in that run's `--against`.
    side: Option<(Option<String>, Side)>,
}

impl From<&Measurement> for Measured {
    fn from(measurement: &Measurement) -> Self {
        let (date, time, id) = measurement.moment();
        Self {
            id: id.to_owned(),
            published: Published::of(measurement),
            model: Some(measurement.model.clone()),
            date_and_time: (date.to_owned(), time.map(str::to_owned)),
            side: measurement
                .pairing
                .as_ref()
                .map(|it| (measurement.sitting.clone(), it.side)),
        }
    }
}

/// The run files, by their places, and the cards.
pub fn derive(mut sources: Sources) -> (BTreeMap<Place, RunFile>, Vec<Card>) {
    let mut cards = Cards::default();
    for card in sources.cards {
        derive_card::add_card(cards.of(&card.model.id), card);
    }
    for table in sources.tables {
        derive_card::merge_rows(&mut cards.of(&table.model_id).cross_runtime, table.rows);
    }
    for measured in in_order(sources.measured) {
        let model_id = match measured.published {
            Some(Published::RunFile(file)) => {
                let id = file.model_id.clone();
                sources.run_files.push((Place::for_file(&file), *file));
                id
            }
            Some(Published::Browser(id, run)) => {
                derive_card::add_browser_run(cards.of(&id), *run, &measured.id);
                id
            }
            Some(Published::CrossRuntime(id, row)) => {
                derive_card::add_own_row(cards.of(&id), *row);
                id
            }
            None => continue,
        };
        if let Some(model) = &measured.model {
            derive_card::add_model(cards.of(&model_id), model);
        }
    }
    let mut parts = BTreeMap::<Place, Vec<RunFile>>::new();
    for (mut place, mut file) in sources.run_files {
        // The first file to come to a folder decides whose runtime it is.
        settle(&mut place, &mut file, |place, own| {
            *sources.folders.entry(place.folder()).or_insert(own)
        });
        parts.entry(place).or_default().push(file);
    }
    let merged = parts
        .into_iter()
        .filter_map(|(place, parts)| Some((place, merge(parts)?)));
    let run_files = BTreeMap::from_iter(merged);
    for (place, file) in &run_files {
        derive_card::add_runs(cards.of(&file.model_id), place, file);
    }
    (run_files, cards.0.into_values().collect())
}

#[derive(Default)]
struct Cards(BTreeMap<ModelId, Card>);

impl Cards {
    fn of(&mut self, id: &ModelId) -> &mut Card {
        self.0
            .entry(id.clone())
            .or_insert_with(|| derive_card::blank(id))
    }
}

/// The earliest first. The base side of `--against` counts as older than the new side, which may
/// have failed and finished long before it.
fn in_order(mut all: Vec<Measured>) -> Vec<Measured> {
    all.sort_by(|a, b| (&a.date_and_time, &a.id).cmp(&(&b.date_and_time, &b.id)));
    let (mut ordered, mut first_new) = (Vec::new(), BTreeMap::new());
    for (index, measured) in all.into_iter().enumerate() {
        let position = match measured.side.clone() {
            Some((run, Side::Base)) => first_new.get(&run).map_or((index, 1), |&first| (first, 0)),
            Some((run, Side::New)) => {
                first_new.entry(run).or_insert(index);
                (index, 1)
            }
            None => (index, 1),
        };
        ordered.push((position, measured));
    }
    ordered.sort_by_key(|&(position, _)| position);
    ordered.into_iter().map(|(_, measured)| measured).collect()
}

/// A folder holds one runtime. While `runtime_of` names another, the file's version is marked with
/// its own runtime, which gives it another folder.
pub fn settle(
    place: &mut Place,
    file: &mut RunFile,
    mut runtime_of: impl FnMut(&Place, Runtime) -> Runtime,
) {
    let own = file.results[0].env.runtime;
    while runtime_of(place, own) != own {
        file.results
            .iter_mut()
            .for_each(|run| run.env.mark_runtime());
        place.version = Place::for_file(file).version;
    }
}

/// One file from several of the same place, the earliest first: of each run, the latest stays.
fn merge(parts: Vec<RunFile>) -> Option<RunFile> {
    let mut taken = BTreeSet::new();
    let mut current = Vec::new();
    for mut part in parts.into_iter().rev() {
        part.results.retain(|run| !taken.contains(&run.label()));
        taken.extend(part.results.iter().map(Run::label));
        if !part.results.is_empty() {
            current.push(part);
        }
    }
    if current.len() < 2 {
        return current.pop();
    }

    let all = |of: fn(&RunFile) -> Option<&str>| BTreeSet::from_iter(current.iter().map(of));
    let names = all(|part| Some(&*part.artifact).filter(|&name| name != Text::UNKNOWN));
    let (hashes, mut notes) = (
        all(|part| part.artifact_sha256.as_deref()),
        all(|part| part.notes.as_deref()),
    );
    if hashes.iter().flatten().count() > 1 {
        notes.insert(Some(
            "These runs measured different model files; the evidence of each names its own.",
        ));
    }
    let mut results: Vec<Run> = current
        .iter()
        .flat_map(|part| part.results.clone())
        .collect();
    results.sort_by_cached_key(Run::order);
    let latest = &current[0];
    Some(RunFile {
        artifact: Text::or_unknown(&joined(names, ", ").unwrap_or_default()),
        artifact_sha256: if hashes.len() == 1 {
            latest.artifact_sha256.clone()
        } else {
            Optional::from(None)
        },
        quantization: joined(all(|part| part.quantization.as_deref()), ", "),
        notes: joined(notes, "\n"),
        results,
        ..latest.clone()
    })
}

fn joined(texts: BTreeSet<Option<&str>>, separator: &str) -> Option<String> {
    let texts = Vec::from_iter(texts.into_iter().flatten());
    (!texts.is_empty()).then(|| texts.join(separator))
}
