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
use crate::ingest::table;
use crate::ingest::table::TableError;
use crate::parse;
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
        if self.records.is_empty() && !refresh {
            Ok(())
        } else {
            self.store_records()
        }
    }

    fn path(&mut self, path: &Path) -> Result<()> {
        let imported = if path.is_dir() {
            self.folder(path)
        } else {
            self.file(path)
        };
        match imported {
            Err(error) if is_full_disk(&error) => return Err(error),
            Err(error) => (self.notify)(Notice::BadInput(format!("{error:#}"))),
            Ok(()) => {}
        }
        Ok(())
    }

    fn done(&mut self, line: String) {
        (self.notify)(Notice::Done(line));
    }

    fn invalid(&mut self, problems: impl IntoIterator<Item = impl ToString>) {
        for problem in problems {
            (self.notify)(Notice::InvalidRecord(problem.to_string()));
        }
    }

    fn add(&mut self, document: Document, path: &Path, tree: &Path) {
        self.records.push(Incoming {
            document,
            path: path.to_owned(),
            tree: tree.to_owned(),
        });
    }

    /// Its records or, if it has none, its logs and tables.
    fn folder(&mut self, tree: &Path) -> Result<()> {
        let before = self.records.len();
        let survey = store::survey(tree, |path, document| self.add(document, path, tree));
        self.invalid(&survey.invalid);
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
        match Document::read(path) {
            Ok(document) => self.add(document, path, path),
            Err(file) => match file.problem {
                Problem::Io(_) | Problem::TooLarge => return Err(file.into()),
                Problem::NotARecord => self.table(path).with_context(name)?,
                // A table, unlike a record, may begin with a byte-order mark or hold an object a line.
                Problem::NotJson(_) => match self.table(path) {
                    Err(error) if is_no_table(&error) => return Err(file.into()),
                    imported => imported.with_context(name)?,
                },
                _ => self.invalid([file]),
            },
        }
        Ok(())
    }

    fn table(&mut self, path: &Path) -> Result<()> {
        let mut bytes = Vec::new();
        let limit = table::MAX_BYTES as u64 + 1;
        File::open(path)?.take(limit).read_to_end(&mut bytes)?;
        let table = table::read(&bytes, &self.labels.for_table()?)?;
        for row in table.summary_rows {
            let cause = "looks like a total or an average of other rows, and is left out";
            let line = format!("{}: {row} {cause}", path.display());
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
            let rows = records::placement_rows(&outline.sessions, self.labels)?;
            self.add_rows(rows, path);
            return Ok(());
        }
        let scratch = tempfile::tempdir()?;
        for (it, log) in outline.measurements(path, self.labels, scratch.path(), self.notify)? {
            let is_new = self.store.add(&it, &[(log.name, log.path)])?;
            let news = if is_new { "imported" } else { "already there" };
            let cell = format!("{} on {}", it.model.id, it.device.slug);
            let accelerator = it.conditions.accelerator;
            let verdict = it.verdict();
            self.done(format!("{news}: {cell}, {accelerator}: {verdict}"));
        }
        Ok(())
    }

    /// Reads the log of every imported measurement again, with today's parser.
    fn reparse(&mut self) -> Result<(), StoreError> {
        let found = self.store.measurements();
        self.invalid(found.unreadable);
        let mut logs = 0;
        let mut changed = Vec::new();
        for old in (found.items.iter()).filter(|it| it.origin == Origin::ImportedLog) {
            let folder = self.store.folder(&old.id);
            if self.store.is_from_later_release(old) {
                let cause = "a later release of bench read this log, so it is left as it is";
                (self.notify)(Notice::LeftOut(format!("{}: {cause}", folder.display())));
                continue;
            }
            logs += 1;
            match records::read_again(old, &folder) {
                Ok(new) => changed.extend((new != *old).then_some(new)),
                Err(why) => {
                    self.invalid([format!("{}: {why:#}; left as it was", folder.display())])
                }
            }
        }
        if !found.items.is_empty() {
            self.store.replace(&changed)?;
        }
        let logs = counted(logs, "kept log");
        let changed = counted(changed.len(), "measurement");
        self.done(format!("read {logs} again; {changed} changed"));
        Ok(())
    }

    fn store_records(&mut self) -> Result<()> {
        let imported = self.store.import(std::mem::take(&mut self.records))?;
        self.invalid(imported.problems);
        for (model, rows) in std::mem::take(&mut self.tables) {
            let place = if self.store.has_card(&model) {
                "on its card"
            } else {
                "kept for its card, which appears once `bench run` has measured the model or a card is imported"
            };
            let rows = counted(rows, "row");
            self.done(format!("{model}: {rows} of other runtimes {place}"));
        }
        let records = self.store.root().display();
        let new = counted(imported.new, "record");
        let summary = match (imported.new, imported.known) {
            (0, 0) => format!("the run files and cards in {records} are up to date"),
            (_, 0) => format!("imported {new} into {records}"),
            (_, known) => format!(
                "imported {new} into {records}; {known} already there, or derived from those"
            ),
        };
        self.done(summary);
        Ok(())
    }
}

fn is_full_disk(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|it| it.downcast_ref());
    causes.any(|it: &std::io::Error| matches!(it.kind(), StorageFull | QuotaExceeded))
}

fn is_no_table(error: &anyhow::Error) -> bool {
    use TableError::{NoHeader, NoRows, TooLarge};
    matches!(error.downcast_ref(), Some(NoHeader | NoRows | TooLarge))
}

fn has_extension(path: &Path, wanted: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    wanted.iter().any(|it| extension.eq_ignore_ascii_case(it))
}
