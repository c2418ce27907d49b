//! Run files and cards that have no source: they were put there by hand, or their measurements
//! were deleted. Each becomes an import before anything overwrites it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::layout::{self, CARDS, DEVICE_RUNS, Place};
use super::read::records_below;
use super::writer::Writer;
use super::{Found, Problem, Store, StoreError, Unreadable};
use crate::catalogue::{Card, RunFile};

/// Makes the published files safe to overwrite.
/// Returns the places of the run files, and the files that must be left as they are.
pub fn all(
    writer: &Writer,
    measurements: &BTreeSet<&str>,
    problems: &mut Vec<Unreadable>,
) -> Result<(Vec<Place>, BTreeSet<PathBuf>), StoreError> {
    let root = &writer.store.root;
    let mut unreadable = Vec::new();
    let mut places = Vec::new();
    for (path, file) in
        Found::from_iter(records_below(&root.join(DEVICE_RUNS), 3)).noting(&mut unreadable)
    {
        match Place::checked(&path, &file) {
            Ok(place) => {
                runs(writer, &place, file, |id| measurements.contains(id))?;
                places.push(place);
            }
            Err(problem) => unreadable.push(problem.at(&path)),
        }
    }
    for card in writer.store.cards().noting(&mut unreadable) {
        self::card(writer, &card)?;
    }
    let mut protected = BTreeSet::new();
    for mut file in unreadable {
        let path = file
            .path
            .strip_prefix(root)
            .unwrap_or(&file.path)
            .to_owned();
        if matches!(
            file.problem,
            Problem::Newer { .. } | Problem::Io(_) | Problem::TooLarge
        ) {
            protected.insert(path);
        } else {
            writer.set_aside(&path)?;
            file.problem =
                Problem::Misplaced(format!("{}; moved to {}/", file.problem, layout::SET_ASIDE));
        }
        problems.push(file);
    }
    Ok((places, protected))
}

/// Keeps as an import the runs of `file` that are neither measured here nor imported already.
pub fn runs(
    writer: &Writer,
    place: &Place,
    mut file: RunFile,
    is_measured: impl Fn(&str) -> bool,
) -> Result<bool, StoreError> {
    file.results
        .retain(|run| !run.measurement_id().is_some_and(&is_measured));
    if file.results.is_empty() {
        return Ok(false);
    }
    let originals = original_runs(writer.store, place);
    let is_imported = |run| originals.iter().any(|it| it.results.contains(run));
    if file.results.iter().all(is_imported) {
        return Ok(false);
    }
    writer.keep_import(&place.originals(), &file)
}

/// Keeps a card as an import, unless the store could have derived it.
pub fn card(writer: &Writer, card: &Card) -> Result<(), StoreError> {
    if !has_sources(writer.store, card) {
        writer.keep_import(&layout::originals(CARDS, &card.model.id), card)?;
    }
    Ok(())
}

/// Whether the store holds anything from which it could have derived this card.
pub fn has_sources(store: &Store, card: &Card) -> bool {
    card.measurement_ids()
        .any(|(_, id)| store.folder(id).exists())
        || store
            .root
            .join(layout::originals(CARDS, &card.model.id))
            .exists()
}

/// The run files that were imported to a place, the earliest first.
pub fn original_runs(store: &Store, place: &Place) -> Vec<RunFile> {
    let originals = records_below(&store.root.join(place.originals()), 1);
    originals.flatten().map(|(_, file)| file).collect()
}
