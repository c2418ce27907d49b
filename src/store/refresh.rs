//! Keeps `device_runs/` and `cards/` up to date: collects their sources, derives them and writes them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::derive::{self, Measured, Sources};
use super::document::{Record, read_bytes};
use super::layout::{self, CARDS, CROSS_RUNTIME, DEVICE_RUNS, IMPORTED, Place};
use super::read::{is_json, records_below};
use super::writer::Writer;
use super::{Found, Store, StoreError, Unreadable, adopt};
use crate::catalogue::{Card, Published, RunFile};
use crate::record::{Measurement, Runtime};

/// The run file and the card that a new measurement belongs in, as they are now.
pub struct Neighbours {
    /// The measurement's place, and the run file that is there.
    run_file: Option<(Place, Option<RunFile>)>,
    card: Option<Card>,
    /// The measurements that the run file cites, and those that the card cites for later days.
    pub measurements: Vec<Measurement>,
    sources: Sources,
}

impl Neighbours {
    /// Reads nothing else, however large the store.
    pub fn of(store: &Store, new: &Measurement) -> Result<Self, Unreadable> {
        let (mut sources, mut run_file) = (Sources::default(), None);
        if let Some(Published::RunFile(mut file)) = Published::of(new) {
            let mut place = Place::for_file(&file);
            derive::settle(&mut place, &mut file, |place, own| {
                let held = runtime_of_folder(store, place).unwrap_or(own);
                *sources.folders.entry(place.folder()).or_insert(held)
            });
            let old: Option<RunFile> = read_if_there(&store.root.join(place.path()))?;
            run_file = Some((place, old));
        }
        let card: Option<Card> = read_if_there(&store.root.join(layout::card(&new.model.id)))?;
        let card = card.or_else(|| read_draft(store, &new.model.id));
        let runs = run_file
            .iter()
            .flat_map(|(_, old)| old)
            .flat_map(|old| &old.results);
        let on_card = card.iter().flat_map(Card::measurement_ids);
        let recent = on_card
            .filter(|(date, _)| ***date >= *new.date)
            .map(|(_, id)| id);
        let ids = BTreeSet::from_iter(runs.filter_map(|run| run.measurement_id()).chain(recent));
        let measurements = ids
            .into_iter()
            .filter_map(|id| store.measurement(id))
            .collect();
        Ok(Self {
            run_file,
            card,
            measurements,
            sources,
        })
    }

    /// Derives the run file and the card again, with the new measurement.
    pub fn update(mut self, writer: &Writer, new: &Measurement) -> Result<(), StoreError> {
        let (store, sources) = (writer.store, &mut self.sources);
        let find = |id: &str| self.measurements.iter().find(|it| it.id == id);
        // The other side of `--against` may have to be ordered after the new measurement.
        let is_other_side = |it: &Measurement| new.pairing.is_some() && it.sitting == new.sitting;
        if let Some((place, old)) = self.run_file {
            for run in old.iter().flat_map(|old| &old.results) {
                let Some(cited) = run.measurement_id().and_then(find) else {
                    continue;
                };
                let mut earlier = Measured::from(cited);
                earlier.model.take_if(|_| !is_other_side(cited));
                // The run as it was published, with any mark on its version.
                if let Some(Published::RunFile(file)) = &mut earlier.published {
                    file.results = vec![run.clone()];
                }
                sources.measured.push(earlier);
            }
            if let Some(old) = old {
                adopt::runs(writer, &place, old, |id| find(id).is_some())?;
            }
            let imported = adopt::original_runs(store, &place).into_iter();
            sources.run_files = imported.map(|file| (place.clone(), file)).collect();
        } else {
            let on_card = self
                .measurements
                .iter()
                .filter(|it| !it.engine.runtime.has_run_files());
            sources
                .measured
                .extend(on_card.filter(|it| is_other_side(it)).map(Measured::from));
        }
        if let Some(card) = self.card.as_ref().filter(|card| !card.artifacts.is_empty()) {
            adopt::card(writer, card)?;
        }
        sources.cards.extend(self.card);
        sources.measured.push(new.into());
        let (run_files, cards) = derive::derive(self.sources);
        write(writer, &run_files, &cards, &BTreeSet::new())
    }
}

