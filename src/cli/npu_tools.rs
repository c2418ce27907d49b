//! Gets the NPU tools that a command needs, once the user has accepted their licence.

use std::io::IsTerminal;

use anyhow::{Result, bail, ensure};

use super::output::say;
use super::progress::Progress;
use crate::compile::{ACCEPT_VARIABLE, LICENSE_NOTICE, Package, check_host};
use crate::fault::Cancel;

pub fn fetch(packages: &[&Package], cancel: &Cancel, progress: &Progress) -> Result<()> {
    check_host()?;
    if packages.iter().any(|package| package.awaits_consent()) {
        ask_for_consent(cancel)?;
    }
    for package in packages {
        progress.download("NPU tools", &package.label(), |show| {
            package.fetch(cancel, show)
        })?;
    }
    Ok(())
}

fn ask_for_consent(cancel: &Cancel) -> Result<()> {
    if !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
        bail!("{LICENSE_NOTICE}. To accept it and download the wheel, set {ACCEPT_VARIABLE}=1");
    }
    say!("{LICENSE_NOTICE}.\nAccept it and download the wheel? [y/N]");
    // Reading goes on after Ctrl-C, so it is done where it cannot hold up the end.
    let reader = std::thread::spawn(|| std::io::stdin().lines().next());
    while !reader.is_finished() {
        cancel.sleep(crate::fault::TICK)?;
    }
    let answer = reader.join().ok().flatten().transpose()?;
    let answer = answer.unwrap_or_default().trim().to_lowercase();
    ensure!(
        answer == "y" || answer == "yes",
        "Qualcomm's licence was not accepted, so nothing was downloaded"
    );
    Ok(())
}
