//! Taking in records from elsewhere: single files, a catalogue, or another store.

use std::path::{Path, PathBuf};

use super::document::Record;
use super::layout::{self, CARDS, CROSS_RUNTIME, MEASUREMENT_FILE, Place, is_plain_name};
use super::read::below;
use super::writer::{Flush, Writer};
use super::{CrossRuntimeRows, Document, Problem, Store, StoreError, Unreadable, adopt, refresh};
use crate::catalogue::RunFile;
use crate::record::Measurement;

/// A valid record on its way in.
pub struct Incoming {
    pub document: Document,
    pub path: PathBuf,
    /// The file or folder that was asked for, in which it was found.
    pub tree: PathBuf,
}

/// What came of an import.
#[derive(Debug, Default)]
pub struct Imported {
    pub new: usize,
    /// Records that the store had already, or that it derives from others.
    pub known: usize,
    /// Incoming records that have no place in a store.
    pub refused: Vec<Unreadable>,
    /// The store's own files that could not be used.
    pub passed_over: Vec<Unreadable>,
}

impl Store {
    /// Keeps each record that is new, then brings every derived file up to date.
    pub fn import(&self, mut records: Vec<Incoming>) -> Result<Imported, StoreError> {
        // Sources go first, so that another store's derived files are recognised as such.
        records.sort_by_key(|record| match record.document {
            Document::Measurement(_) => 0,
            _ if layout::is_original(&record.path) => 1,
            _ => 2,
        });
        self.write(|writer| {
            let mut imported = Imported::default();
            for record in records {
                match take(writer, record) {
                    Ok(true) => imported.new += 1,
                    Ok(false) => imported.known += 1,
                    Err(StoreError::Unreadable(refused)) => imported.refused.push(refused),
                    Err(error) => return Err(error),
                }
            }
            imported.passed_over = refresh::everything(writer)?;
            Ok(imported)
        })
    }

    /// Whether the model has a card. That needs the sha256 of one of its files.
    pub fn has_card(&self, model_id: &str) -> bool {
        self.root.join(layout::card(model_id)).exists()
    }
}

fn take(
    writer: &Writer,
    Incoming {
        document,
        path,
        tree,
    }: Incoming,
) -> Result<bool, StoreError> {
    // The store in which the file lies, if that whole store is being imported.
    let source = |depth| {
        path.ancestors()
            .nth(depth)
            .filter(|root| root.starts_with(&tree))
            .map(Store::at)
    };
    match document {
        Document::Measurement(measurement) => take_measurement(writer, &measurement, &path),
        Document::CrossRuntime(table) => take_rows(writer, &table, &path),
        Document::Card(card)
            if source(3).is_some_and(|source| adopt::has_sources(&source, &card)) =>
        {
            Ok(false)
        }
        Document::Card(card) => {
            fits(&card.model.id, &path)?;
            writer.keep_import(&layout::originals(CARDS, &card.model.id), &*card)
        }
        Document::RunFile(file) => {
            let place = place_of(&file, &path)?;
            let is_measured = |id: &str| writer.store.folder(id).exists();
            let is_derived = file
                .results
                .iter()
                .any(|run| run.measurement_id().is_some_and(is_measured))
                || source(4).is_some_and(|source| source.root.join(place.originals()).exists());
            if is_derived {
                adopt::runs(writer, &place, file, is_measured)
            } else {
                writer.keep_import(&place.originals(), &file)
            }
        }
    }
}

fn take_measurement(
    writer: &Writer,
    measurement: &Measurement,
    path: &Path,
) -> Result<bool, StoreError> {
    if writer.holds(&measurement.id)? {
        return Ok(false);
    }
    let mut logs = Vec::new();
    if let Some(folder) = path.parent().filter(|_| path.ends_with(MEASUREMENT_FILE)) {
        let folder = Path::new(".").join(folder);
        // A folder of another name is not the measurement's own, and a link may lead anywhere.
        let is_own = folder
            .canonicalize()
            .is_ok_and(|folder| folder.ends_with(&measurement.id));
        for file in below(&folder, 1).filter(|_| is_own) {
            let file = file?;
            let name = file
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            if name != MEASUREMENT_FILE && file.is_file() && !file.is_symlink() {
                logs.push((name, file));
            }
        }
    }
    // The file's own bytes keep the fields that a later release of the same format may have added.
    let json = std::fs::read(path).map_err(|error| Problem::Io(error).at(path))?;
    let json = if Measurement::parse(&json).is_ok() {
        json
    } else {
        measurement.json()
    };
    writer.put_measurement(&measurement.id, &json, &logs, Flush::Later)?;
    Ok(true)
}

fn take_rows(writer: &Writer, table: &CrossRuntimeRows, path: &Path) -> Result<bool, StoreError> {
    fits(&table.model_id, path)?;
    writer.keep_import(&layout::originals(CROSS_RUNTIME, &table.model_id), table)
}

/// A run file keeps the folders that it came in, where the format allows it there.
fn place_of(file: &RunFile, path: &Path) -> Result<Place, Unreadable> {
    let own = Place::for_file(file);
    let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let stated = Place::in_path(&whole).or_else(|| Place::of_original(&whole));
    let place = match stated.filter(|stated| stated.version == own.version) {
        Some(stated) => Place {
            date: stated.date,
            ..own
        },
        None => own,
    };
    place.admits(file).map_err(|problem| problem.at(path))?;
    fits(&place.version, path)
        .and(fits(&place.file_name, path))
        .map(|()| place)
}

fn fits(name: &str, path: &Path) -> Result<(), Unreadable> {
    if is_plain_name(name) {
        return Ok(());
    }
    Err(Problem::Misplaced(format!(
        "{name:?} cannot name a file or folder of the store"
    ))
    .at(path))
}
