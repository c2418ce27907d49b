//! `bench run`: measure, record and show.

pub(super) mod flags;
pub(super) mod method;
mod quality;
mod ranking;
mod summary;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use serde_json::json;

use super::output::{Stdout, say};
use super::progress::Progress;
use super::request::RequestFlags;
use super::signals::cancel_on_signals;
use super::{Status, ensure_folder};
use crate::compare::{self, Comparison};
use crate::device;
use crate::export::CellJson;
use crate::lab::{self, CellOutcome, DeviceOutcomes, Lab, ResumableRun};
use crate::plan::{Cell, suite};
use crate::record::Measurement;
use crate::record::display::counted;
use crate::report;
use crate::result::CellResult;
use crate::store::Store;

const EXAMPLES: &str = "Examples:
  bench run model.tflite
  bench run --device galaxy-s26
  bench run model.litertlm --accelerator gpu --prefill-tokens 128,512
  bench run float.tflite int8.tflite --data test.npz --reference float.tflite
  bench run new.tflite --against old.tflite
  bench run model.litertlm --against 0.16.0";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Where the records go
    #[arg(long, value_name = "DIR", default_value = "records")]
    records: PathBuf,
    /// Where this run's pages go
    #[arg(long, value_name = "DIR", default_value = "reports")]
    out: PathBuf,
    /// Print an array with one object for each cell
    #[arg(long)]
    json: bool,
    /// Measure only the cells that the last run of this command did not finish
    #[arg(long)]
    resume: bool,
    /// Without a terminal, print a line of progress for each launch instead of each cell
    #[arg(long, env = "BENCH_VERBOSE", value_parser = clap::builder::FalseyValueParser::new())]
    verbose: bool,
    #[command(flatten)]
    flags: RequestFlags,
    #[command(flatten)]
    method: method::Flags,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let cancel = cancel_on_signals()?;
    if args.flags.names_host() {
        device::probe_host_early(&cancel);
    }
    let progress = Progress::new().verbose(args.verbose);
    let request = args.flags.request();
    let plan = super::plan::make(&request, &args.flags.device, &cancel, &progress)?;
    ensure_folder("--records", &args.records)?;
    ensure_folder("--out", &args.out)?;
    if plan.devices.is_empty() {
        progress.say("this shard has no cells: there are more shards than models");
    }
    let store = Store::at(&args.records);
    let method = (args.method).method(&plan.suite, request.against.is_some());
    for device in &plan.devices {
        method.check_suits(&device.cells)?;
    }
    let run = ResumableRun::begin(&plan, &method, &store, args.resume)
        .context("cannot write to the cache folder; BENCH_CACHE chooses another")?;
    if args.resume {
        let cells = counted(run.finished.len(), "cell");
        progress.say(&format!("resuming with {cells} finished"));
    }
    let mut flags = flags::typed();
    if request.models.is_empty() && request.suite.is_none() {
        flags.push(("suite".to_owned(), Some(suite::FILE.to_owned())));
    }
    let lab = Lab {
        method,
        run,
        flags,
        store: &store,
        cancel,
        listener: &progress,
    };
    let outcomes = lab::measure(&lab, &plan);
    for warning in summary::warnings(&plan, &outcomes) {
        say!("{warning}");
    }
    let status = status(&outcomes);

    let (cells, results): (Vec<_>, Vec<_>) = measured(&outcomes)
        .map(|(cell, measurement)| (cell, CellResult::from(measurement.clone())))
        .unzip();
    let cells = Vec::from_iter(cells.into_iter().zip(&results));
    let comparison = compare::sides_of_run(&results);
    let mut below_table = quality::of(&cells) + &ranking::of(&results);
    if let Some(comparison) = &comparison {
        below_table += &format!("\n{}", super::compare::show(comparison));
    }
    if !results.is_empty() {
        match report::build_run(&store, &results, &args.out).map_err(anyhow::Error::from) {
            Ok(page) => below_table += &format!("\nReport: {}\n", page.display()),
            Err(error) => {
                say!("warning: the records are stored, but their pages are not: {error:#}")
            }
        }
    }
    let text = if args.json {
        if !below_table.is_empty() {
            say!("{}", below_table.trim());
        }
        format!("{:#}\n", json!(cells_json(&results, comparison.as_ref())))
    } else {
        summary::of(&results) + &below_table
    };
    Stdout.write_all(text.as_bytes())?;
    Ok(comparison.map_or(status, |it| status.max(super::compare::status_of(&it))))
}

pub fn cells_json<'a>(
    results: &'a [CellResult],
    comparison: Option<&'a Comparison>,
) -> Vec<CellJson<'a>> {
    let compared = comparison.map_or(&[][..], |it| &it.cells);
    let measurements = results.iter().filter_map(CellResult::measurement);
    Vec::from_iter(measurements.map(|it| CellJson::of_measurement(it, compared)))
}

fn measured<'a>(all: &'a [DeviceOutcomes]) -> impl Iterator<Item = (&'a Cell, &'a Measurement)> {
    (all.iter().flatten()).filter_map(|(cell, outcome)| match outcome {
        CellOutcome::Measured(measurement) => Some((*cell, &**measurement)),
        _ => None,
    })
}

/// The exit status. A lab fault is also explained.
fn status(outcomes: &[DeviceOutcomes]) -> Status {
    let is_empty = measured(outcomes).next().is_none();
    let mut all = outcomes.iter().flatten();
    if all.any(|(_, outcome)| matches!(outcome, CellOutcome::Unfinished(_))) {
        if !is_empty {
            say!("The finished cells are stored; add --resume to measure the rest.");
        }
        Status::LabFault
    } else if is_empty && !outcomes.is_empty() {
        say!("error: nothing was measured, since every accelerator was left out");
        Status::LabFault
    } else {
        Status::Finding.when(measured(outcomes).any(|(cell, it)| !cell.is_base && it.is_finding()))
    }
}
