//! Downloads one pinned wheel with the user's pip.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::tool::{self, ToolEnd};
use crate::fault::Cancel;
use crate::files::digest::sha256_of;

pub struct Wheel<'a> {
    pub package: &'a str,
    pub version: &'a str,
    /// The platform, as the wheel's name has it.
    pub tag: &'a str,
    pub bytes: u64,
    pub sha256: &'a str,
}

/// The wheel installs pip beside `bench`, in an environment that need not be on the PATH.
pub fn pip() -> Command {
    let bench = std::env::current_exe().and_then(std::fs::canonicalize);
    let beside = bench.map(|bench| bench.with_file_name("python3"));
    let python = beside.ok().filter(|python| python.is_file());
    let mut pip = Command::new(python.unwrap_or_else(|| "python3".into()));
    pip.args(["-m", "pip"]);
    pip
}

impl Wheel<'_> {
    /// The wheel asks for a recent Python, which loading its libraries does not need.
    pub fn pip_arguments(&self) -> String {
        format!(
            "download --no-deps --only-binary=:all: --python-version=3.12 --platform={} {}=={}",
            self.tag, self.package, self.version
        )
    }

    /// Gives the verified file, in the empty folder `work`. `progress` gets the bytes received and
    /// the bytes expected.
    pub fn download(
        &self,
        work: &Path,
        cancel: &Cancel,
        progress: &mut dyn FnMut(u64, u64),
    ) -> io::Result<PathBuf> {
        let mut pip = pip();
        pip.args(["--quiet", "--no-input", "--disable-pip-version-check"]);
        pip.args(self.pip_arguments().split(' '));
        // pip tells only a terminal how far it is, so we watch its temporary file grow.
        pip.arg("--dest").arg(work).env("TMPDIR", work);
        let received = || largest_wheel(work).map_or(0, |(bytes, _)| bytes);
        let mut report = |_: Option<&str>| progress(received(), self.bytes);
        let end = tool::run(&mut pip, &work.join("pip.log"), cancel, &mut report)?;
        let reason = match (end, largest_wheel(work)) {
            (ToolEnd::Succeeded, Some((bytes, wheel))) if sha256_of(&wheel)? == self.sha256 => {
                progress(bytes, bytes);
                return Ok(wheel);
            }
            (ToolEnd::Succeeded, _) => "pip brought no wheel with the pinned sha256".to_owned(),
            (ToolEnd::NotStarted(error), _) => format!("python3 with pip is needed: {error}"),
            (ToolEnd::Failed(lines), _) => {
                let last = lines.last().map_or("nothing", |line| line.trim());
                format!("pip says: {last}")
            }
        };
        Err(io::Error::other(reason))
    }
}

fn largest_wheel(folder: &Path) -> Option<(u64, PathBuf)> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let wheels = entries.filter(|entry| entry.path().extension().is_some_and(|end| end == "whl"));
    wheels
        .filter_map(|entry| Some((entry.metadata().ok()?.len(), entry.into_path())))
        .max()
}
