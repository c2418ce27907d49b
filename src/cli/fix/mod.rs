//! `bench fix`: rewrite a model so that it runs wholly and rightly on an accelerator.

mod summary;

use std::io::Write;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{bail, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use schemars::JsonSchema;
use serde::Serialize;

use super::output::Stdout;
use super::progress::Progress;
use super::request::RequestFlags;
use super::run::{cells_json, flags, method};
use super::signals::cancel_on_signals;
use super::text::printable;
use super::{Status, ensure_folder};
use crate::compare;
use crate::export::CellJson;
use crate::fix::{self, Conclusion, FixRequest, Outcome, TrialSetup};
use crate::plan::Request;
use crate::plan::profile::Profile;
use crate::plan::suite::Suite;
use crate::record::Accelerator;
use crate::rewrite::{RULES, Rule};
use crate::store::Store;
use crate::target::{self, Target};

const EXAMPLES: &str = "Examples:
  bench fix model.tflite
  bench fix model.tflite --device galaxy-s26 --data samples.npz -o fast.tflite
  bench fix model.tflite --faster
  bench fix model.tflite --emulate galaxy-s26
  bench fix model.litertlm --no-gpu";

/// The fewest pairs of launches with which the sign test can call two speeds different.
const FEWEST_PAIRS: u32 = 6;
/// With this many it can do so for three figures at once.
const PAIRS: Option<NonZeroU32> = NonZeroU32::new(8);
/// With this many, a rule's gain shows even if two pairs go the other way.
const PAIRS_FOR_FASTER: Option<NonZeroU32> = NonZeroU32::new(12);

/// The flags of `bench run` whose values `bench fix` chooses by itself.
const NOT_TAKEN: [&str; 8] = [
    "against",
    "allow-output-change",
    "model-id",
    "no-check",
    "reference",
    "save-outputs",
    "shard",
    "suite",
];
/// The flags that `bench run` lacks.
const OWN_FLAGS: [&str; 5] = ["output", "no-gpu", "faster", "with", "without"];

#[derive(clap::Args)]
#[command(
    after_help = EXAMPLES,
    mut_arg("models", |model| model.required(true).num_args(1).help("A .tflite or .litertlm file, hf://repo/file@revision or a URL")),
    mut_arg("repeats", |flag| flag.help("Timed launches of each of the two models; 0 leaves the speed out [default: 8; with --faster 12]")),
    mut_arg("sample_time", |flag| flag.help("The minimum time to measure in each launch [default: 10ms]")),
    mut_arg("accelerator", |flag| flag.help("gpu or npu [default: gpu]")),
    mut_args(|flag| match flag.get_long() {
        Some(name) if NOT_TAKEN.contains(&name) => flag.hide(true),
        _ => flag,
    })
)]
pub struct Args {
    /// Where the fixed model goes [default: NAME.fixed.tflite, beside the model]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Check the new model on the CPU only, and predict which ops a GPU would take
    #[arg(long)]
    no_gpu: bool,
    /// Also try the rules that only gain speed, and keep those that the device measures as faster
    #[arg(long, conflicts_with_all = ["no_gpu", "emulate"])]
    faster: bool,
    /// Also apply this rule, even to a model that has no fault, and to values that are not proved
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rule_parser())]
    with: Vec<&'static Rule>,
    /// Never apply this rule
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rule_parser(), hide_possible_values = true)]
    without: Vec<&'static Rule>,
    /// Store the measurements of the original and the fixed model in this folder
    #[arg(long, value_name = "DIR", conflicts_with = "no_gpu")]
    records: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Without a terminal, print a line of progress for each launch too
    #[arg(long, env = "BENCH_VERBOSE", value_parser = clap::builder::FalseyValueParser::new())]
    verbose: bool,
    #[command(flatten)]
    flags: RequestFlags,
    #[command(flatten)]
    method: method::Flags,
}

