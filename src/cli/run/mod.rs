//! `bench run`: measure, record and show.

mod figures;
pub(super) mod flags;
pub(super) mod method;
mod ranking;
mod summary;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;

use super::Status;
use super::output::{Stdout, say};
use super::progress::Progress;
use super::signals::cancel_on_signals;
use crate::lab::{self, CellOutcome, DeviceOutcomes, Lab, Run};
use crate::plan::{Cell, Options, Plan, suite};
use crate::record::Measurement;
use crate::report;
use crate::result::{CellResult, json::CellJson};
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
    /// Measure only the cells that the last such run did not finish
    #[arg(long)]
    resume: bool,
    /// Without a terminal, print a line of progress for each launch instead of each cell
    #[arg(long, env = "BENCH_VERBOSE", value_parser = clap::builder::FalseyValueParser::new())]
    verbose: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    method: method::Flags,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let (cancel, progress) = (cancel_on_signals()?, Progress::new().verbose(args.verbose));
    let plan = super::plan::make(&args.options, &cancel, &progress)?;
    for (flag, folder) in [("--records", &args.records), ("--out", &args.out)] {
        anyhow::ensure!(
            !folder.is_file(),
            "{flag} takes a folder, but {} is a file",
            folder.display()
        );
    }
    if plan.devices.is_empty() {
        progress.say("this shard has no cells: there are more shards than models");
    }
    let store = Store::at(&args.records);
    let method = (args.method).method(&plan.suite, args.options.against.is_some());
    let run = Run::begin(&plan, &method, &store, args.resume)
        .context("cannot write to the cache folder; BENCH_CACHE chooses another")?;
    if args.resume {
        progress.say(&format!(
            "resuming with {} finished",
            crate::record::display::counted(run.finished.len(), "cell")
        ));
    }
    let mut flags = flags::typed();
    if args.options.models.is_empty() && args.options.suite.is_none() {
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

    let measurements: Vec<_> = measured(&outcomes)
        .map(|(_, measurement)| measurement.clone())
        .collect();
    let results = Vec::from_iter(measurements.iter().cloned().map(CellResult::from));
    let comparison = crate::compare::sides_of_run(&results);
    let mut status = status(&plan, &outcomes);
    let mut text = match args.json {
        true => {
            let compared = comparison.as_ref().map_or(&[][..], |it| &it.cells);
            let cells = measurements
                .iter()
                .map(|it| CellJson::of_measurement(it, compared));
            format!("{:#}\n", serde_json::json!(Vec::from_iter(cells)))
        }
        false => summary::of(&results),
    };
    let cells = Vec::from_iter(measured(&outcomes).map(|(cell, _)| cell).zip(&results));
    match figures::of(&cells) + &ranking::of(&cells) {
        shown if !args.json => text += &shown,
        shown if !shown.is_empty() => say!("{}", shown.trim_end()),
        _ => {}
    }
    if let Some(comparison) = comparison {
        status = status.max(super::compare::status_of(&comparison));
        match super::compare::show(&comparison) {
            shown if args.json => say!("{}", shown.trim_end()),
            shown => text += &format!("\n{shown}"),
        }
    }
    if !measurements.is_empty() {
        match report::build_run(&store, &measurements, &args.out) {
            Ok(page) if args.json => say!("Report: {}", page.display()),
            Ok(page) => text += &format!("\nReport: {}\n", page.display()),
            Err(error) => say!(
                "warning: the records are stored, but their pages are not: {:#}",
                anyhow::Error::from(error)
            ),
        }
    }
    Stdout.write_all(text.as_bytes())?;
    Ok(status)
}

fn measured<'a>(
    outcomes: &'a [DeviceOutcomes],
) -> impl Iterator<Item = (&'a Cell, &'a Measurement)> {
    outcomes
        .iter()
        .flatten()
        .filter_map(|(cell, outcome)| match outcome {
            CellOutcome::Measured(measurement) => Some((*cell, &**measurement)),
            _ => None,
        })
}

/// Says what was not measured, and why.
fn status(plan: &Plan, outcomes: &[DeviceOutcomes]) -> Status {
    let is_empty = measured(outcomes).next().is_none();
    for (device, outcomes) in plan.devices.iter().zip(outcomes) {
        for line in summary::unmeasured(&device.profile.name, outcomes) {
            say!("{line}");
        }
    }
    for line in summary::namesakes(plan, outcomes) {
        say!("{line}");
    }
    let is_unfinished =
        |(_, outcome): &(_, CellOutcome)| matches!(outcome, CellOutcome::Unfinished(_));
    if outcomes.iter().flatten().any(is_unfinished) {
        if !is_empty {
            say!("The finished cells are stored; add --resume to measure the rest.");
        }
        Status::LabFault
    } else if is_empty && !outcomes.is_empty() {
        say!("error: nothing was measured, since every accelerator was left out");
        Status::LabFault
    } else if measured(outcomes)
        .any(|(cell, measurement)| !cell.is_base && measurement.is_finding())
    {
        Status::Finding
    } else {
        Status::AllWell
    }
}
