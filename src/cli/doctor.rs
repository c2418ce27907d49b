//! `bench doctor`: whether each device is fit to measure on, and what to do if not.

use std::io::Write;
use std::process::Command;

use serde::Serialize;

use super::Status;
use super::devices::named_or_attached;
use super::output::Stdout;
use crate::device::{self, Os, Survey};
use crate::engine::Npu;
use crate::plan::profile::Profile;
use crate::record::Accelerator;
use crate::record::display::bytes;
use crate::runtime::{builds, library, runner_build};
use crate::transport::Cancel;

/// The runtime and the runner need about this much.
const LEAST_SPACE: u64 = 200_000_000;
/// A small language model and the runtime's cache of it.
const AMPLE_SPACE: u64 = 4_000_000_000;

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 3 if a check fails; a note fails nothing.\n\nExamples:\n  bench doctor\n  bench doctor --device raspberry-pi-5"
)]
pub struct Args {
    /// Profiles or adb serials [default: this computer and every attached phone]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    device: Vec<String>,
    /// Print an array with one object for each check
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    /// Some runs are possible, but not all.
    Note,
    Fail,
}

type Finding = (Level, String);

#[derive(Serialize)]
struct Check {
    device: String,
    check: &'static str,
    status: Level,
    detail: String,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let (profiles, no_adb) = named_or_attached(&args.device)?;
    let mut checks = Vec::new();
    for profile in &profiles {
        let mut findings = examine(profile);
        if args.device.is_empty() && profile.is_host() {
            findings.push(("adb", match (&no_adb, profiles.len() - 1) {
                (Some(fault), _) => (Level::Note, fault.to_string()),
                (None, 0) => (Level::Note, "no phone is attached; use a data cable, and turn on USB debugging in the developer options".into()),
                (None, phones) => (Level::Ok, format!("{phones} attached")),
            }));
        }
        checks.extend(findings.into_iter().map(|(check, (status, detail))| Check {
            device: profile.name.clone(),
            check,
            status,
            detail,
        }));
    }

    if args.json {
        writeln!(Stdout, "{}", serde_json::to_string_pretty(&checks)?)?;
    } else {
        for of_one in checks.chunk_by(|left, right| left.device == right.device) {
            writeln!(Stdout, "{}", of_one[0].device)?;
            for Check {
                check,
                status,
                detail,
                ..
            } in of_one
            {
                writeln!(
                    Stdout,
                    "  {:<5} {check:<8} {detail}",
                    ["ok", "note", "FAIL"][*status as usize]
                )?;
            }
        }
    }
    Ok(if checks.iter().any(|check| check.status == Level::Fail) {
        Status::LabFault
    } else {
        Status::AllWell
    })
}

fn examine(profile: &Profile) -> Vec<(&'static str, Finding)> {
    let survey = match device::survey(profile, &Cancel::default()) {
        Ok(survey) => survey,
        Err(fault) => return vec![("device", (Level::Fail, fault.to_string()))],
    };
    let (info, platform) = (&survey.identity.info, survey.identity.platform.to_string());
    let stand_in = info.stand_in.then_some("a stand-in");
    let about = [
        Some(info.name.as_str()),
        info.soc.as_deref().filter(|soc| *soc != info.name),
        info.os_build.as_deref(),
        Some(&platform),
        stand_in,
    ];
    vec![
        (
            "device",
            (
                Level::Ok,
                about.into_iter().flatten().collect::<Vec<_>>().join(", "),
            ),
        ),
        ("space", space(&survey)),
        ("runtime", runtime(&platform)),
        ("runner", runner(profile, &survey)),
        ("gpu", gpu(&survey)),
        ("npu", npu(profile, &survey)),
        ("health", health(profile, &survey)),
    ]
}

fn space(
    Survey {
        folder,
        is_writable,
        free_bytes,
        ..
    }: &Survey,
) -> Finding {
    if !is_writable {
        return (
            Level::Fail,
            format!(
                "{folder} cannot be written; choose another with `work_dir` in the profile, or on this computer with BENCH_CACHE"
            ),
        );
    }
    let Some(free) = *free_bytes else {
        return (
            Level::Note,
            format!("`df` does not say how much is free in {folder}"),
        );
    };
    let found = format!("{} free in {folder}", bytes(free));
    match free {
        ..LEAST_SPACE => (
            Level::Fail,
            format!("{found}; make room (`bench clean` removes what is ours)"),
        ),
        LEAST_SPACE..AMPLE_SPACE => (
            Level::Note,
            format!("{found}; a model needs twice its size"),
        ),
        _ => (Level::Ok, found),
    }
}

fn runtime(platform: &str) -> Finding {
    let Some(build) = builds::all()
        .iter()
        .find(|build| build.platform == platform)
    else {
        return (
            Level::Fail,
            format!("Google publishes no runtime for {platform}"),
        );
    };
    let has_pip = || {
        Command::new("python3")
            .args(["-m", "pip", "--version"])
            .output()
            .is_ok_and(|pip| pip.status.success())
    };
    if library::is_cached(build) {
        (Level::Ok, format!("{} is cached", build.version))
    } else if has_pip() {
        (
            Level::Ok,
            format!("{} will be fetched with pip on first use", build.version),
        )
    } else {
        (
            Level::Fail,
            format!(
                "{} is not cached and there is no pip; install python3-pip, or give a wheel to `bench runtime add`",
                build.version
            ),
        )
    }
}

fn runner(profile: &Profile, survey: &Survey) -> Finding {
    let platform = survey.identity.platform;
    let remedy = format!("`bench runtime build --target {platform}` makes one");
    match runner_build::find(&platform.to_string(), profile.is_host()) {
        Some(_) => (Level::Ok, "built in".into()),
        None if platform.os == Os::Android => (
            Level::Note,
            format!("none is built for it, so Google's programs will run; with an NDK, {remedy}"),
        ),
        None => (Level::Fail, format!("none is built for it; {remedy}")),
    }
}

fn gpu(survey: &Survey) -> Finding {
    match survey.identity.lacks(Accelerator::Gpu) {
        Some(reason) => (Level::Note, reason),
        None => (Level::Ok, "it has one".into()),
    }
}

fn npu(profile: &Profile, Survey { identity, .. }: &Survey) -> Finding {
    let is_expected = profile.accelerators.contains(&Accelerator::Npu);
    match Npu::find(&profile.npu, identity, None) {
        Ok(Some(npu)) => (
            Level::Ok,
            format!("{} has what a precompiled model needs", npu.vendor_sdk),
        ),
        Ok(None) => {
            let unknown =
                || "no set-up is known for its SoC; set `soc` under [npu] in the profile".into();
            (
                Level::Note,
                identity.lacks(Accelerator::Npu).unwrap_or_else(unknown),
            )
        }
        Err(error) => (
            if is_expected {
                Level::Fail
            } else {
                Level::Note
            },
            format!("{error:#}"),
        ),
    }
}

fn health(profile: &Profile, survey: &Survey) -> Finding {
    let health = &survey.health;
    let readings = [
        health.skin_c.map(|degrees| format!("skin {degrees:.1} °C")),
        health.cpu_c.map(|degrees| format!("CPU {degrees:.1} °C")),
        health
            .battery_percent
            .map(|percent| format!("battery {percent}%")),
    ];
    let readings = readings
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ");
    match crate::lab::unfitness(health, profile) {
        Some(reason) => (Level::Note, format!("{reason}; a run will wait for it")),
        None if readings.is_empty() => (
            Level::Note,
            "no sensors, so throttling will go unnoticed".into(),
        ),
        None => (Level::Ok, readings),
    }
}