/// Whether published files have been deleted, so that a new measurement cannot be added to them.
pub fn lacks_published_files(store: &Store, new: &Measurement) -> bool {
    let exists = |path: &Path| store.root.join(path).exists();
    let model = &new.model;
    let has_imports = [CARDS, CROSS_RUNTIME]
        .iter()
        .any(|kind| exists(&layout::originals(kind, &model.id)));
    let lacks_card = model.sha256.is_some() && !exists(&layout::card(&model.id));
    let folder = if new.engine.runtime.has_run_files() {
        DEVICE_RUNS
    } else {
        CARDS
    };
    !exists(folder.as_ref()) || (has_imports && lacks_card)
}

/// Derives every run file and card again. Returns the files that had to be passed over.
pub fn everything(writer: &Writer) -> Result<Vec<Unreadable>, StoreError> {
    let store = writer.store;
    let mut problems = Vec::new();
    let measured = store.each_measurement().map(|it| Ok(Measured::from(&it?)));
    let measured = Found::from_iter(measured).noting(&mut problems);
    let ids = measured.iter().map(|it| &*it.id).collect();
    let (places, protected) = adopt::all(writer, &ids, &mut problems)?;

    let mut imported = originals::<RunFile>(store, DEVICE_RUNS, 4, &mut problems);
    imported.sort_by(|(a, _), (b, _)| a.file_name().cmp(&b.file_name()));
    let placed = |(path, file): (PathBuf, _)| Some((Place::of_original(&path)?, file));
    let (run_files, cards) = derive::derive(Sources {
        run_files: imported.into_iter().filter_map(placed).collect(),
        cards: originals(store, CARDS, 2, &mut problems)
            .into_iter()
            .map(|(_, it)| it)
            .collect(),
        tables: originals(store, CROSS_RUNTIME, 2, &mut problems)
            .into_iter()
            .map(|(_, it)| it)
            .collect(),
        measured,
        folders: Default::default(),
    });
    // Removing comes first, since a file that leaves may be of another runtime than one that arrives.
    for stale in places.iter().filter(|place| !run_files.contains_key(place)) {
        writer.remove(&stale.path())?;
    }
    write(writer, &run_files, &cards, &protected).map(|()| problems)
}

fn write(
    writer: &Writer,
    run_files: &BTreeMap<Place, RunFile>,
    cards: &[Card],
    protected: &BTreeSet<PathBuf>,
) -> Result<(), StoreError> {
    let run_files = run_files
        .iter()
        .map(|(place, file)| (place.path(), file.json()));
    let cards = cards.iter().map(|card| match card.artifacts.is_empty() {
        true => (layout::draft_card(&card.model.id), card.json()),
        false => (layout::card(&card.model.id), card.json()),
    });
    let mut files = run_files
        .chain(cards)
        .filter(|(path, _)| !protected.contains(path));
    files.try_for_each(|(path, json)| writer.put(&path, &json))
}

fn read_draft(store: &Store, id: &str) -> Option<Card> {
    serde_json::from_slice(&read_bytes(&store.root.join(layout::draft_card(id))).ok()?).ok()
}

fn read_if_there<T: Record>(path: &Path) -> Result<Option<T>, Unreadable> {
    path.exists().then(|| T::read(path)).transpose()
}

fn originals<T: Record>(
    store: &Store,
    kind: &str,
    depth: usize,
    problems: &mut Vec<Unreadable>,
) -> Vec<(PathBuf, T)> {
    Found::from_iter(records_below(&store.root.join(IMPORTED).join(kind), depth)).noting(problems)
}

/// All the files of a folder are of one runtime, so the first that can be read tells which.
fn runtime_of_folder(store: &Store, place: &Place) -> Option<Runtime> {
    let entries = std::fs::read_dir(store.root.join(place.folder())).ok()?;
    let mut paths = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| is_json(path));
    paths.find_map(|path| Some(RunFile::read(&path).ok()?.results[0].env.runtime))
}
