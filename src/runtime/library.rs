//! Gets a pinned runtime library into the cache: with pip, or from a file that the user has.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::builds::{self, Build};
use super::digest::sha256_of;
use crate::transport::{Cancel, Fault};

const PROGRESS_EVERY: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum LocalFileError {
    #[error("cannot read the runtime {}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error(
        "{} is neither a wheel nor a library of a tested runtime, and calling another build could give wrong results; use litert-lm-api {}",
        .0.display(), builds::versions().join(" or ")
    )]
    Unknown(PathBuf),
    #[error("cannot put the runtime in the cache")]
    Cache(#[source] io::Error),
}

/// The cached library of `version` for `platform`, fetched if need be.
/// `progress` gets the bytes received and the bytes expected.
pub fn fetch(
    version: &str,
    platform: &str,
    cancel: &Cancel,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<&'static Build, Fault> {
    let build = builds::all()
        .iter()
        .find(|build| build.version == version && build.platform == platform)
        .ok_or_else(|| {
            Fault::Unusable(format!(
                "runtime {version} has no published build for {platform}"
            ))
        })?;
    if !is_cached(build) {
        let fetched = download(build, cancel, progress);
        cancel.check()?;
        fetched.map_err(|error| {
            Fault::Unusable(format!(
                "cannot fetch runtime {version} for {platform}: {error}. Offline, run `python3 -m pip {}` elsewhere, and give the wheel to `bench runtime add`",
                pip_arguments(build).join(" ")
            ))
        })?;
    }
    Ok(build)
}

/// Puts a wheel or a library into the cache. Its sha256 says which version it is, not its name.
pub fn add(file: &Path) -> Result<&'static Build, LocalFileError> {
    let sha256 = sha256_of(file).map_err(|source| LocalFileError::Unreadable {
        path: file.to_owned(),
        source,
    })?;
    let build = builds::all()
        .iter()
        .find(|build| [&build.wheel_sha256, &build.library_sha256].contains(&&sha256))
        .ok_or_else(|| LocalFileError::Unknown(file.to_owned()))?;
    let install = || match sha256 == build.wheel_sha256 {
        true => unpack(build, file),
        false => keep(build, &mut File::open(file)?),
    };
    if !is_cached(build) {
        install().map_err(LocalFileError::Cache)?;
    }
    Ok(build)
}

/// A library that has been damaged since it was fetched is not cached.
pub fn is_cached(build: &Build) -> bool {
    sha256_of(&build.path()).is_ok_and(|sha256| sha256 == build.library_sha256)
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

fn pip_arguments(build: &Build) -> Vec<String> {
    // The wheel asks for a recent Python, which loading its library does not need.
    let fixed = [
        "download",
        "--no-deps",
        "--only-binary=:all:",
        "--python-version=3.12",
    ];
    let chosen = [
        format!("--platform={}", build.wheel_tag),
        format!("{}=={}", build.package(), build.version),
    ];
    fixed.into_iter().map(String::from).chain(chosen).collect()
}

fn download(build: &Build, cancel: &Cancel, progress: &mut dyn FnMut(u64, u64)) -> io::Result<()> {
    let folder = folder_of(build)?;
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    if is_cached(build) {
        return Ok(());
    }
    let work = tempfile::tempdir_in(&folder)?;
    let complaints = work.path().join("pip.log");
    let mut pip = pip()
        .args(["--quiet", "--no-input", "--disable-pip-version-check"])
        .args(pip_arguments(build))
        .arg("--dest")
        .arg(work.path())
        // pip tells only a terminal how far it is, so we watch its temporary file grow.
        .env("TMPDIR", work.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(&complaints)?)
        .spawn()
        .map_err(|error| io::Error::other(format!("python3 with pip is needed: {error}")))?;
    let status = loop {
        if let Some(status) = pip.try_wait()? {
            break status;
        }
        progress(
            largest_wheel(work.path()).map_or(0, |(bytes, _)| bytes),
            build.wheel_bytes,
        );
        if cancel.sleep(PROGRESS_EVERY).is_err() {
            pip.kill()?;
        }
    };
    let Some((_, wheel)) = largest_wheel(work.path()).filter(|_| status.success()) else {
        let complaints = std::fs::read_to_string(complaints)?;
        return Err(io::Error::other(format!(
            "pip says: {}",
            complaints.trim().lines().last().unwrap_or("nothing")
        )));
    };
    if sha256_of(&wheel)? != build.wheel_sha256 {
        return Err(io::Error::other(
            "the wheel that pip brought does not have the pinned sha256",
        ));
    }
    unpack(build, &wheel)?;
    progress(build.wheel_bytes, build.wheel_bytes);
    Ok(())
}

fn largest_wheel(folder: &Path) -> Option<(u64, PathBuf)> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let wheels = entries.filter(|entry| entry.path().extension().is_some_and(|end| end == "whl"));
    wheels
        .filter_map(|entry| Some((entry.metadata().ok()?.len(), entry.into_path())))
        .max()
}

fn unpack(build: &Build, wheel: &Path) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(File::open(wheel)?)?;
    keep(build, &mut archive.by_name(&build.path_in_wheel())?)
}

fn keep(build: &Build, library: &mut dyn Read) -> io::Result<()> {
    let mut partial = tempfile::NamedTempFile::new_in(folder_of(build)?)?;
    io::copy(library, &mut partial)?;
    partial.persist(build.path())?;
    Ok(())
}

fn folder_of(build: &Build) -> io::Result<PathBuf> {
    let folder = build.path().with_file_name("");
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}
