//! Every record in a tree of any shape, and every way in which the tree breaks the format's layout.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::DirEntry;

use super::any::Kind;
use super::document::read_bytes;
use super::layout::{
    CARD_FILE, CARDS, DEVICE_RUNS, IMPORTED, MEASUREMENT_FILE, MEASUREMENTS, Place, WORK,
};
use super::read::{below, folder_is_named, is_hidden, is_json, sorted_tree};
use super::{Document, Problem, Store, Unreadable};
use crate::catalogue::Date;
use crate::record::Runtime;

/// What a survey found besides the valid records.
#[derive(Debug, Default)]
pub struct Survey {
    pub invalid: Vec<Unreadable>,
    /// Valid records, and folders, that lie where the format does not allow them.
    pub misplaced: Vec<Unreadable>,
    /// Whether the tree is a store, even one that is still empty.
    pub is_store: bool,
}

/// Hands each valid record at or below `path` to `visit`, in the order of their paths.
/// JSON files of other kinds are passed over, unless `path` itself is one.
pub fn survey(path: &Path, visit: impl FnMut(&Path, Document)) -> Survey {
    walk(path, |_| false, visit)
}

/// Like [`survey`], without the imports that a store has merged into its run files and cards.
/// Of a checkout of the catalogue it reads only the records. Returns the files that it cannot read.
pub fn current_records(path: &Path, mut visit: impl FnMut(Document)) -> Vec<Unreadable> {
    let is_merged = |folder: &Path| {
        let merged_into = |kind: &&str| folder.join("../..").join(kind).is_dir();
        let mut kinds = [DEVICE_RUNS, CARDS]
            .into_iter()
            .filter(|kind| folder.ends_with(kind));
        parent_is(folder, IMPORTED) && kinds.any(|kind| merged_into(&kind))
    };
    let mut trees = vec![path.to_owned()];
    if path.join("data").join(DEVICE_RUNS).is_dir() {
        let parts = ["data/device_runs", DEVICE_RUNS, MEASUREMENTS, CARDS];
        trees = parts
            .iter()
            .map(|part| path.join(part))
            .filter(|tree| tree.exists())
            .collect();
    }
    let surveys = trees
        .iter()
        .map(|tree| walk(tree, is_merged, |_, document| visit(document)));
    surveys.flat_map(|survey| survey.invalid).collect()
}

fn walk(
    path: &Path,
    skips: impl Fn(&Path) -> bool,
    mut visit: impl FnMut(&Path, Document),
) -> Survey {
    let mut survey = Survey {
        is_store: path.join(WORK).is_dir(),
        ..Survey::default()
    };
    if !path.is_dir() {
        match Document::read(path) {
            Ok(document) => visit(path, document),
            Err(problem) => survey.invalid.push(problem),
        }
        return survey;
    }
    let mut entries = sorted_tree(path).into_iter();
    while let Some(entry) = entries.next() {
        let Some(entry) = survey.readable(entry) else {
            continue;
        };
        if !entry.file_type().is_dir() {
            if is_json(entry.path()) && !is_hidden(&entry) {
                survey.any_file(entry.path(), &mut visit);
            }
            continue;
        }
        if is_hidden(&entry) || skips(entry.path()) {
        } else if is_measurement(&entry) {
            survey.any_file(&entry.path().join(MEASUREMENT_FILE), &mut visit);
        } else if holds_run_files(&entry) {
            survey.run_files(entry.path(), &mut visit);
        } else {
            continue;
        }
        entries.skip_current_dir();
    }
    survey
}

fn parent_is(path: &Path, name: &str) -> bool {
    path.parent().is_some_and(|parent| parent.ends_with(name))
}

/// The other files in a measurement's folder are logs, even if they end in `.json`.
fn is_measurement(folder: &DirEntry) -> bool {
    let path = folder.path();
    let in_store = parent_is(path, MEASUREMENTS)
        && [WORK, DEVICE_RUNS]
            .iter()
            .any(|name| path.join("../..").join(name).is_dir());
    in_store || path.join(MEASUREMENT_FILE).exists()
}

