//! Reads the store. A bad file is reported, and the others are still read.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::document::Record;
use super::layout::{CARD_FILE, CARDS, MEASUREMENT_FILE, MEASUREMENTS, is_plain_name};
use super::{Problem, Store, Unreadable};
use crate::catalogue::Card;
use crate::record::Measurement;

/// What could be read, and what could not.
#[derive(Debug)]
pub struct Found<T> {
    pub items: Vec<T>,
    pub unreadable: Vec<Unreadable>,
}

impl<T> FromIterator<Result<T, Unreadable>> for Found<T> {
    fn from_iter<I: IntoIterator<Item = Result<T, Unreadable>>>(results: I) -> Self {
        let (mut items, mut unreadable) = (Vec::new(), Vec::new());
        for result in results {
            match result {
                Ok(item) => items.push(item),
                Err(error) => unreadable.push(error),
            }
        }
        Self { items, unreadable }
    }
}

impl<T> Found<T> {
    /// The items; what was unreadable joins `problems`.
    pub fn noting(self, problems: &mut Vec<Unreadable>) -> Vec<T> {
        problems.extend(self.unreadable);
        self.items
    }
}

impl Store {
    /// Every measurement, the earliest first.
    pub fn measurements(&self) -> Found<Measurement> {
        let mut found: Found<_> = self.each_measurement().collect();
        found.items.sort_by(|a, b| a.moment().cmp(&b.moment()));
        found
    }

    /// The measurements of one `bench run`, the earliest first.
    pub fn measurements_of_run(&self, id: &str) -> Found<Measurement> {
        let mut found = self.measurements();
        found
            .items
            .retain(|measurement| measurement.sitting.as_deref() == Some(id));
        found
    }

    /// Every card, by model id.
    pub fn cards(&self) -> Found<Card> {
        let paths = below(&self.root.join(CARDS), 2);
        let is_card = |path: &Result<PathBuf, _>| {
            path.as_ref().map_or(true, |path| path.ends_with(CARD_FILE))
        };
        paths
            .filter(is_card)
            .map(|path| Card::read(&path?))
            .collect()
    }

    /// In no useful order, and one in memory at a time.
    pub(super) fn each_measurement(&self) -> impl Iterator<Item = Result<Measurement, Unreadable>> {
        let folders = below(&self.root.join(MEASUREMENTS), 1);
        let is_folder =
            |path: &Result<PathBuf, _>| path.as_ref().map_or(true, |path| path.is_dir());
        folders
            .filter(is_folder)
            .map(|folder| read_measurement(&folder?.join(MEASUREMENT_FILE)))
    }

    pub(super) fn measurement(&self, id: &str) -> Option<Measurement> {
        let path = is_plain_name(id).then(|| self.folder(id).join(MEASUREMENT_FILE))?;
        read_measurement(&path).ok()
    }
}

fn read_measurement(path: &Path) -> Result<Measurement, Unreadable> {
    let measurement = Measurement::read(path)?;
    folder_is_named(path, &measurement.id).map(|()| measurement)
}

pub(super) fn folder_is_named(file: &Path, name: &str) -> Result<(), Unreadable> {
    if file.parent().is_some_and(|folder| folder.ends_with(name)) {
        return Ok(());
    }
    Err(Problem::Misplaced(format!("its folder must be named {name}")).at(file))
}

/// The records that lie exactly `depth` levels below a folder, in the order of their paths.
pub(super) fn records_below<T: Record>(
    folder: &Path,
    depth: usize,
) -> impl Iterator<Item = Result<(PathBuf, T), Unreadable>> + use<T> {
    let paths =
        below(folder, depth).filter(|path| path.as_ref().map_or(true, |path| is_json(path)));
    paths.map(|path| path.and_then(|path| T::read(&path).map(|record| (path, record))))
}

pub(super) fn is_json(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "json")
}

/// The visible entries at that depth, in the order of their paths. A missing folder has none.
pub(super) fn below(
    folder: &Path,
    depth: usize,
) -> impl Iterator<Item = Result<PathBuf, Unreadable>> + use<> {
    let tree = folder
        .exists()
        .then(|| sorted_tree(folder).min_depth(depth).max_depth(depth));
    let entries = tree
        .into_iter()
        .flat_map(|tree| tree.into_iter().filter_entry(|entry| !is_hidden(entry)));
    entries.map(|entry| entry.map(DirEntry::into_path).map_err(Unreadable::from))
}

/// Every file at or below a folder, except hidden ones such as the `._*` files of macOS.
pub fn visible_files(folder: &Path) -> Vec<PathBuf> {
    let entries = sorted_tree(folder)
        .into_iter()
        .filter_entry(|entry| !is_hidden(entry));
    let files = entries
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files.map(DirEntry::into_path).collect()
}

pub(super) fn sorted_tree(folder: &Path) -> WalkDir {
    WalkDir::new(folder)
        .follow_links(true)
        .sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()))
}

pub(super) fn is_hidden(entry: &DirEntry) -> bool {
    entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
}

impl From<walkdir::Error> for Unreadable {
    fn from(error: walkdir::Error) -> Self {
        let path = error.path().map(Path::to_owned).unwrap_or_default();
        Problem::Io(error.into()).at(&path)
    }
}
