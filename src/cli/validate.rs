//! `bench validate`

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::Status;
use super::output::{Stdout, say};
use crate::record::display::counted;
use crate::store::{self, Document, Problem, Unreadable};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  bench validate records
  bench validate card.json lab/device_runs")]
pub struct Args {
    /// Run files, cards, measurements, or folders that hold them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let mut status = Status::AllWell;
    for path in &args.paths {
        let mut counts = BTreeMap::new();
        let survey = store::survey(path, |found, document| {
            *counts.entry(kind(found, &document)).or_default() += 1
        });
        let problems: Vec<_> = survey.invalid.iter().chain(&survey.misplaced).collect();
        for problem in &problems {
            status = status.max(status_of(problem, path));
            writeln!(Stdout, "{problem}")?;
        }
        let is_json = path.extension().is_some_and(|ending| ending == "json");
        if path.is_file() && !is_json && !problems.is_empty() {
            say!("this checks records; `bench plan` checks a suite, and `bench inspect` a model");
        }
        let mut parts = Vec::from_iter(counts.iter().map(|(kind, &count)| counted(count, kind)));
        let name = path.display();
        if parts.is_empty() && problems.is_empty() && !survey.is_store {
            say!("error: {name} holds no run file, card or measurement");
            status = status.max(Status::BadInput);
        } else if problems.is_empty() || path.is_dir() {
            parts.push(match problems.len() {
                0 => "all valid".into(),
                count => counted(count, "problem"),
            });
            writeln!(Stdout, "{name}: {}", parts.join(", "))?;
        }
    }
    Ok(status)
}

fn kind(path: &Path, document: &Document) -> &'static str {
    match document {
        _ if store::is_kept_import(path) => "kept import",
        Document::RunFile(_) => "run file",
        Document::Card(_) => "card",
        Document::Measurement(_) => "measurement",
        Document::CrossRuntime(_) => "table",
    }
}

/// A file that was named and is not even JSON is bad input. Any other problem is an invalid record.
fn status_of(file: &Unreadable, named: &Path) -> Status {
    match file.problem {
        Problem::Io(_) | Problem::TooLarge | Problem::NotJson(_) if file.path == named => {
            Status::BadInput
        }
        _ => Status::Finding,
    }
}
