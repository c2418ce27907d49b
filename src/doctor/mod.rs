//! Whether a device is fit to measure on, and what to do if it is not. Nothing is changed on it.

mod accelerators;
mod finding;
mod tools;

use serde::Serialize;

pub use finding::Level;

use crate::device::{self, Survey};
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::lab::{describe_caps, unfitness};
use crate::plan::profile::Profile;
use crate::record::display::bytes;
use crate::transport::adb::IF_NOT_LISTED;
use finding::Finding;

/// The runtime and the runner need about this much.
const MIN_SPACE: u64 = 200_000_000;
/// A small language model and the runtime's cache of it.
const AMPLE_SPACE: u64 = 4_000_000_000;

/// One line of the doctor's report.
#[derive(Serialize)]
pub struct Check {
    pub device: String,
    pub check: &'static str,
    pub status: Level,
    pub detail: String,
}

impl Check {
    fn new(profile: &Profile, check: &'static str, (status, detail): Finding) -> Self {
        Self {
            device: profile.name.clone(),
            check,
            status,
            detail,
        }
    }
}

pub fn examine(profile: &Profile) -> Vec<Check> {
    let findings = match device::survey(profile, &Cancel::default()) {
        Err(fault) => vec![("device", Level::Fail.because(fault))],
        Ok(survey) => vec![
            ("device", description(&survey)),
            ("space", space(&survey)),
            ("runtime", tools::runtime(survey.identity.platform)),
            ("runner", tools::runner(profile, survey.identity.platform)),
            ("gpu", accelerators::gpu(&survey.identity)),
            ("npu", accelerators::npu(profile, &survey.identity)),
            ("health", health(profile, &survey)),
        ],
    };
    let check = |(name, finding)| Check::new(profile, name, finding);
    findings.into_iter().map(check).collect()
}

/// This computer's check of adb, given the number of attached phones or why they cannot be listed.
pub fn adb(host: &Profile, phones: Result<usize, &Fault>) -> Check {
    let finding = match phones {
        Err(fault) => Level::Note.because(fault),
        Ok(0) => Level::Note.because(format!("no phone is attached; {IF_NOT_LISTED}")),
        Ok(count) => Level::Ok.because(format!("{count} attached")),
    };
    Check::new(host, "adb", finding)
}

fn joined(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn description(Survey { identity, .. }: &Survey) -> Finding {
    let info = &identity.info;
    Level::Ok.because(joined([
        Some(info.name.clone()),
        info.soc.clone().filter(|soc| *soc != info.name),
        info.os_build.clone(),
        Some(identity.platform.to_string()),
        (info.is_mock)
            .then(|| "a stand-in (an emulator, or not the model that its profile names)".into()),
    ]))
}

fn space(survey: &Survey) -> Finding {
    let folder = &survey.folder;
    if !survey.is_writable {
        return Level::Fail.because(format!(
            "{folder} cannot be written; choose another folder with `work_dir` in the profile, or on this computer with BENCH_CACHE"
        ));
    }
    let Some(free) = survey.free_bytes else {
        return Level::Note.because(format!("`df` does not say how much is free in {folder}"));
    };
    let found = format!("{} free in {folder}", bytes(free));
    match free {
        ..MIN_SPACE => Level::Fail.because(format!(
            "{found}; make room (`bench clean` removes bench's own files)"
        )),
        MIN_SPACE..AMPLE_SPACE => {
            Level::Note.because(format!("{found}; a model needs twice its size"))
        }
        _ => Level::Ok.because(found),
    }
}

fn health(profile: &Profile, Survey { health, .. }: &Survey) -> Finding {
    let readings = joined([
        health.skin_c.map(|degrees| format!("skin {degrees:.1} °C")),
        health.cpu_c.map(|degrees| format!("CPU {degrees:.1} °C")),
        (health.battery_percent).map(|percent| format!("battery {percent}%")),
        describe_caps([health].into_iter()).map(|caps| format!("CPU capped at {caps}")),
    ]);
    match unfitness(health, profile) {
        Some(reason) => Level::Note.because(format!("{reason}; a run will wait for it")),
        None if health.may_sleep() => Level::Note.because(
            "it is unplugged with its screen off, so it may sleep during a run; plug it in, or keep the screen on",
        ),
        None if readings.is_empty() => {
            Level::Note.because("no sensors can be read, so throttling will go unnoticed")
        }
        None => Level::Ok.because(readings),
    }
}
