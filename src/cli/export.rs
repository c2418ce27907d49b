//! `bench export`

use std::path::PathBuf;

use anyhow::bail;
use clap::builder::PossibleValue;
use strum::VariantArray;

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

impl clap::ValueEnum for Format {
    fn value_variants<'a>() -> &'a [Self] {
        Self::VARIANTS
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let value = PossibleValue::new(<&str>::from(self));
        Some(match self {
            Self::Junit => value.help("One test case a cell, for CI"),
            Self::Markdown => value.alias("md").help("A table for a pull request"),
            Self::Csv => value.help("Every result, past ones included"),
            Self::Bencher => value.help("Bencher Metric Format, for its `json` adapter"),
            Self::GithubActionBenchmark => value.help("For the tool `customSmallerIsBetter`"),
        })
    }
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
        _ => Stdout.write_data(export(args.format, &found.results)?.as_bytes())?,
    }
    Ok(Status::Finding.when(!found.unreadable.is_empty()))
}
