//! `bench import`

use std::io::Write;
use std::path::PathBuf;

use anyhow::ensure;

use super::output::{Stdout, say};
use super::{Status, ensure_folder};
use crate::ingest::import::{Importer, Labels, Notice};
use crate::store::Store;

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
    /// Read the logs of earlier imports again, with this release's parser
    #[arg(long)]
    reparse: bool,
    #[command(flatten)]
    labels: Labels,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    ensure_folder("--records", &args.records)?;
    let records = args.records.display();
    ensure!(
        args.records.is_dir() || !args.paths.is_empty(),
        "there are no records in {records}; --records names another folder"
    );
    let mut status = Status::AllWell;
    let mut done = String::new();
    let mut notify = |notice| match notice {
        Notice::Done(line) => done += &format!("{line}\n"),
        Notice::LeftOut(line) => say!("{line}"),
        Notice::InvalidRecord(problem) => {
            say!("error: {problem}");
            status = status.max(Status::Finding);
        }
        Notice::BadInput(problem) => {
            say!("error: {problem}");
            status = status.max(Status::BadInput);
        }
    };
    let importer = Importer::new(Store::at(&args.records), &args.labels, &mut notify);
    let imported = importer.run(&args.paths, args.reparse, args.refresh);
    Stdout.write_all(done.as_bytes())?;
    imported.map(|()| status)
}
