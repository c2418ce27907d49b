//! Reads the store. A bad file is reported, and the others are still read.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, FilterEntry, WalkDir};

use super::layout::{CARD_FILE, CARDS, MEASUREMENT_FILE, MEASUREMENTS, is_plain_name};
use super::record::Record;
use super::{Problem, Store, Unreadable};
use crate::catalogue::Card;
use crate::record::Measurement;

/// The measurements that could be read, the earliest first, and the files that could not.
pub struct Measurements {
    pub items: Vec<Measurement>,
    pub unreadable: Vec<Unreadable>,
}

impl Store {
    pub fn measurements(&self) -> Measurements {
        self.measurements_where(|_| true)
    }

    /// The measurements of one `bench run`.
    pub fn measurements_of_run(&self, id: &str) -> Measurements {
        self.measurements_where(|it| it.run_id.as_deref() == Some(id))
    }

    fn measurements_where(&self, is_wanted: impl Fn(&Measurement) -> bool) -> Measurements {
        let mut unreadable = Vec::new();
        let all = readable(self.each_measurement(), &mut unreadable);
        let mut items = Vec::from_iter(all.filter(is_wanted));
        items.sort_by(|a, b| a.moment().cmp(&b.moment()));
        Measurements { items, unreadable }
    }

    /// In no useful order, and one in memory at a time.
    pub(super) fn each_measurement(&self) -> impl Iterator<Item = Result<Measurement, Unreadable>> {
        let folders = below(&self.root.join(MEASUREMENTS), 1, Path::is_dir);
        folders.map(|folder| read_measurement(&folder?))
    }

    pub(super) fn each_card(&self) -> impl Iterator<Item = Result<Card, Unreadable>> {
        let paths = below(&self.root.join(CARDS), 2, |path| path.ends_with(CARD_FILE));
        paths.map(|path| Card::read(&path?))
    }

    pub(super) fn measurement(&self, id: &str) -> Option<Measurement> {
        read_measurement(&is_plain_name(id).then(|| self.folder(id))?).ok()
    }
}

/// The items that could be read. The others are added to `problems`.
pub(super) fn readable<T>(
    items: impl Iterator<Item = Result<T, Unreadable>>,
    problems: &mut Vec<Unreadable>,
) -> impl Iterator<Item = T> {
    items.filter_map(|item| item.map_err(|problem| problems.push(problem)).ok())
}

fn read_measurement(folder: &Path) -> Result<Measurement, Unreadable> {
    let path = folder.join(MEASUREMENT_FILE);
    let measurement = Measurement::read(&path)?;
    folder_is_named(&path, &measurement.id).map(|()| measurement)
}

pub(super) fn folder_is_named(file: &Path, name: &str) -> Result<(), Unreadable> {
    if parent_is(file, name) {
        Ok(())
    } else {
        Err(Problem::Misplaced(format!("its folder must be named {name}")).at(file))
    }
}

pub(super) fn parent_is(path: &Path, name: &str) -> bool {
    path.parent().is_some_and(|parent| parent.ends_with(name))
}

pub(super) fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "json")
}

/// The records that lie exactly `depth` levels below a folder, in the order of their paths.
pub(super) fn records_below<T: Record>(
    folder: &Path,
    depth: usize,
) -> impl Iterator<Item = Result<(PathBuf, T), Unreadable>> + use<T> {
    let paths = below(folder, depth, is_json);
    paths.map(|path| path.and_then(|path| T::read(&path).map(|record| (path, record))))
}

/// The wanted entries at exactly that depth, in the order of their paths. A missing folder has none.
pub(super) fn below(
    folder: &Path,
    depth: usize,
    is_wanted: fn(&Path) -> bool,
) -> impl Iterator<Item = Result<PathBuf, Unreadable>> + use<> {
    let tree = folder.exists().then(|| visible_tree(folder, depth));
    let entries = tree.into_iter().flatten();
    entries.filter_map(move |entry| match entry {
        Ok(it) => (it.depth() == depth && is_wanted(it.path())).then(|| Ok(it.into_path())),
        Err(error) => Some(Err(error.into())),
    })
}

/// Every file at or below a folder, except hidden ones.
pub fn visible_files(folder: &Path) -> Vec<PathBuf> {
    let entries = visible_tree(folder, usize::MAX).flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(DirEntry::into_path).collect()
}

/// A folder and its contents in the order of their paths, without hidden folders and files,
/// such as the `._*` files of macOS.
pub(super) fn visible_tree(folder: &Path, max_depth: usize) -> FilterEntry<fn(&DirEntry) -> bool> {
    WalkDir::new(folder)
        .follow_links(true)
        .max_depth(max_depth)
        .sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()))
        .into_iter()
        .filter_entry(|it| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b"."))
}
