//! Adds records, logs and tables from elsewhere to a store.

mod excerpts;
mod labels;
mod log;
mod records;

use std::fs::File;
use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub use labels::Labels;

use crate::catalogue::ModelId;
use crate::parse::table::TableError;
use crate::parse::{self, table};
use crate::record::Origin;
use crate::record::display::counted;
use crate::store::{self, CrossRuntimeRows, Document, Incoming, Problem, Store, StoreError};

/// Something to tell the user, as a line of text.
pub enum Notice {
    Done(String),
    /// A part of an input that holds no result.
    LeftOut(String),
    InvalidRecord(String),
    BadInput(String),
}

pub struct Importer<'a> {
    store: Store,
    labels: &'a Labels,
    notify: &'a mut dyn FnMut(Notice),
    /// These are stored together at the end, so that the run files and cards are derived once.
    records: Vec<Incoming>,
    /// How many rows of other runtimes came for each model.
    tables: Vec<(ModelId, usize)>,
}

impl<'a> Importer<'a> {
    pub fn new(store: Store, labels: &'a Labels, notify: &'a mut dyn FnMut(Notice)) -> Self {
        Self {
            store,
            labels,
            notify,
            records: Vec::new(),
            tables: Vec::new(),
        }
    }

    /// One bad input does not stop the others. A full disk does.
    pub fn run(mut self, paths: &[PathBuf], reparse: bool, refresh: bool) -> Result<()> {
        paths.iter().try_for_each(|path| self.path(path))?;
        if reparse {
            self.reparse()?;
        }
        match self.records.is_empty() && !refresh {
            true => Ok(()),
            false => self.store_records(),
        }
    }

    fn path(&mut self, path: &Path) -> Result<()> {
        let imported = if path.is_dir() {
            self.folder(path)
        } else {
            self.file(path)
        };
        let is_full = |cause: &std::io::Error| matches!(cause.kind(), StorageFull | QuotaExceeded);
        match imported {
            Err(error)
                if error
                    .chain()
                    .filter_map(|it| it.downcast_ref())
                    .any(is_full) =>
            {
                return Err(error);
            }
            Err(error) => (self.notify)(Notice::BadInput(format!("{error:#}"))),
            Ok(()) => {}
        }
        Ok(())
    }

    fn add(&mut self, document: Document, path: &Path, tree: &Path) {
        let (path, tree) = (path.to_owned(), tree.to_owned());
        self.records.push(Incoming {
            document,
            path,
            tree,
        });
    }

    /// Its records or, if it has none, its logs and tables.
    fn folder(&mut self, tree: &Path) -> Result<()> {
        let before = self.records.len();
        let survey = store::survey(tree, |path, document| self.add(document, path, tree));
        for problem in &survey.invalid {
            (self.notify)(Notice::InvalidRecord(problem.to_string()));
        }
        if self.records.len() > before || !survey.invalid.is_empty() || survey.is_store {
            return Ok(());
        }
        let mut files = store::visible_files(tree);
        files.retain(|file| has_extension(file, &["log", "txt", "gz", "csv", "tsv"]));
        ensure!(
            !files.is_empty(),
            "{} holds no records, and no .log, .txt, .csv or .tsv file",
            tree.display()
        );
        files.iter().try_for_each(|file| self.path(file))
    }

    fn file(&mut self, path: &Path) -> Result<()> {
        let name = || path.display().to_string();
        let mut start = Vec::new();
        let file = File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
        file.with_context(|| format!("cannot read {}", name()))?;
        if has_extension(path, &["csv", "tsv", "jsonl"]) {
            return self.table(path).with_context(name);
        }
        if !has_extension(path, &["json"]) && !parse::is_json(&start) {
            return self.log(path).with_context(name);
        }
        let file = match Document::read(path) {
            Ok(document) => {
                self.add(document, path, path);
                return Ok(());
            }
            Err(file) => file,
        };
        match file.problem {
            Problem::NotARecord => self.table(path).with_context(name),
            // A table, unlike a record, may begin with a byte-order mark or hold an object a line.
            Problem::NotJson(_) => self
                .table(path)
                .map_err(|error| match error.downcast_ref() {
                    Some(TableError::NoHeader | TableError::NoRows | TableError::TooLarge) => {
                        file.into()
                    }
                    _ => error.context(name()),
                }),
            Problem::Io(_) | Problem::TooLarge => Err(file.into()),
            _ => {
                (self.notify)(Notice::InvalidRecord(file.to_string()));
                Ok(())
            }
        }
    }

