//! Taking in records from elsewhere: single files, a catalogue, or another store.

use std::path::{Path, PathBuf};

use super::layout::{self, CARDS, CROSS_RUNTIME, MEASUREMENT_FILE, RunFilePlace, is_plain_name};
use super::read::below;
use super::record::{Record, read_bytes};
use super::writer::{Flush, Writer};
use super::{Document, Problem, Store, StoreError, Unreadable, adopt, refresh};
use crate::catalogue::{PublishedRun, RunFile};
use crate::record::Measurement;

/// A valid record on its way in.
pub struct Incoming {
    pub document: Document,
    pub path: PathBuf,
    /// The file or folder that was asked for, in which it was found.
    pub tree: PathBuf,
}

/// The outcome of an import.
#[derive(Debug, Default)]
pub struct Imported {
    pub new: usize,
    /// Records that the store had already, or that it derives from others.
    pub known: usize,
    /// Incoming records that were refused, then the store's own files that could not be used.
    pub problems: Vec<Unreadable>,
}

impl Store {
    /// Keeps each record that is new, then brings every derived file up to date.
    pub fn import(&self, mut records: Vec<Incoming>) -> Result<Imported, StoreError> {
        // Sources go first, so that another store's derived files are recognised as such.
        records.sort_by_key(|record| {
            let is_measurement = matches!(record.document, Document::Measurement(_));
            let is_source = is_measurement || layout::is_kept_import(&record.path);
            (!is_source, !is_measurement)
        });
        self.write(|writer| {
            let mut imported = Imported::default();
            for record in records {
                match take(writer, record) {
                    Ok(true) => imported.new += 1,
                    Ok(false) => imported.known += 1,
                    Err(StoreError::Unreadable(refused)) => imported.problems.push(refused),
                    Err(error) => return Err(error),
                }
            }
            imported.problems.extend(refresh::everything(writer)?);
            Ok(imported)
        })
    }

    /// Whether the model has a card. That needs the sha256 of one of its files.
    pub fn has_card(&self, model_id: &str) -> bool {
        self.root.join(layout::card(model_id)).exists()
    }
}

/// Returns whether the record was new to the store.
fn take(writer: &Writer, record: Incoming) -> Result<bool, StoreError> {
    let path = &record.path;
    // The store in which the file lies, if that whole store is being imported.
    let its_store = |depth| {
        let root = path.ancestors().nth(depth)?;
        root.starts_with(&record.tree).then(|| Store::at(root))
    };
    let folder = |kind, id| check_name(id, path).map(|()| layout::imports(kind, id));
    match record.document {
        Document::Measurement(measurement) => take_measurement(writer, &measurement, path),
        Document::CrossRuntime(ref table) => {
            writer.keep_import(&folder(CROSS_RUNTIME, &table.model_id)?, table)
        }
        Document::Card(ref card) => match its_store(3) {
            Some(store) if adopt::has_sources(&store, card) => Ok(false),
            _ => writer.keep_import(&folder(CARDS, &card.model.id)?, &**card),
        },
        Document::RunFile(file) => {
            let place = place_of(&file, path)?;
            let is_measured = |id: &str| writer.store.folder(id).exists();
            let is_derived = (file.results.iter().filter_map(PublishedRun::measurement_id))
                .any(is_measured)
                || its_store(4).is_some_and(|store| store.root.join(place.imports()).exists());
            if is_derived {
                adopt::runs(writer, &place, file, is_measured)
            } else {
                writer.keep_import(&place.imports(), &file)
            }
        }
    }
}

fn take_measurement(writer: &Writer, it: &Measurement, path: &Path) -> Result<bool, StoreError> {
    if writer.holds(&it.id)? {
        return Ok(false);
    }
    // The file's own bytes keep the fields that a later release of the same format may have added.
    let own_bytes = read_bytes(path).map_err(|problem| problem.at(path))?;
    let json = Measurement::parse(&own_bytes).map_or_else(|_| it.json(), |_| own_bytes);
    writer.put_measurement(&it.id, &json, &logs_beside(path, &it.id)?, Flush::Later)?;
    Ok(true)
}

/// The names and paths of the other files in a measurement's folder.
fn logs_beside(path: &Path, id: &str) -> Result<Vec<(String, PathBuf)>, Unreadable> {
    // A folder of another name is not the measurement's own, and a link may lead anywhere.
    let folder = Path::new(".").join(path.parent().unwrap_or(path));
    if !path.ends_with(MEASUREMENT_FILE) || !folder.canonicalize().is_ok_and(|it| it.ends_with(id))
    {
        return Ok(Vec::new());
    }
    let is_log = |it: &Path| it.is_file() && !it.is_symlink() && !it.ends_with(MEASUREMENT_FILE);
    let with_name = |log: PathBuf| {
        let name = log.file_name().unwrap_or_default();
        (name.to_string_lossy().into_owned(), log)
    };
    let logs = below(&folder, 1, is_log);
    logs.map(|log| log.map(with_name)).collect()
}

/// A run file keeps the folders that it came in, where the format allows it there.
fn place_of(file: &RunFile, path: &Path) -> Result<RunFilePlace, Unreadable> {
    let mut place = RunFilePlace::for_file(file);
    let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let stated = RunFilePlace::in_path(&whole).or_else(|| RunFilePlace::of_import(&whole));
    if let Some(stated) = stated.filter(|stated| stated.version == place.version) {
        place.date = stated.date;
    }
    place.allows(file).map_err(|problem| problem.at(path))?;
    check_name(&place.version, path)?;
    check_name(&place.file_name, path)?;
    Ok(place)
}

fn check_name(name: &str, path: &Path) -> Result<(), Unreadable> {
    if is_plain_name(name) {
        return Ok(());
    }
    let cause = format!("{name:?} cannot name a file or folder of the store");
    Err(Problem::Misplaced(cause).at(path))
}
