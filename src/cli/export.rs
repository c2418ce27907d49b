//! `bench export`

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::Status;
use crate::export::{Format, export};
use crate::store;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  bench export --format junit > bench.xml
  bench export --format markdown --records merged > comment.md")]
pub struct Args {
    /// What to write to standard output
    #[arg(long, ignore_case = true)]
    format: Format,
    /// The records to export
    #[arg(long, value_name = "DIR", default_value = "records")]
    records: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let found = store::results(&args.records);
    for file in found.unreadable.iter().filter(|_| args.records.exists()) {
        eprintln!("left out: {file}");
    }
    let records = args.records.display();
    ensure!(
        !found.items.is_empty(),
        "no records in {records}; `bench run MODEL` makes some, and --records names another folder"
    );
    let mut out = std::io::stdout().lock();
    match out
        .write_all(export(args.format, &found.items)?.as_bytes())
        .and_then(|()| out.flush())
    {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the export")
        }
        _ if found.unreadable.is_empty() => Ok(Status::AllWell),
        _ => Ok(Status::Finding),
    }
}
