//! Every record in a tree of any shape, and every way in which the tree breaks the format's layout.

use std::collections::BTreeMap;
use std::path::Path;

use walkdir::DirEntry;

use super::document::RecordKind;
use super::layout::{
    CARD_FILE, CARDS, DEVICE_RUNS, IMPORTED, MEASUREMENT_FILE, MEASUREMENTS, RunFilePlace, WORK,
};
use super::read::{below, folder_is_named, is_json, parent_is, visible_tree};
use super::record::Record;
use super::{Document, Problem, Store, Unreadable};
use crate::catalogue::{Date, RunFile};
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

type Visit<'a> = &'a mut dyn FnMut(&Path, Document);

/// Hands each valid record at or below `path` to `visit`, in the order of their paths.
/// JSON files of other kinds are ignored, unless `path` itself is one.
pub fn survey(path: &Path, mut visit: impl FnMut(&Path, Document)) -> Survey {
    let mut survey = Survey::default();
    survey.walk(path, |_| false, &mut visit);
    survey.is_store = path.join(WORK).is_dir();
    survey
}

/// Like [`survey`], without the imports that a store has merged into its run files and cards.
/// Of a checkout of the catalogue it reads only the records. Returns the files that it cannot read.
pub fn current_records(path: &Path, mut visit: impl FnMut(Document)) -> Vec<Unreadable> {
    let is_merged = |folder: &Path| {
        let is_of = |kind| folder.ends_with(kind) && folder.join("../..").join(kind).is_dir();
        parent_is(folder, IMPORTED) && (is_of(DEVICE_RUNS) || is_of(CARDS))
    };
    let parts = ["data/device_runs", DEVICE_RUNS, MEASUREMENTS, CARDS].map(|part| path.join(part));
    let trees = if parts[0].is_dir() {
        &parts[..]
    } else {
        &[path.to_owned()]
    };
    let mut survey = Survey::default();
    for tree in trees.iter().filter(|tree| tree.exists()) {
        survey.walk(tree, is_merged, &mut |_, document| visit(document));
    }
    survey.invalid
}

impl Survey {
    fn walk(&mut self, tree: &Path, skips: fn(&Path) -> bool, visit: Visit) {
        if !tree.is_dir() {
            match Document::read(tree) {
                Ok(document) => visit(tree, document),
                Err(problem) => self.invalid.push(problem),
            }
            return;
        }
        let mut entries = visible_tree(tree, usize::MAX);
        while let Some(entry) = entries.next() {
            let Some(entry) = self.readable(entry) else {
                continue;
            };
            let path = entry.path();
            if !entry.file_type().is_dir() {
                self.any_file(path, visit);
            } else if skips(path) {
                entries.skip_current_dir();
            } else if is_measurement(path) {
                self.any_file(&path.join(MEASUREMENT_FILE), visit);
                entries.skip_current_dir();
            } else if holds_run_files(&entry) {
                self.run_files(path, visit);
                entries.skip_current_dir();
            }
        }
    }

    fn readable(&mut self, entry: Result<DirEntry, walkdir::Error>) -> Option<DirEntry> {
        entry.map_err(|error| self.invalid.push(error.into())).ok()
    }

    fn any_file(&mut self, path: &Path, visit: Visit) {
        let document = match is_json(path).then(|| Document::read(path)) {
            Some(Ok(document)) => document,
            Some(Err(file)) if !matches!(file.problem, Problem::NotARecord) => {
                return self.invalid.push(file);
            }
            _ => return,
        };
        let is_under = |name| path.parent().is_some_and(|folder| parent_is(folder, name));
        let placed = match &document {
            Document::Measurement(it) if is_under(MEASUREMENTS) => folder_is_named(path, &it.id),
            Document::Card(card) if is_under(CARDS) && path.ends_with(CARD_FILE) => {
                folder_is_named(path, &card.model.id)
            }
            _ => Ok(()),
        };
        self.misplaced.extend(placed.err());
        visit(path, document);
    }

    /// `<runtime_version>/<date>/<model_id>__<device>.json`, by the rules of the format's own validator.
    fn run_files(&mut self, root: &Path, visit: Visit) {
        let mut runtimes = BTreeMap::new();
        for entry in visible_tree(root, usize::MAX) {
            let Some(entry) = self.readable(entry) else {
                continue;
            };
            let path = entry.path();
            let mut misplaced = |cause: &str| {
                let problem = Problem::Misplaced(cause.to_owned());
                self.misplaced.push(problem.at(path));
            };
            match (entry.depth(), entry.file_type().is_dir()) {
                (1, true) if !has_below(path, 1, Path::is_dir) => {
                    misplaced("a runtime version's folder must hold a folder for a date");
                }
                (2, true) if !is_date(path) => {
                    misplaced("the folder must be named for a date, YYYY-MM-DD");
                }
                (3, _) if is_json(path) => match RunFile::read(path) {
                    Ok(file) => {
                        let problem = misplacement(path, &file, &mut runtimes);
                        self.misplaced.extend(problem.map(|it| it.at(path)));
                        visit(path, Document::RunFile(file));
                    }
                    Err(problem) => self.invalid.push(problem),
                },
                (_, false) => self.any_file(path, visit),
                _ => {}
            }
        }
    }
}

/// Why a run file may not lie at `path`. `runtimes` remembers the runtime of each folder.
fn misplacement(
    path: &Path,
    file: &RunFile,
    runtimes: &mut BTreeMap<(String, String), Runtime>,
) -> Option<Problem> {
    let place = RunFilePlace::in_path(path)?;
    let own = file.results[0].env.runtime;
    let folder = (place.version.clone(), place.date.clone());
    let held = *runtimes.entry(folder).or_insert(own);
    place.allows(file).err().or((held != own).then(|| {
        let own = own.label();
        let held = held.label();
        let cause = format!("{own} in a folder of {held} runs; one folder holds one runtime");
        Problem::invalid("results[0].env.runtime", cause)
    }))
}

/// The other files in a measurement's folder are logs, even if they end in `.json`.
fn is_measurement(folder: &Path) -> bool {
    let store_has = |name| folder.join("../..").join(name).is_dir();
    let in_store = parent_is(folder, MEASUREMENTS) && (store_has(WORK) || store_has(DEVICE_RUNS));
    in_store || folder.join(MEASUREMENT_FILE).exists()
}

/// A folder named `device_runs`, or the top of the tree if it is laid out as one.
fn holds_run_files(folder: &DirEntry) -> bool {
    let path = folder.path();
    if path.ends_with(DEVICE_RUNS) {
        return !parent_is(path, IMPORTED);
    }
    let is_run_file = |file: &Path| matches!(RecordKind::by_name(file), Some(RecordKind::RunFile));
    folder.depth() == 0
        && !Store::at(path).exists()
        && has_below(path, 2, is_date)
        && has_below(path, 3, is_run_file)
}

fn has_below(folder: &Path, depth: usize, is_wanted: fn(&Path) -> bool) -> bool {
    below(folder, depth, is_wanted).any(|entry| entry.is_ok())
}

fn is_date(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().parse::<Date>().is_ok()
}
