//! Run files and cards that have no source: they were put there by hand, or their measurements
//! were deleted. Each becomes an import before anything overwrites it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::layout::{self, CARDS, DEVICE_RUNS, RunFilePlace, SET_ASIDE};
use super::read::{readable, records_below};
use super::writer::Writer;
use super::{Problem, Store, StoreError, Unreadable};
use crate::catalogue::{Card, RunFile};

/// Makes the published files safe to overwrite.
/// Returns the places of the run files, and the files that must be left as they are.
pub fn all(
    writer: &Writer,
    measurements: &BTreeSet<&str>,
    problems: &mut Vec<Unreadable>,
) -> Result<(Vec<RunFilePlace>, BTreeSet<PathBuf>), StoreError> {
    let root = &writer.store.root;
    let mut unreadable = Vec::new();
    let mut places = Vec::new();
    for found in records_below(&root.join(DEVICE_RUNS), 3) {
        let placed =
            found.and_then(|(path, file)| Ok((RunFilePlace::checked(&path, &file)?, file)));
        match placed {
            Ok((place, file)) => {
                runs(writer, &place, file, |id| measurements.contains(id))?;
                places.push(place);
            }
            Err(problem) => unreadable.push(problem),
        }
    }
    readable(writer.store.each_card(), &mut unreadable).try_for_each(|it| card(writer, &it))?;
    let mut protected = BTreeSet::new();
    for mut file in unreadable {
        let path = file.path.strip_prefix(root).unwrap_or(&file.path);
        if let Problem::Newer { .. } | Problem::Io(_) | Problem::TooLarge = file.problem {
            protected.insert(path.to_owned());
        } else {
            writer.set_aside(path)?;
            file.problem = Problem::Misplaced(format!("{}; moved to {SET_ASIDE}/", file.problem));
        }
        problems.push(file);
    }
    Ok((places, protected))
}

/// Keeps as an import the runs of `file` that are neither measured here nor imported already.
pub fn runs(
    writer: &Writer,
    place: &RunFilePlace,
    mut file: RunFile,
    is_measured: impl Fn(&str) -> bool,
) -> Result<bool, StoreError> {
    file.results
        .retain(|run| !run.measurement_id().is_some_and(&is_measured));
    if file.results.is_empty() {
        return Ok(false);
    }
    let imports = imported_runs(writer.store, place);
    let is_imported = |run| imports.iter().any(|it| it.results.contains(run));
    if file.results.iter().all(is_imported) {
        return Ok(false);
    }
    writer.keep_import(&place.imports(), &file)
}

/// Keeps a card as an import, unless the store could have derived it.
pub fn card(writer: &Writer, card: &Card) -> Result<(), StoreError> {
    if !has_sources(writer.store, card) {
        writer.keep_import(&layout::imports(CARDS, &card.model.id), card)?;
    }
    Ok(())
}

/// Whether the store holds anything from which it could have derived this card.
pub fn has_sources(store: &Store, card: &Card) -> bool {
    let imports = store.root.join(layout::imports(CARDS, &card.model.id));
    let mut cited = card.measurement_ids();
    cited.any(|(_, id)| store.folder(id).exists()) || imports.exists()
}

/// The run files that were imported to a place, the earliest first.
pub fn imported_runs(store: &Store, place: &RunFilePlace) -> Vec<RunFile> {
    let imports = records_below(&store.root.join(place.imports()), 1);
    imports.flatten().map(|(_, file)| file).collect()
}