fn rule_parser() -> impl TypedValueParser<Value = &'static Rule> {
    let value = |rule: &&Rule| PossibleValue::new(rule.name).help(rule.summary);
    let names = PossibleValuesParser::new(RULES.iter().map(value));
    names.try_map(|name| Rule::named(&name).ok_or("there is no such rule"))
}

/// What `bench fix --json` prints.
#[derive(Serialize, JsonSchema)]
pub struct FixJson<'a> {
    #[serde(flatten)]
    outcome: &'a Outcome,
    /// The original on the accelerator, as `bench run --json` gives it.
    before: Vec<CellJson<'a>>,
    /// The same for the model that was written.
    after: Vec<CellJson<'a>>,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let mut flags = flags::typed();
    if let Some((name, _)) = flags.iter().find(|(name, _)| NOT_TAKEN.contains(&&**name)) {
        bail!(
            "--{name} belongs to `bench run`; `bench fix` always checks one model against itself"
        );
    }
    flags.retain(|(name, _)| !OWN_FLAGS.contains(&name.as_str()));
    let mut measured = args.flags.request();
    ensure!(
        measured.models.len() == 1 && args.flags.device.len() == 1,
        "`bench fix` takes one model and one device at a time"
    );
    let accelerator = accelerator_of(&measured)?;
    measured.accelerators = vec![accelerator];
    if let Some(records) = &args.records {
        ensure_folder("--records", records)?;
    }
    let cancel = cancel_on_signals()?;
    let progress = Progress::new().verbose(args.verbose);
    let mut plan = super::plan::make(&measured, &args.flags.device, &cancel, &progress)?;
    let device = plan.devices.remove(0);
    let defaults = Suite {
        repeats: if args.faster { PAIRS_FOR_FASTER } else { PAIRS },
        ..Suite::default()
    };
    let method = args.method.method(&defaults, true);
    ensure!(
        !args.faster || method.repeats >= FEWEST_PAIRS,
        "--faster needs --repeats {FEWEST_PAIRS} or more, since fewer launches cannot show a gain"
    );
    method.check_suits(&device.cells)?;
    let request = FixRequest {
        cells: &device.cells,
        target: target_of(accelerator, &device.profile),
        output: args.output.as_deref(),
        with: &args.with,
        without: &args.without,
        has_accelerator: !args.no_gpu,
        is_faster_wanted: args.faster,
        say: &|text| progress.say(&printable(text)),
    };
    let setup = TrialSetup {
        request: measured,
        profile: device.profile,
        method,
        flags,
        store: args.records.map(Store::at),
        cancel,
        listener: &progress,
    };
    let outcome = fix::fix(&request, &setup)?;

    let comparison = compare::sides_of_run(outcome.before.iter().chain(&outcome.after));
    let comparison = comparison.as_ref();
    let text = if args.json {
        let json = FixJson {
            outcome: &outcome,
            before: cells_json(&outcome.before, comparison),
            after: cells_json(&outcome.after, comparison),
        };
        format!("{:#}\n", serde_json::to_value(json)?)
    } else {
        summary::of(&outcome, comparison)
    };
    Stdout.write_all(text.as_bytes())?;
    Ok(match outcome.conclusion {
        Conclusion::NothingToFix | Conclusion::Fixed => Status::AllWell,
        Conclusion::PartlyFixed | Conclusion::NotFixed => Status::Finding,
    })
}

pub fn accelerator_of(request: &Request) -> anyhow::Result<Accelerator> {
    match request.accelerators.as_slice() {
        [] if request.emulate.is_some() => Ok(Accelerator::Npu),
        [] => Ok(Accelerator::Gpu),
        [accelerator @ (Accelerator::Gpu | Accelerator::Npu)] => Ok(*accelerator),
        _ => bail!(
            "`bench fix` takes --accelerator gpu or npu, one at a time; with either, it also mends a model that fails on the CPU"
        ),
    }
}

pub fn target_of(accelerator: Accelerator, profile: &Profile) -> &'static Target {
    target::of(accelerator).unwrap_or_else(|| crate::engine::npu_target(profile))
}
