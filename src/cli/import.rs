//! `bench import`

use std::io::Write;
use std::path::PathBuf;

use anyhow::ensure;

use super::output::{Stdout, say};
use super::{Status, ensure_folder};
use crate::catalogue::Basis;
use crate::ingest::import::{Importer, Labels, Notice};
use crate::record::Accelerator;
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
    labels: LabelFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What a log or a table does not say")]
struct LabelFlags {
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
    /// The runtime behind a table's figures, such as onnxruntime
    #[arg(long, value_name = "NAME")]
    runtime: Option<String>,
    /// Where a table's figures come from
    #[arg(long, ignore_case = true, default_value = "measured")]
    provenance: Basis,
}

impl From<LabelFlags> for Labels {
    fn from(flags: LabelFlags) -> Self {
        Self {
            model_id: flags.model_id,
            device: flags.device,
            accelerator: flags.accelerator,
            runtime_version: flags.runtime_version,
            date: flags.date,
            runtime: flags.runtime,
            provenance: flags.provenance,
        }
    }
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
    let labels = Labels::from(args.labels);
    let importer = Importer::new(Store::at(&args.records), &labels, &mut notify);
    let imported = importer.run(&args.paths, args.reparse, args.refresh);
    Stdout.write_all(done.as_bytes())?;
    imported.map(|()| status)
}
