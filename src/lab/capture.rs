//! Brings back and reads what a launch left.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::scrub;
use super::workspace::Workspace;
use crate::device::{Finished, Launch};
use crate::engine::{Capture, Engine, Invocation, LaunchRequest};
use crate::parse::{self, Reading};

/// Returns what the launch's files say, and each file with the ending of its name.
pub fn collect(
    engine: &dyn Engine,
    workspace: &Workspace,
    request: &LaunchRequest,
    invocation: &Invocation,
    launch: &Launch,
    finished: &Finished,
) -> Result<(Reading, Vec<(String, PathBuf)>)> {
    let held = workspace.held;
    let mut files = vec![("log".to_owned(), launch.log.clone())];
    if invocation.keeps_stdout_apart {
        files.push(("stdout".to_owned(), launch.stdout.clone()));
    }
    let logcat = held.new_file("logcat");
    if !finished.logcat.is_empty() {
        std::fs::write(&logcat, &finished.logcat)?;
        files.push(("logcat".to_owned(), logcat.clone()));
    }
    let folder_of = |path: &'_ str| path.rsplit_once('/').map_or(0, |(folder, _)| folder.len());
    let folders = [
        (&request.model[..folder_of(request.model)], "<models>"),
        (&request.scratch[..folder_of(request.scratch)], "<work>"),
        (request.engine_dir, "<engine>"),
    ];
    for (_, file) in &files {
        scrub::scrub(file, &folders, &held.device.identity().private_words)?;
    }

    let mut result = None;
    if let Some(remote) = &invocation.result {
        let extension = Path::new(remote).extension().unwrap_or_default();
        let extension = extension.to_string_lossy();
        let local = held.new_file(&extension);
        if workspace.fetch(remote, &local)? {
            files.push((extension.into_owned(), local.clone()));
            result = Some(local);
        }
    }
    let capture = Capture {
        log: &launch.log,
        stdout: &launch.stdout,
        result: result.as_deref(),
        exit: finished.exit,
    };
    let mut reading = engine.read(&capture)?;
    if !finished.logcat.is_empty()
        && let Some(pid) = finished.pid
    {
        parse::read_logcat(&std::fs::read(logcat)?, pid, &mut reading.facts);
    }
    Ok((reading, files))
}
