//! `bench run`: measure, record and show.

mod against;
mod progress;
mod signals;
mod summary;

use std::io::Write;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;

use super::Status;
use super::output::{Stdout, say};
use crate::lab::{Event, Lab, Listener, Method, Outcome, Outcomes, Sitting};
use crate::plan::{Cell, Options, Plan, count};
use crate::record::{Measurement, published};
use crate::report;
use crate::runtime::remote;
use crate::store::Store;
use crate::transport::Cancel;
pub use progress::Progress;
pub use signals::cancel_on_signals;

/// From six samples, the least and the greatest cover the median 97% of the time.
const REPEATS: u32 = 6;
const TIMEOUT: Duration = Duration::from_secs(600);
/// Matters only to a model that is through its 50 inferences sooner.
const SAMPLE_TIME: Duration = Duration::from_millis(100);
/// One sample is a quick look, and has no spread that longer timing could narrow.
const ONLY_SAMPLE_TIME: Duration = Duration::ZERO;
/// Many short pairs catch more than a few long ones, since launches differ more than inferences.
const PAIRS: u32 = 60;
const PAIRS_PATIENCE: (Duration, u32) = (Duration::from_secs(120), 12);
const PAIR_SAMPLE_TIME: Duration = Duration::from_millis(10);
const LONGEST_TIME: Duration = Duration::from_secs(7 * 24 * 3600);

const EXAMPLES: &str = "Examples:
  bench run model.tflite
  bench run --device galaxy-s26
  bench run model.litertlm --accelerator gpu --prefill-tokens 128,512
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
    #[command(flatten)]
    options: Options,

    /// Timed launches of each cell [default: 6; with --against 60, or from 12 up in two minutes]
    #[arg(long, value_name = "N", value_parser = count, help_heading = "Method")]
    repeats: Option<NonZeroU32>,
    /// The least timed work in one launch [default: 100ms; with --against 10ms]
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Method")]
    sample_time: Option<Duration>,
    /// The limit for one launch [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = positive_duration, help_heading = "Method")]
    timeout: Option<Duration>,
    /// Afterwards work for this long without a break, such as 10m, and follow speed and heat
    #[arg(long, value_name = "DURATION", value_parser = positive_duration, help_heading = "Method")]
    sustained: Option<Duration>,
    /// Afterwards time each op and source module of a .tflite model, in a launch of its own
    #[arg(long, help_heading = "Method")]
    profile: bool,
    /// How long to wait for a hot or drained device; 0 measures it as it is
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "10m", help_heading = "Method")]
    cool_limit: Duration,
    /// How long to wait for a lost device to come back
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "2m", help_heading = "Method")]
    return_limit: Duration,
    /// Decides the order of the launches
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Method")]
    seed: u64,
}

/// Seconds, or a time with its unit: `90s`, `10m`, `1h 30min`.
fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => text
            .to_lowercase()
            .parse::<jiff::SignedDuration>()
            .ok()
            .and_then(|time| time.try_into().ok()),
    };
    parsed
        .filter(|time| *time <= LONGEST_TIME)
        .ok_or("write seconds, or a time of up to a week such as 90s or 10m")
}

fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?)
        .filter(|time| !time.is_zero())
        .ok_or("it must be more than zero")
}

impl Args {
    fn method(&self, plan: &Plan) -> Method {
        let asked = self.repeats.or(plan.suite.repeats).map(NonZeroU32::get);
        let (repeats, patience, sample_time) = match (asked, &self.options.against) {
            (Some(1), _) => (1, None, ONLY_SAMPLE_TIME),
            (Some(repeats), Some(_)) => (repeats, None, PAIR_SAMPLE_TIME),
            (None, Some(_)) => (PAIRS, Some(PAIRS_PATIENCE), PAIR_SAMPLE_TIME),
            (_, None) => (asked.unwrap_or(REPEATS), None, SAMPLE_TIME),
        };
        let suite_timeout = plan
            .suite
            .timeout
            .map(|seconds| Duration::from_secs(seconds.get().into()));
        Method {
            repeats,
            patience,
            sample_time: self.sample_time.unwrap_or(sample_time),
            timeout: self.timeout.or(suite_timeout).unwrap_or(TIMEOUT),
            cool_limit: self.cool_limit,
            return_limit: self.return_limit,
            sustained: self.sustained,
            profile: self.profile,
            seed: self.seed,
        }
    }
}

/// Plans, with any download shown on `progress`.
pub fn plan(options: &Options, cancel: &Cancel, progress: &Progress) -> anyhow::Result<Plan> {
    Plan::make(options, &mut |entry| {
        let what = &remote::public(&entry.path);
        let show = &mut |received, expected| {
            progress.hear(
                "model",
                Event::Downloading {
                    what,
                    received,
                    expected,
                },
            )
        };
        let fetched = remote::fetch(
            &entry.path,
            entry.sha256.as_deref().map(str::trim),
            cancel,
            show,
        );
        progress.hear("model", Event::Done);
        Ok(fetched?)
    })
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let (cancel, progress) = (cancel_on_signals()?, Progress::new());
    let plan = plan(&args.options, &cancel, &progress)?;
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
    let (store, method) = (Store::at(&args.records), args.method(&plan));
    let sitting = Sitting::begin(&plan, &method, &store, args.resume)
        .context("cannot write to the cache folder; BENCH_CACHE chooses another")?;
    if args.resume {
        progress.say(&format!(
            "resuming with {} finished",
            crate::record::display::counted(sitting.finished.len(), "cell")
        ));
    }
    let outcomes = Lab {
        method,
        sitting,
        store: &store,
        cancel,
        listener: &progress,
    }
    .run(&plan);

    let measurements: Vec<_> = measured(&outcomes)
        .map(|(_, measurement)| measurement.clone())
        .collect();
    let comparison = args
        .options
        .against
        .is_some()
        .then(|| against::compare(&outcomes));
    let mut status = status(&plan, &outcomes);
    let mut text = match args.json {
        true => {
            let cells = measured(&outcomes).map(|(cell, measurement)| {
                let object = published::cell_json(measurement);
                against::annotated(object, cell, measurement, comparison.as_ref())
            });
            format!("{:#}\n", cells.collect::<serde_json::Value>())
        }
        false => summary::of(&measurements),
    };
    if let Some(comparison) = comparison.filter(|_| !measurements.is_empty()) {
        status = status.max(super::compare::status_of(&comparison));
        match super::compare::show(&comparison) {
            shown if args.json => say!("{}", shown.trim_end()),
            shown => text += &format!("\n{shown}"),
        }
    }
    if !measurements.is_empty() {
        match report::build_sitting(&store, &measurements, &args.out) {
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

fn measured<'a>(outcomes: &'a [Outcomes]) -> impl Iterator<Item = (&'a Cell, &'a Measurement)> {
    outcomes
        .iter()
        .flatten()
        .filter_map(|(cell, outcome)| match outcome {
            Outcome::Measured(measurement) => Some((*cell, &**measurement)),
            _ => None,
        })
}

/// Says what was not measured, and why.
fn status(plan: &Plan, outcomes: &[Outcomes]) -> Status {
    let is_empty = measured(outcomes).next().is_none();
    for (device, outcomes) in plan.devices.iter().zip(outcomes) {
        for line in summary::unmeasured(&device.profile.name, outcomes) {
            say!("{line}");
        }
    }
    let is_unfinished = |(_, outcome): &(_, Outcome)| matches!(outcome, Outcome::Unfinished(_));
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
