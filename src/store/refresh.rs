//! Keeps `device_runs/` and `cards/` up to date: collects their sources, derives them and writes them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::derive::{MeasurementSource, Sources, avoid_other_runtime, derive};
use super::layout::{self, CARDS, CROSS_RUNTIME, DEVICE_RUNS, IMPORTED, RunFilePlace};
use super::read::{is_json, readable, records_below};
use super::record::{Record, read_bytes};
use super::writer::Writer;
use super::{Store, StoreError, Unreadable, adopt};
use crate::catalogue::{Card, Publication, RunFile};
use crate::record::{Measurement, Runtime};

/// The run file and the card that a new measurement belongs in, as they are now.
#[derive(Default)]
pub struct AffectedFiles {
    /// `None` if the measurement is published only on the card.
    place: Option<RunFilePlace>,
    run_file: Option<RunFile>,
    card: Option<Card>,
    /// The measurements that the run file cites, and those that the card cites for this or later days.
    pub cited: Vec<Measurement>,
    /// As [`Sources::folders`].
    folders: BTreeMap<PathBuf, Runtime>,
}

impl AffectedFiles {
    /// Reads nothing else, however large the store.
    pub fn read(store: &Store, new: &Measurement) -> Result<Self, Unreadable> {
        let mut files = Self::default();
        if let Publication::RunFile(mut file) = Publication::of(new) {
            let mut place = RunFilePlace::for_file(&file);
            avoid_other_runtime(&mut place, &mut file, |place, own| {
                let held = runtime_of_folder(store, place).unwrap_or(own);
                *files.folders.entry(place.folder()).or_insert(held)
            });
            files.run_file = read_if_there(&store.root.join(place.path()))?;
            files.place = Some(place);
        }
        let card = read_if_there(&store.root.join(layout::card(&new.model.id)))?;
        files.card = card.or_else(|| read_draft(store, &new.model.id));
        let runs = files.run_file.iter().flat_map(|file| &file.results);
        let mut ids = BTreeSet::from_iter(runs.filter_map(|run| run.measurement_id()));
        let on_card = files.card.iter().flat_map(Card::measurement_ids);
        ids.extend(on_card.filter_map(|(date, id)| (**date >= *new.date).then_some(id)));
        files.cited = ids.iter().filter_map(|id| store.measurement(id)).collect();
        Ok(files)
    }

    /// Derives the run file and the card again, with the new measurement.
    pub fn update(self, writer: &Writer, new: &Measurement) -> Result<(), StoreError> {
        let mut measurements = self.earlier_sources(new);
        measurements.push(new.into());
        let mut run_files = Vec::new();
        if let Some(place) = &self.place {
            if let Some(old) = self.run_file {
                let is_measured = |id: &str| self.cited.iter().any(|it| it.id == id);
                adopt::runs(writer, place, old, is_measured)?;
            }
            let imported = adopt::imported_runs(writer.store, place).into_iter();
            run_files.extend(imported.map(|file| (place.clone(), file)));
        }
        if let Some(card) = self.card.as_ref().filter(|card| !card.artifacts.is_empty()) {
            adopt::card(writer, card)?;
        }
        let (run_files, cards) = derive(Sources {
            cards: Vec::from_iter(self.card),
            tables: Vec::new(),
            run_files,
            measurements,
            folders: self.folders,
        });
        write(writer, &run_files, &cards, &BTreeSet::new())
    }

    /// The stored measurements that must be derived again together with the new one.
    fn earlier_sources(&self, new: &Measurement) -> Vec<MeasurementSource> {
        // The other side of `--against` may have to be ordered after the new measurement.
        let is_other_side = |it: &Measurement| new.pairing.is_some() && it.run_id == new.run_id;
        if self.place.is_none() {
            let only_on_card = |it: &&Measurement| !it.engine.runtime.has_run_files();
            let other_side = self.cited.iter().filter(|it| is_other_side(it));
            return other_side.filter(only_on_card).map(Into::into).collect();
        }
        let runs = self.run_file.iter().flat_map(|file| &file.results);
        let sources = runs.filter_map(|run| {
            let id = run.measurement_id()?;
            let cited = self.cited.iter().find(|it| it.id == id)?;
            let mut source = MeasurementSource::from(cited);
            if !is_other_side(cited) {
                source.model = None;
            }
            // The run as it was published, with any mark on its version.
            if let Publication::RunFile(file) = &mut source.publication {
                file.results = vec![run.clone()];
            }
            Some(source)
        });
        sources.collect()
    }
}

