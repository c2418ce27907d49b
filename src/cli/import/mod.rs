//! `bench import`

mod excerpts;
mod log;
mod placement;
mod reparse;
mod table;

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, anyhow, ensure};

use super::output::{Stdout, say};
use super::{Status, validate};
use crate::parse::table::TableError;
use crate::parse::{self, Facts};
use crate::record::Accelerator;
use crate::record::display::counted;
use crate::record::published::ModelId;
use crate::store::{self, CrossRuntimeRows, Document, Incoming, Problem, Store};
use table::TableArgs;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  bench import ../other-host/records
  bench import catalogue/data/device_runs catalogue/cards
  bench import run.log --model-id gemma3-1b --device pixel-8a --runtime-version 0.16.0 --date 2026-09-05
  bench import onnxruntime.csv --model-id resnet18
  bench import --refresh")]
pub struct Args {
    /// Run files, cards, logs, tables of other runtimes' figures, or folders of them
    #[arg(value_name = "PATH", required_unless_present_any = ["refresh", "reparse"])]
    paths: Vec<PathBuf>,
    /// The records to add to
    #[arg(long, value_name = "DIR", default_value = "records")]
    records: PathBuf,
    /// Derive the run files and cards again, as after copying another host's records in
    #[arg(long)]
    refresh: bool,
    /// Read the kept logs of earlier imports again, with this release's parser
    #[arg(long)]
    reparse: bool,
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    table: TableArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What a log or a table does not say")]
struct LogArgs {
    /// The model's id [default: the name of the file that the log loaded]
    #[arg(long, value_name = "ID")]
    model_id: Option<String>,
    /// The device's name, such as galaxy-s26
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// What the run was asked to use [default: what the log shows]
    #[arg(long, ignore_case = true)]
    accelerator: Option<Accelerator>,
    /// The version of LiteRT or LiteRT-LM
    #[arg(long, value_name = "VERSION")]
    runtime_version: Option<String>,
    /// The day of the run, as YYYY-MM-DD [default: the day in the log's time stamps]
    #[arg(long)]
    date: Option<String>,
}

impl LogArgs {
    fn date_of(&self, facts: &Facts) -> Option<String> {
        let stamped = facts.stated.date.map(|date| date.to_string());
        self.date.clone().or(stamped)
    }
}

fn checked<T: FromStr<Err = String>>(flag: &str, text: &str) -> anyhow::Result<T> {
    text.parse().map_err(|cause| anyhow!("{flag}: {cause}"))
}

struct Importer<'a> {
    args: &'a Args,
    store: Store,
    records: Vec<Incoming>,
    /// How many rows of other runtimes came for each model.
    tables: Vec<(ModelId, usize)>,
    status: Status,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let records = args.records.display();
    ensure!(
        !args.records.is_file(),
        "{records} is a file; --records takes a folder of records"
    );
    ensure!(
        args.records.is_dir() || !args.paths.is_empty(),
        "there are no records in {records}; --records names another folder"
    );
    let mut importer = Importer {
        args: &args,
        store: Store::at(&args.records),
        records: Vec::new(),
        tables: Vec::new(),
        status: Status::AllWell,
    };
    for path in &args.paths {
        importer.path(path)?;
    }
    if args.reparse {
        importer.status = importer.status.max(reparse::run(&importer.store)?);
    }
    importer.finish()
}

