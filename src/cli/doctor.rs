//! `bench doctor`: whether each device is fit to measure on, and what to do if not.

use std::io::Write;

use super::Status;
use super::devices::named_or_attached;
use super::output::Stdout;
use crate::doctor::{self, Level};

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

pub fn run(args: Args) -> anyhow::Result<Status> {
    let (profiles, no_adb) = named_or_attached(&args.device)?;
    let mut checks = Vec::new();
    for profile in &profiles {
        checks.extend(doctor::examine(profile));
        if args.device.is_empty() && profile.is_host() {
            let phones = no_adb.as_ref().map_or(Ok(profiles.len() - 1), Err);
            checks.push(doctor::adb(profile, phones));
        }
    }

    if args.json {
        writeln!(Stdout, "{}", serde_json::to_string_pretty(&checks)?)?;
    } else {
        for of_one in checks.chunk_by(|left, right| left.device == right.device) {
            writeln!(Stdout, "{}", of_one[0].device)?;
            for check in of_one {
                let status = ["ok", "note", "FAIL"][check.status as usize];
                writeln!(Stdout, "  {status:<5} {:<8} {}", check.check, check.detail)?;
            }
        }
    }
    Ok(Status::LabFault.when(checks.iter().any(|check| check.status == Level::Fail)))
}
