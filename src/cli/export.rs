//! `bench export`

use std::io::Write;
use std::path::PathBuf;

use anyhow::ensure;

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
    found
        .unreadable
        .iter()
        .for_each(|file| say!("left out: {file}"));
    found.results.append(&mut found.other_figures);
    ensure!(
        !found.results.is_empty(),
        match found.unreadable.is_empty() {
            true => no_records(&args.records),
            false => format!("no record in {} can be read", args.records.display()),
        }
    );
    Stdout.write_all(export(args.format, &found.results)?.as_bytes())?;
    Ok(match found.unreadable.is_empty() {
        true => Status::AllWell,
        false => Status::Finding,
    })
}
