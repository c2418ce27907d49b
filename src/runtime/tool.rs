//! Runs one of the user's tools: pip, npm or cargo.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::fault::Cancel;
use crate::transport::local::Tethered;

const PROGRESS_EVERY: Duration = Duration::from_millis(100);

pub enum ToolEnd {
    Succeeded,
    /// With the lines that it printed, without the empty ones.
    Failed(Vec<String>),
    NotStarted(io::Error),
}

/// Waits until the command ends, or until Ctrl-C. Both its streams go to the file `log`, and
/// `progress` is called with the latest line.
pub fn run(
    command: &mut Command,
    log: &Path,
    cancel: &Cancel,
    progress: &mut dyn FnMut(Option<&str>),
) -> io::Result<ToolEnd> {
    let output = File::create(log)?;
    let child = match Tethered::spawn(command.stdout(output.try_clone()?).stderr(output)) {
        Ok(child) => child,
        Err(error) => return Ok(ToolEnd::NotStarted(error)),
    };
    loop {
        let status = child.wait(PROGRESS_EVERY)?;
        cancel.check().map_err(io::Error::other)?;
        let text = String::from_utf8_lossy(&fs::read(log)?).into_owned();
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        match status {
            None => progress(lines.next_back()),
            Some(status) if status.success() => return Ok(ToolEnd::Succeeded),
            Some(_) => return Ok(ToolEnd::Failed(lines.map(String::from).collect())),
        }
    }
}
