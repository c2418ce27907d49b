//! `bench export`

use std::io::Write;
use std::path::PathBuf;

use anyhow::ensure;

use super::Status;
use super::output::{Stdout, no_records, say};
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
        say!("left out: {file}");
    }
    ensure!(
        !found.items.is_empty(),
        match args.records.exists() && !found.unreadable.is_empty() {
            true => format!("no record in {} can be read", args.records.display()),
            false => no_records(&args.records),
        }
    );
    Stdout.write_all(export(args.format, &found.items)?.as_bytes())?;
    Ok(match found.unreadable.is_empty() {
        true => Status::AllWell,
        false => Status::Finding,
    })
}
