//! `bench cut`: write some of a model's nodes as a small model of their own.

use std::io::Write;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};

use super::Status;
use super::fix::{accelerator_of, target_of};
use super::output::Stdout;
use super::progress::Progress;
use super::request::RequestFlags;
use super::run::{flags, method};
use super::signals::cancel_on_signals;
use super::text::printable;
use crate::fix::{self, CutOutcome, CutRequest, NoiseCheck, TrialSetup};
use crate::plan::suite::Suite;
use crate::record::Accelerator;
use crate::record::display::{bytes, counted};
use crate::rewrite::cut::Weights;
use crate::target::Target;

const EXAMPLES: &str = "Examples:
  bench cut model.tflite --nodes 27-28
  bench cut model.tflite --nodes 27 --data samples.npz --noise -o report.tflite";

/// Its own flags, and those of `bench run` that choose the inputs and the device.
const TAKEN: [&str; 19] = [
    "nodes",
    "output",
    "noise",
    "help",
    "device",
    "accelerator",
    "emulate",
    "signature",
    "shape",
    "input",
    "data",
    "samples",
    "pixel-range",
    "precision",
    "threads",
    "runtime",
    "runtime-version",
    "timeout",
    "return-limit",
];

#[derive(clap::Args)]
#[command(
    after_help = EXAMPLES,
    mut_arg("models", |model| model.required(true).num_args(1).help("A .tflite or .litertlm file, hf://repo/file@revision or a URL")),
    mut_arg("signature", |flag| flag.help("The signature whose nodes are meant, if the model has several")),
    mut_arg("accelerator", |flag| flag.help("Where the fault must survive --noise: gpu or npu [default: gpu]")),
    mut_args(|flag| match flag.get_long() {
        Some(name) if !TAKEN.contains(&name) => flag.hide(true),
        _ => flag,
    })
)]
pub struct Args {
    /// The first and the last node, counted from 0 as `bench run` and `bench fix` do
    #[arg(long, value_name = "A-B", value_parser = node_range, allow_hyphen_values = true)]
    nodes: RangeInclusive<usize>,
    /// Where the model goes; its inputs go beside it, as .npz [default: NAME.cut.tflite, beside the model]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Replace the weights by noise, if the accelerator's fault survives that
    #[arg(long)]
    noise: bool,
    #[command(flatten)]
    flags: RequestFlags,
    #[command(flatten)]
    method: method::Flags,
}

fn node_range(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        (Ok(_), Ok(_)) => Err("write the lower number first"),
        _ => Err("write the first and the last node, such as 27-30, or one node"),
    }
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let flags = flags::typed();
    if let Some((name, _)) = flags.iter().find(|(name, _)| !TAKEN.contains(&&**name)) {
        bail!("--{name} belongs to `bench run`; `bench cut` measures nothing");
    }
    let mut planned = args.flags.request();
    ensure!(
        planned.models.len() == 1 && args.flags.device.len() == 1,
        "`bench cut` takes one model and one device at a time"
    );
    let accelerator = accelerator_of(&planned)?;
    planned.accelerators = vec![if args.noise {
        accelerator
    } else {
        Accelerator::Cpu
    }];
    let cancel = cancel_on_signals()?;
    let progress = Progress::new();
    let mut plan = super::plan::make(&planned, &args.flags.device, &cancel, &progress)?;
    let device = plan.devices.remove(0);
    let request = CutRequest {
        original: &device.cells[0].subject,
        nodes: args.nodes,
        output: args.output.as_deref(),
        weights: if args.noise {
            Weights::Noise
        } else {
            Weights::Original
        },
        target: target_of(accelerator, &device.profile),
    };
    let setup = TrialSetup {
        request: planned,
        profile: device.profile,
        method: args.method.method(&Suite::default(), false),
        flags,
        store: None,
        cancel,
        listener: &progress,
    };
    let outcome = fix::cut(&request, &setup)?;
    for line in summary(&outcome, request.target) {
        writeln!(Stdout, "{}", printable(&line))?;
    }
    Ok(Status::Finding.when(outcome.output.is_none()))
}

fn summary(outcome: &CutOutcome, target: &Target) -> Vec<String> {
    let name = target.name;
    let Some(output) = &outcome.output else {
        return vec![format!(
            "With noise for its weights, the model no longer shows its fault on the {name}. Nothing was written; leave out --noise, or cut other nodes."
        )];
    };
    let nodes = counted(outcome.nodes, "node");
    let size = bytes(outcome.size_bytes);
    let mut lines = vec![format!("Wrote {} ({nodes}, {size}).", output.display())];
    let mut command = format!(
        "bench run {} --accelerator {}",
        word(output),
        target.accelerator
    );
    match &outcome.inputs {
        Ok((path, samples)) => {
            let samples = counted(*samples as usize, "sample");
            lines.push(format!(
                "Wrote {}, with the inputs that those nodes had on the CPU ({samples}).",
                path.display()
            ));
            command += &format!(" --data {}", word(path));
        }
        Err(why) => lines.push(format!("Its inputs are not saved: {why}.")),
    }
    match outcome.noise {
        Some(NoiseCheck::NoFault) => lines.push(format!(
            "Its weights are noise. These nodes show no fault on the {name} with their own weights."
        )),
        Some(_) => lines.push(format!(
            "Its weights are noise, and it still shows its fault on the {name}."
        )),
        None => {}
    }
    lines.push(format!("To run it: {command}"));
    lines
}

/// A path as one word of a shell command.
fn word(path: &Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).unwrap_or_default().into_owned()
}