impl Importer<'_> {
    /// One bad input does not stop the others; a full disk does.
    fn path(&mut self, path: &Path) -> anyhow::Result<()> {
        let taken = if path.is_dir() {
            self.folder(path)
        } else {
            self.file(path)
        };
        match taken {
            Err(error) if super::status_of(&error) == Status::LabFault => return Err(error),
            Err(error) => self.complain(format_args!("{error:#}"), Status::BadInput),
            Ok(()) => {}
        }
        Ok(())
    }

    fn complain(&mut self, problem: impl std::fmt::Display, status: Status) {
        say!("error: {problem}");
        self.status = self.status.max(status);
    }

    fn take(&mut self, document: Document, path: &Path, tree: &Path) {
        self.records.push(Incoming {
            document,
            path: path.to_owned(),
            tree: tree.to_owned(),
        });
    }

    fn folder(&mut self, tree: &Path) -> anyhow::Result<()> {
        let before = self.records.len();
        let survey = store::survey(tree, |path, document| self.take(document, path, tree));
        for problem in &survey.invalid {
            self.complain(problem, Status::Finding);
        }
        if self.records.len() > before || !survey.invalid.is_empty() || survey.is_store {
            return Ok(());
        }
        let files = walkdir::WalkDir::new(tree)
            .sort_by_file_name()
            .into_iter()
            .flatten();
        let files: Vec<_> = files
            .filter(|file| has_extension(file.path(), &["log", "txt", "csv", "tsv"]))
            .collect();
        ensure!(
            !files.is_empty(),
            "{} holds no records, and no .log, .txt, .csv or .tsv file",
            tree.display()
        );
        files.iter().try_for_each(|file| self.path(file.path()))
    }

    fn file(&mut self, path: &Path) -> anyhow::Result<()> {
        let mut start = Vec::new();
        let file = File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
        file.with_context(|| format!("cannot read {}", path.display()))?;
        if has_extension(path, &["csv", "tsv", "jsonl"]) {
            return self.table(path);
        }
        if !has_extension(path, &["json"]) && !parse::is_json(&start) {
            return self.log(path);
        }
        match Document::read(path) {
            Ok(document) => self.take(document, path, path),
            Err(file) if matches!(file.problem, Problem::NotARecord) => return self.table(path),
            // A table, unlike a record, may begin with a byte-order mark or hold an object a line.
            Err(file) if matches!(file.problem, Problem::NotJson(_)) => {
                return self
                    .table(path)
                    .map_err(|error| match error.downcast_ref() {
                        Some(TableError::NoHeader | TableError::NoRows | TableError::TooLarge) => {
                            file.into()
                        }
                        _ => error,
                    });
            }
            Err(file) => self.complain(&file, validate::status_of(&file, path)),
        }
        Ok(())
    }

    fn table(&mut self, path: &Path) -> anyhow::Result<()> {
        let tables = table::read(path, &self.args.log, &self.args.table);
        for table in tables.with_context(|| path.display().to_string())? {
            self.take_rows(table, path);
        }
        Ok(())
    }

    fn log(&mut self, path: &Path) -> anyhow::Result<()> {
        let (args, name) = (self.args, || path.display().to_string());
        let outline = log::Outline::of(path).with_context(name)?;
        if outline.sessions.is_empty() {
            return log::import(&self.store, path, outline, &args.log);
        }
        let rows = placement::rows(&outline.sessions, &args.log, args.table.provenance);
        self.take_rows(rows.with_context(name)?, path);
        Ok(())
    }

    fn take_rows(&mut self, table: CrossRuntimeRows, path: &Path) {
        self.tables.push((table.model_id.clone(), table.rows.len()));
        self.take(Document::CrossRuntime(table), path, path);
    }

    fn finish(mut self) -> anyhow::Result<Status> {
        if self.records.is_empty() && !self.args.refresh {
            return Ok(self.status);
        }
        let imported = self.store.import(std::mem::take(&mut self.records))?;
        for problem in imported.refused.iter().chain(&imported.passed_over) {
            self.complain(problem, Status::Finding);
        }
        let (records, new) = (self.store.root().display(), counted(imported.new, "record"));
        let summary = match (imported.new, imported.known) {
            (0, 0) => format!("the run files and cards in {records} are up to date"),
            (_, 0) => format!("imported {new} into {records}"),
            (_, known) => format!(
                "imported {new} into {records}; {known} already there, or derived from those"
            ),
        };
        for (model, rows) in &self.tables {
            let fate = match self.store.has_card(model) {
                true => "on its card",
                false => {
                    "kept for its card, which appears once `bench run` has measured the model or a card is imported"
                }
            };
            writeln!(
                Stdout,
                "{model}: {} of other runtimes {fate}",
                counted(*rows, "row")
            )?;
        }
        writeln!(Stdout, "{summary}")?;
        Ok(self.status)
    }
}

fn has_extension(path: &Path, wanted: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    wanted
        .iter()
        .any(|wanted| extension.eq_ignore_ascii_case(wanted))
}
