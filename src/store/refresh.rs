//! Keeps `device_runs/` and `cards/` in step with their sources.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::document::{Record, read_bytes};
use super::layout::{self, CARDS, CROSS_RUNTIME, DEVICE_RUNS, IMPORTED, Place};
use super::read::{is_json, records_below};
use super::writer::Writer;
use super::{
    CrossRuntimeRows, Found, Problem, Store, StoreError, Unreadable, adopt, derive_card,
    derive_runs,
};
use crate::catalogue::{Card, ModelId, RunFile};
use crate::record::{Measurement, Runtime};

/// Updates one run file and one card, reading only what they are made of.
pub fn after_adding(writer: &Writer, measurement: &Measurement) -> Result<(), StoreError> {
    let there = |path: &Path| writer.store.root.join(path).exists();
    let model = &measurement.model.id;
    let has_imports = [CARDS, CROSS_RUNTIME]
        .iter()
        .any(|kind| there(&layout::originals(kind, model)));
    let lacks_card = measurement.model.sha256.is_some() && !there(&layout::card(model));
    // What is missing may have been deleted, and then it cannot be built upon.
    if !there(DEVICE_RUNS.as_ref()) || (has_imports && lacks_card) {
        return everything(writer).map(drop);
    }
    match update_cell(writer, measurement) {
        Err(StoreError::Unreadable(Unreadable { problem, .. }))
            if !matches!(problem, Problem::Newer { .. }) =>
        {
            everything(writer).map(drop)
        }
        done => done,
    }
}

fn update_cell(writer: &Writer, measurement: &Measurement) -> Result<(), StoreError> {
    let store = writer.store;
    let Some(mut added) = derive_runs::file_of(measurement) else {
        return Ok(());
    };
    let mut place = Place::for_file(&added);
    while runtime_of_snapshot(store, &place).is_some_and(|held| held != measurement.engine.runtime)
    {
        derive_runs::step_aside(&mut place, &mut added);
    }

    let mut own = vec![(measurement.clone(), added.clone())];
    if let Some(old) = read_if_there::<RunFile>(&store.root.join(place.path()))? {
        let cited = old
            .results
            .iter()
            .filter_map(|run| Some((run, store.measurement(run.measurement_id()?)?)));
        for (run, earlier) in cited {
            let file = derive_runs::file_of(&earlier).map(|file| RunFile {
                results: vec![run.clone()],
                ..file
            });
            own.extend(file.map(|file| (earlier, file)));
        }
        adopt::runs(writer, &place, old, |id| {
            own.iter().any(|(held, _)| held.id == id)
        })?;
    }
    own.sort_by(|(a, _), (b, _)| a.moment().cmp(&b.moment()));
    let mut parts = adopt::original_runs(store, &place);
    parts.extend(own.into_iter().map(|(_, file)| file));
    let Some(file) = derive_runs::merge(parts) else {
        return Ok(());
    };
    writer.put(&place.path(), &file.json())?;

    let mut card = match read_if_there::<Card>(&store.root.join(layout::card(&file.model_id)))? {
        Some(card) => adopt::card(writer, &card).map(|()| card)?,
        None => {
            read_draft(store, &file.model_id).unwrap_or_else(|| derive_card::blank(&file.model_id))
        }
    };
    derive_card::add_runs(&mut card, &place, &file);
    derive_card::add_model(&mut card, &measurement.model);
    put_card(writer, &card)
}