    fn table(&mut self, path: &Path) -> Result<()> {
        let mut bytes = Vec::new();
        File::open(path)?
            .take(table::MAX_BYTES as u64 + 1)
            .read_to_end(&mut bytes)?;
        let table = table::read(&bytes, &self.labels.for_table()?)?;
        for row in table.summary_rows {
            let line = format!(
                "{}: {row} looks like a total or an average of other rows, and is left out",
                path.display()
            );
            (self.notify)(Notice::LeftOut(line));
        }
        for (model_id, rows) in table.models {
            self.add_rows(CrossRuntimeRows::new(model_id, rows), path);
        }
        Ok(())
    }

    fn add_rows(&mut self, table: CrossRuntimeRows, path: &Path) {
        self.tables.push((table.model_id.clone(), table.rows.len()));
        self.add(Document::CrossRuntime(table), path, path);
    }

    /// Nothing is stored unless every run of the log can be.
    fn log(&mut self, path: &Path) -> Result<()> {
        let outline = log::Outline::of(path)?;
        if !outline.sessions.is_empty() {
            self.add_rows(
                records::placement_rows(&outline.sessions, self.labels)?,
                path,
            );
            return Ok(());
        }
        let scratch = tempfile::tempdir()?;
        for (it, log) in outline.measurements(path, self.labels, scratch.path(), self.notify)? {
            let news = if self.store.add(&it, &[log])? {
                "imported"
            } else {
                "already there"
            };
            let (model, device, accelerator) =
                (&it.model.id, &it.device.slug, it.conditions.accelerator);
            let line = format!(
                "{news}: {model} on {device}, {accelerator}: {}",
                it.verdict()
            );
            (self.notify)(Notice::Done(line));
        }
        Ok(())
    }

    /// Reads the log of every imported measurement again, with today's parser.
    fn reparse(&mut self) -> Result<(), StoreError> {
        let found = self.store.measurements();
        let mut problems = Vec::from_iter(found.unreadable.iter().map(ToString::to_string));
        let imported = found
            .items
            .iter()
            .filter(|it| it.origin == Origin::ImportedLog);
        let mut changed = Vec::new();
        for old in imported.clone() {
            let folder = self.store.folder(&old.id);
            match records::read_again(old, &folder) {
                Ok(new) => changed.extend((new != *old).then_some(new)),
                Err(error) => {
                    problems.push(format!("{}: {error:#}; left as it was", folder.display()))
                }
            }
        }
        if !found.items.is_empty() {
            self.store.replace(&changed)?;
        }
        let (logs, changed) = (
            counted(imported.count(), "kept log"),
            counted(changed.len(), "measurement"),
        );
        (self.notify)(Notice::Done(format!(
            "read {logs} again; {changed} changed"
        )));
        problems
            .into_iter()
            .map(Notice::InvalidRecord)
            .for_each(&mut self.notify);
        Ok(())
    }

    fn store_records(self) -> Result<()> {
        let imported = self.store.import(self.records)?;
        for problem in imported.refused.iter().chain(&imported.passed_over) {
            (self.notify)(Notice::InvalidRecord(problem.to_string()));
        }
        for (model, rows) in &self.tables {
            let place = match self.store.has_card(model) {
                true => "on its card",
                false => {
                    "kept for its card, which appears once `bench run` has measured the model or a card is imported"
                }
            };
            let rows = counted(*rows, "row");
            (self.notify)(Notice::Done(format!(
                "{model}: {rows} of other runtimes {place}"
            )));
        }
        let (records, new) = (self.store.root().display(), counted(imported.new, "record"));
        (self.notify)(Notice::Done(match (imported.new, imported.known) {
            (0, 0) => format!("the run files and cards in {records} are up to date"),
            (_, 0) => format!("imported {new} into {records}"),
            (_, known) => format!(
                "imported {new} into {records}; {known} already there, or derived from those"
            ),
        }));
        Ok(())
    }
}

fn has_extension(path: &Path, wanted: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    wanted
        .iter()
        .any(|wanted| extension.eq_ignore_ascii_case(wanted))
}
