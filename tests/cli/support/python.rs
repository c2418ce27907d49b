//! Python packages for the tests, each in an environment of its own that is made once.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::skip;

/// The `bin` folder of an environment that has `requirement`. `None`: the test was skipped.
pub fn with(requirement: &str) -> Option<PathBuf> {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let name = requirement.replace("==", "-");
    let folder = scratch.join(&name);
    let lock = scratch.join(name + ".lock");
    let bin = folder.join("bin");
    let done = folder.join("installed");
    let lock = File::create(lock).unwrap();
    lock.lock().unwrap();
    if done.exists() {
        return Some(bin);
    }
    let mut create = Command::new("python3");
    let mut install = Command::new("python3");
    // Giving each environment a pip of its own takes seconds.
    create
        .args(["-m", "venv", "--clear", "--without-pip"])
        .arg(&folder);
    install
        .args(["-m", "pip", "--python"])
        .arg(bin.join("python"));
    install.args(["install", "--quiet", "--no-compile", requirement]);
    for mut step in [create, install] {
        let why = match step.output() {
            Ok(output) if output.status.success() => continue,
            Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
            Err(error) => error.to_string(),
        };
        skip(&format!("cannot install {requirement}: {}", why.trim()));
        return None;
    }
    File::create(done).unwrap();
    Some(bin)
}
