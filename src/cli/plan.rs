//! `bench plan`: what `bench run` would do, without touching a device.

use std::io::Write;

use anyhow::ensure;
use serde_json::{Value, json};

use super::output::Stdout;
use super::progress::{Meter, Progress};
use super::request::RequestFlags;
use super::{Status, devices, npu_tools};
use crate::compile::{LITERT, QUALCOMM};
use crate::engine;
use crate::fault::Cancel;
use crate::plan::profile::{HOST, Profile};
use crate::plan::{Cell, NpuChoice, Plan, Request};
use crate::record::display::counted;
use crate::runtime::remote;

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
    flags: RequestFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    /// An array with one object for each cell
    Json,
    /// One job for each device, for `fromJSON` in GitHub Actions
    GithubMatrix,
}

/// Plans, and gets the emulator if the plan needs it. Any download is shown on `progress`.
pub fn make(
    request: &Request,
    device_names: &[String],
    cancel: &Cancel,
    progress: &Progress,
) -> anyhow::Result<Plan> {
    let plan = plan(request, device_names, cancel, progress)?;
    for note in crate::plan::language::context_notes(&plan) {
        progress.say(&note);
    }
    if request.emulate.is_some() && !plan.devices.is_empty() {
        npu_tools::fetch(&[&LITERT, &QUALCOMM], cancel, progress)?;
    }
    Ok(plan)
}

fn profiles(request: &Request, device_names: &[String]) -> anyhow::Result<Vec<Profile>> {
    let Some(chip) = &request.emulate else {
        return devices::named(device_names);
    };
    let emulator = NpuChoice::named(chip)?.emulator()?;
    let is_here = |name: &String| name.eq_ignore_ascii_case(HOST) || *name == emulator.name;
    ensure!(
        device_names.iter().all(is_here),
        "--emulate runs on this computer, so leave --device out"
    );
    Ok(vec![emulator])
}

fn plan(
    request: &Request,
    device_names: &[String],
    cancel: &Cancel,
    progress: &Progress,
) -> anyhow::Result<Plan> {
    let mut plan = Plan::make(request, profiles(request, device_names)?, &mut |entry| {
        let sha256 = entry.sha256.as_deref().map(str::trim);
        let fetch = |show: Meter| remote::fetch(&entry.path, sha256, cancel, show);
        Ok(progress.download("model", &remote::public(&entry.path), fetch)?)
    })?;
    plan.devices.iter().try_for_each(engine::check)?;
    plan.devices.retain(|device| !device.cells.is_empty());
    Ok(plan)
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let plan = plan(
        &args.flags.request(),
        &args.flags.device,
        &Cancel::default(),
        &Progress::new(),
    )?;
    let mut names = Vec::new();
    let mut cells = Vec::new();
    for device in &plan.devices {
        let name = device.profile.name.as_str();
        names.push(name);
        cells.extend(device.cells.iter().map(|cell| (name, cell)));
    }
    let text = match if args.json { Format::Json } else { args.format } {
        Format::Text => format!(
            "{}{} on {}. An accelerator that a device turns out to lack is left out.",
            String::from_iter(cells.iter().map(as_line)),
            counted(cells.len(), "cell"),
            counted(names.len(), "device")
        ),
        Format::Json => format!("{:#}", Value::from_iter(cells.iter().map(as_json))),
        Format::GithubMatrix => {
            let jobs = Value::from_iter(names.iter().map(|name| json!({"device": name})));
            json!({"include": jobs}).to_string()
        }
    };
    writeln!(Stdout, "{text}")?;
    Ok(Status::AllWell)
}

fn as_line(&(device, cell): &(&str, &Cell)) -> String {
    // The label has the workload already.
    let workload = cell.conditions.workload();
    let mut phrases = cell.conditions.phrases();
    phrases.retain(|phrase| Some(phrase) != workload.as_ref());
    phrases.insert(0, cell.label());
    format!("{device}: {}\n", phrases.join(", "))
}

fn as_json(&(device, cell): &(&str, &Cell)) -> Value {
    let mut object = json!(cell.conditions);
    object["device"] = device.into();
    object["model_id"] = cell.subject.info.id.as_str().into();
    object["sha256"] = cell.subject.file.sha256.as_str().into();
    object["artifact"] = cell.subject.info.artifact.as_str().into();
    object["engine"] = cell.engine.clone().into();
    object["runtime_version"] = cell.runtime_version.into();
    object
}
