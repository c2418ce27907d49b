//! `bench export`

use std::io::Write;
use std::path::PathBuf;

use anyhow::bail;

use super::Status;
use super::output::{Stdout, no_records, say};
use crate::export::{Format, export};
use crate::ingest;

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
    let mut found = ingest::load(&args.records);
    for file in &found.unreadable {
        say!("left out: {file}");
    }
    found.results.append(&mut found.other_figures);
    match (found.results.len(), found.unreadable.len()) {
        (0, 0) => bail!(no_records(&args.records)),
        (0, _) => bail!("no record in {} can be read", args.records.display()),
        _ => Stdout.write_all(export(args.format, &found.results)?.as_bytes())?,
    }
    Ok(Status::Finding.when(!found.unreadable.is_empty()))
}