/// A folder named `device_runs`, or the top of the tree if it is laid out as one.
fn holds_run_files(folder: &DirEntry) -> bool {
    let path = folder.path();
    let is_run_file = |file: PathBuf| matches!(Kind::by_name(&file), Some(Kind::RunFile));
    let is_date = |inner: PathBuf| {
        inner
            .file_name()
            .is_some_and(|name| name.to_string_lossy().parse::<Date>().is_ok())
    };
    if path.ends_with(DEVICE_RUNS) {
        return !parent_is(path, IMPORTED);
    }
    folder.depth() == 0
        && !Store::at(path).exists()
        && below(path, 2).flatten().any(is_date)
        && below(path, 3).flatten().any(is_run_file)
}

impl Survey {
    fn readable(&mut self, entry: Result<DirEntry, walkdir::Error>) -> Option<DirEntry> {
        entry.map_err(|error| self.invalid.push(error.into())).ok()
    }

    fn any_file(&mut self, path: &Path, visit: &mut impl FnMut(&Path, Document)) {
        let document = match Document::read(path) {
            Ok(document) => document,
            Err(Unreadable {
                problem: Problem::NotARecord,
                ..
            }) => return,
            Err(problem) => return self.invalid.push(problem),
        };
        let filed_under = |name| path.parent().is_some_and(|folder| parent_is(folder, name));
        let folder_name = match &document {
            Document::Measurement(measurement) if filed_under(MEASUREMENTS) => {
                Some(&*measurement.id)
            }
            Document::Card(card) if filed_under(CARDS) && path.ends_with(CARD_FILE) => {
                Some(&*card.model.id)
            }
            _ => None,
        };
        self.misplaced
            .extend(folder_name.and_then(|name| folder_is_named(path, name).err()));
        visit(path, document);
    }

    /// `<runtime_version>/<date>/<model_id>__<device>.json`, by the rules of the format's own validator.
    fn run_files(&mut self, root: &Path, visit: &mut impl FnMut(&Path, Document)) {
        let mut runtimes: BTreeMap<PathBuf, Runtime> = BTreeMap::new();
        let entries = sorted_tree(root).min_depth(1).into_iter();
        for entry in entries.filter_entry(|entry| !is_hidden(entry)) {
            let Some(entry) = self.readable(entry) else {
                continue;
            };
            let path = entry.path();
            let mut misplaced = |cause: &str| {
                self.misplaced
                    .push(Problem::Misplaced(cause.to_owned()).at(path))
            };
            match (entry.depth(), entry.file_type().is_dir()) {
                (1, true) if !below(path, 1).flatten().any(|inner| inner.is_dir()) => {
                    misplaced("a runtime version's folder must hold a folder for a date");
                }
                (2, true) if entry.file_name().to_string_lossy().parse::<Date>().is_err() => {
                    misplaced("the folder must be named for a date, YYYY-MM-DD");
                }
                (3, _) if is_json(path) => self.run_file(path, &mut runtimes, visit),
                (_, false) if is_json(path) => self.any_file(path, visit),
                _ => {}
            }
        }
    }

    fn run_file(
        &mut self,
        path: &Path,
        runtimes: &mut BTreeMap<PathBuf, Runtime>,
        visit: &mut impl FnMut(&Path, Document),
    ) {
        let document = match read_bytes(path).and_then(|bytes| Kind::RunFile.parse(&bytes)) {
            Ok(document) => document,
            Err(problem) => return self.invalid.push(problem.at(path)),
        };
        if let (Document::RunFile(file), Some(place)) = (&document, Place::in_path(path)) {
            let runtime = file.results[0].env.runtime;
            let held = *runtimes.entry(place.folder()).or_insert(runtime);
            let (own, others) = (runtime.label(), held.label());
            let cause = format!("{own} in a folder of {others} runs; one folder holds one runtime");
            let mixed =
                (held != runtime).then(|| Problem::invalid("results[0].env.runtime", cause));
            let problem = place.admits(file).err().or(mixed);
            self.misplaced.extend(problem.map(|it| it.at(path)));
        }
        visit(path, document);
    }
}
