//! `bench clean`: removes what bench put on devices. Records are never touched.

use std::io::Write;

use anyhow::Context;

use super::Status;
use super::devices::named_or_attached;
use super::output::{Stdout, say};
use crate::device;
use crate::fault::Cancel;
use crate::record::display::bytes;
use crate::runtime::remote;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bench clean\n  bench clean --device galaxy-s26,raspberry-pi-5\n  bench clean --downloads"
)]
pub struct Args {
    /// Profiles or adb serials [default: this computer and every attached phone]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    device: Vec<String>,
    /// Also remove the models and programs that were downloaded to this computer
    #[arg(long)]
    downloads: bool,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let mut status = Status::AllWell;
    let (profiles, _) = named_or_attached(&args.device)?;
    for profile in profiles {
        let mut waiting = || say!("{}: in use by another bench; waiting for it", profile.name);
        match device::clean(&profile, &Cancel::default(), &mut waiting) {
            Ok(freed) => writeln!(Stdout, "{}: freed {}", profile.name, bytes(freed))?,
            Err(fault) => {
                say!("error: {fault}");
                status = Status::LabFault;
            }
        }
    }
    if args.downloads {
        let folder = remote::folder();
        let freed = device::remove_counting(&folder)
            .with_context(|| format!("cannot remove {}", folder.display()))?;
        writeln!(Stdout, "downloads: freed {}", bytes(freed))?;
    }
    Ok(status)
}