/// Derives every run file and card again. Returns the files that had to be passed over.
pub fn everything(writer: &Writer) -> Result<Vec<Unreadable>, StoreError> {
    let store = writer.store;
    let mut problems = Vec::new();
    let measured = store.each_measurement().map(|measurement| {
        let measurement = measurement?;
        let (date, time, id) = measurement.moment();
        let moment = (date.to_owned(), time.map(str::to_owned), id.to_owned());
        Ok((
            moment,
            derive_runs::file_of(&measurement),
            measurement.model,
        ))
    });
    let mut measured = Found::from_iter(measured).noting(&mut problems);
    measured.sort_by(|a, b| a.0.cmp(&b.0));
    let ids: BTreeSet<&str> = measured
        .iter()
        .map(|((_, _, id), ..)| id.as_str())
        .collect();
    let (mut stale, untouchable) = adopt::take_stock(writer, &ids, &mut problems)?;

    let mut imported = read_originals::<RunFile>(store, DEVICE_RUNS, 4, &mut problems);
    imported.sort_by(|(a, _), (b, _)| a.file_name().cmp(&b.file_name()));
    let imported = imported
        .into_iter()
        .filter_map(|(path, file)| Some((Place::of_original(&path)?, file)));
    let (files, models): (Vec<_>, Vec<_>) = measured
        .into_iter()
        .map(|(_, file, model)| (file, model))
        .unzip();
    let own = files
        .into_iter()
        .flatten()
        .map(|file| (Place::for_file(&file), file));
    let run_files = gather(imported.chain(own));

    let mut cards: BTreeMap<String, Card> = BTreeMap::new();
    fn card_of<'a>(cards: &'a mut BTreeMap<String, Card>, id: &ModelId) -> &'a mut Card {
        cards
            .entry(id.to_string())
            .or_insert_with(|| derive_card::blank(id))
    }
    for (_, card) in read_originals::<Card>(store, CARDS, 2, &mut problems) {
        derive_card::add_card(card_of(&mut cards, &card.model.id), card);
    }
    for (_, table) in read_originals::<CrossRuntimeRows>(store, CROSS_RUNTIME, 2, &mut problems) {
        derive_card::merge_rows(
            &mut card_of(&mut cards, &table.model_id).cross_runtime,
            table.rows,
        );
    }
    for (place, file) in &run_files {
        derive_card::add_runs(card_of(&mut cards, &file.model_id), place, file);
    }
    for model in &models {
        if let Some(card) = cards.get_mut(&model.id) {
            derive_card::add_model(card, model);
        }
    }

    // First, since a file that has to leave may be of the other runtime than one that arrives.
    stale.retain(|place| !run_files.contains_key(place));
    stale
        .iter()
        .try_for_each(|place| writer.remove(&place.path()))?;
    for (place, file) in run_files
        .iter()
        .filter(|(place, _)| !untouchable.contains(&place.path()))
    {
        writer.put(&place.path(), &file.json())?;
    }
    for card in cards
        .values()
        .filter(|card| !untouchable.contains(&layout::card(&card.model.id)))
    {
        put_card(writer, card)?;
    }
    Ok(problems)
}

/// Merges the files of each place. The first to come to a folder decides whose runtime it is.
fn gather(files: impl Iterator<Item = (Place, RunFile)>) -> BTreeMap<Place, RunFile> {
    let mut runtimes: BTreeMap<PathBuf, Runtime> = BTreeMap::new();
    let mut places: BTreeMap<Place, Vec<RunFile>> = BTreeMap::new();
    for (mut place, mut file) in files {
        let runtime = file.results[0].env.runtime;
        while *runtimes.entry(place.snapshot()).or_insert(runtime) != runtime {
            derive_runs::step_aside(&mut place, &mut file);
        }
        places.entry(place).or_default().push(file);
    }
    let merged = places
        .into_iter()
        .map(|(place, parts)| Some((place, derive_runs::merge(parts)?)));
    merged.flatten().collect()
}

fn put_card(writer: &Writer, card: &Card) -> Result<(), StoreError> {
    let place = if card.artifacts.is_empty() {
        layout::draft_card
    } else {
        layout::card
    };
    writer.put(&place(&card.model.id), &card.json())
}

fn read_draft(store: &Store, id: &str) -> Option<Card> {
    serde_json::from_slice(&read_bytes(&store.root.join(layout::draft_card(id))).ok()?).ok()
}

fn read_if_there<T: Record>(path: &Path) -> Result<Option<T>, Unreadable> {
    path.exists().then(|| T::read(path)).transpose()
}

fn read_originals<T: Record>(
    store: &Store,
    kind: &str,
    depth: usize,
    problems: &mut Vec<Unreadable>,
) -> Vec<(PathBuf, T)> {
    Found::from_iter(records_below(&store.root.join(IMPORTED).join(kind), depth)).noting(problems)
}

/// One file tells for its whole folder.
fn runtime_of_snapshot(store: &Store, place: &Place) -> Option<Runtime> {
    let entries = std::fs::read_dir(store.root.join(place.snapshot())).ok()?;
    let mut paths = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| is_json(path));
    paths.find_map(|path| Some(RunFile::read(&path).ok()?.results[0].env.runtime))
}
