//! `bench plan`: what `bench run` would do, without touching a device.

use std::io::Write;

use serde_json::{Value, json};

use super::output::Stdout;
use super::progress::{Meter, Progress};
use super::{Status, devices};
use crate::engine;
use crate::plan::{Cell, Options, Plan};
use crate::record::display::counted;
use crate::runtime::remote;
use crate::transport::Cancel;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bench plan --device galaxy-s26,pixel-8a\n  bench plan --device galaxy-s26,pixel-8a --format github-matrix\n  bench plan --shard 1/2 --json"
)]
pub struct Args {
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    /// An array with one object for each cell
    Json,
    /// One job for each device, for `fromJSON` in GitHub Actions
    GithubMatrix,
}

/// Plans, with any download shown on `progress`.
pub fn make(options: &Options, cancel: &Cancel, progress: &Progress) -> anyhow::Result<Plan> {
    let mut plan = Plan::make(options, devices::named(&options.device)?, &mut |entry| {
        let sha256 = entry.sha256.as_deref().map(str::trim);
        let fetch = |show: Meter| remote::fetch(&entry.path, sha256, cancel, show);
        Ok(progress.download("model", &remote::public(&entry.path), fetch)?)
    })?;
    plan.devices.iter().try_for_each(engine::check)?;
    plan.devices.retain(|device| !device.cells.is_empty());
    Ok(plan)
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let plan = make(&args.options, &Cancel::default(), &Progress::new())?;
    let names = || {
        plan.devices
            .iter()
            .map(|device| device.profile.name.as_str())
    };
    let cells = || {
        names()
            .zip(&plan.devices)
            .flat_map(|(name, device)| device.cells.iter().map(move |cell| (name, cell)))
    };
    let text = match if args.json { Format::Json } else { args.format } {
        Format::Text => {
            let lines: String = cells()
                .map(|(device, cell)| format!("{device}: {}\n", describe(cell)))
                .collect();
            let total = format!(
                "{} on {}",
                counted(cells().count(), "cell"),
                counted(names().count(), "device")
            );
            format!("{lines}{total}. An accelerator that a device turns out to lack is left out.")
        }
        Format::Json => format!(
            "{:#}",
            cells()
                .map(|(device, cell)| as_json(device, cell))
                .collect::<Value>()
        ),
        Format::GithubMatrix => {
            json!({"include": names().map(|name| json!({"device": name})).collect::<Value>()})
                .to_string()
        }
    };
    writeln!(Stdout, "{text}")?;
    Ok(Status::AllWell)
}

fn describe(cell: &Cell) -> String {
    let label = cell.label();
    let others = cell
        .conditions
        .phrases()
        .into_iter()
        .filter(|phrase| !label.contains(phrase));
    [label.clone()]
        .into_iter()
        .chain(others)
        .collect::<Vec<_>>()
        .join(", ")
}

fn as_json(device: &str, cell: &Cell) -> Value {
    let mut object = json!(cell.conditions);
    object["device"] = device.into();
    object["model_id"] = cell.subject.info.id.as_str().into();
    object["sha256"] = cell.subject.file.sha256.as_str().into();
    object["artifact"] = cell.subject.info.artifact.as_str().into();
    object["engine"] = cell.engine.clone().into();
    object["runtime_version"] = cell.runtime_version.into();
    object
}