/// Whether published files have been deleted, so that a new measurement cannot be added to them.
pub fn lacks_published_files(store: &Store, new: &Measurement) -> bool {
    let exists = |path: &Path| store.root.join(path).exists();
    let has_imports = |kind| exists(&layout::imports(kind, &new.model.id));
    let lacks_card = new.model.sha256.is_some() && !exists(&layout::card(&new.model.id));
    let has_run_files = new.engine.runtime.has_run_files();
    let folder = if has_run_files { DEVICE_RUNS } else { CARDS };
    !exists(folder.as_ref()) || (lacks_card && (has_imports(CARDS) || has_imports(CROSS_RUNTIME)))
}

/// Derives every run file and card again. Returns the files that could not be used.
pub fn everything(writer: &Writer) -> Result<Vec<Unreadable>, StoreError> {
    let store = writer.store;
    let mut problems = Vec::new();
    let measurements = readable(store.each_measurement(), &mut problems);
    let measurements = Vec::from_iter(measurements.map(|it| MeasurementSource::from(&it)));
    let ids = measurements.iter().map(|it| &*it.id).collect();
    let (places, protected) = adopt::all(writer, &ids, &mut problems)?;

    let imported_runs = records_below(&store.root.join(IMPORTED).join(DEVICE_RUNS), 4);
    let mut imported_runs = Vec::from_iter(readable(imported_runs, &mut problems));
    imported_runs.sort_by(|(a, _), (b, _)| a.file_name().cmp(&b.file_name()));
    let placed = |(path, file): (PathBuf, _)| Some((RunFilePlace::of_import(&path)?, file));
    let (run_files, cards) = derive(Sources {
        run_files: imported_runs.into_iter().filter_map(placed).collect(),
        cards: imports(store, CARDS, &mut problems),
        tables: imports(store, CROSS_RUNTIME, &mut problems),
        measurements,
        folders: BTreeMap::new(),
    });
    // Removing comes first, since a file that leaves may be of another runtime than one that arrives.
    for stale in places.iter().filter(|place| !run_files.contains_key(place)) {
        writer.remove(&stale.path())?;
    }
    write(writer, &run_files, &cards, &protected).map(|()| problems)
}

fn write(
    writer: &Writer,
    run_files: &BTreeMap<RunFilePlace, RunFile>,
    cards: &[Card],
    protected: &BTreeSet<PathBuf>,
) -> Result<(), StoreError> {
    let run_files = run_files.iter().map(|(at, file)| (at.path(), file.json()));
    let cards = cards.iter().map(|card| {
        if card.artifacts.is_empty() {
            (layout::draft_card(&card.model.id), card.json())
        } else {
            (layout::card(&card.model.id), card.json())
        }
    });
    (run_files.chain(cards))
        .filter(|(path, _)| !protected.contains(path))
        .try_for_each(|(path, json)| writer.put(&path, &json))
}

fn read_draft(store: &Store, id: &str) -> Option<Card> {
    serde_json::from_slice(&read_bytes(&store.root.join(layout::draft_card(id))).ok()?).ok()
}

fn read_if_there<T: Record>(path: &Path) -> Result<Option<T>, Unreadable> {
    path.exists().then(|| T::read(path)).transpose()
}

/// The imported cards or tables of every model.
fn imports<T: Record>(store: &Store, kind: &str, problems: &mut Vec<Unreadable>) -> Vec<T> {
    let records = records_below(&store.root.join(IMPORTED).join(kind), 2);
    readable(records, problems).map(|(_, it)| it).collect()
}

/// All the files of a folder are of one runtime, so the first that can be read tells which.
fn runtime_of_folder(store: &Store, place: &RunFilePlace) -> Option<Runtime> {
    let entries = std::fs::read_dir(store.root.join(place.folder())).ok()?;
    let paths = entries.flatten().map(|entry| entry.path());
    let mut files = paths.filter(|path| is_json(path));
    files.find_map(|path| Some(RunFile::read(&path).ok()?.results[0].env.runtime))
}
