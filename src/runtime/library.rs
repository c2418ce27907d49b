//! Gets a pinned runtime library into the cache: with pip, or from a file that the user has.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::builds::{self, Build};
use super::tool::{self, ToolEnd};
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::files::cache::lock_folder;
use crate::files::digest::sha256_of;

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
    let unpublished = format!("runtime {version} has no published build for {platform}");
    let build = (builds::all().iter())
        .find(|build| build.version == version && build.platform == platform)
        .ok_or(Fault::Unusable(unpublished))?;
    if is_cached(build) {
        return Ok(build);
    }
    let _lock = lock_folder(&build.folder(), cancel, &mut || ())?;
    // Another process may have fetched it while we waited.
    if !is_cached(build)
        && let Err(error) = download(build, cancel, progress)
    {
        cancel.check()?;
        return Err(Fault::Unusable(format!(
            "cannot fetch runtime {version} for {platform}: {error}. Offline, run `python3 -m pip {}` elsewhere, and give the wheel to `bench runtime add`",
            pip_arguments(build)
        )));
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
    let install = || {
        if sha256 == build.wheel_sha256 {
            unpack(build, file)
        } else {
            keep(build, &mut File::open(file)?)
        }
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

/// The wheel asks for a recent Python, which loading its library does not need.
fn pip_arguments(build: &Build) -> String {
    let tag = &build.wheel_tag;
    let package = build.package();
    let version = &build.version;
    format!(
        "download --no-deps --only-binary=:all: --python-version=3.12 --platform={tag} {package}=={version}"
    )
}

fn download(build: &Build, cancel: &Cancel, progress: &mut dyn FnMut(u64, u64)) -> io::Result<()> {
    let folder = tempfile::tempdir_in(build.folder())?;
    let work = folder.path();
    let mut pip = pip();
    pip.args(["--quiet", "--no-input", "--disable-pip-version-check"]);
    pip.args(pip_arguments(build).split(' '));
    // pip tells only a terminal how far it is, so we watch its temporary file grow.
    pip.arg("--dest").arg(work).env("TMPDIR", work);
    let received = || largest_wheel(work).map_or(0, |(bytes, _)| bytes);
    let mut report = |_: Option<&str>| progress(received(), build.wheel_bytes);
    let end = tool::run(&mut pip, &work.join("pip.log"), cancel, &mut report)?;
    let reason = match (end, largest_wheel(work)) {
        (ToolEnd::Succeeded, Some((bytes, wheel))) if sha256_of(&wheel)? == build.wheel_sha256 => {
            return unpack(build, &wheel).map(|()| progress(bytes, bytes));
        }
        (ToolEnd::Succeeded, _) => "pip brought no wheel with the pinned sha256".to_owned(),
        (ToolEnd::NotStarted(error), _) => format!("python3 with pip is needed: {error}"),
        (ToolEnd::Failed(lines), _) => {
            format!(
                "pip says: {}",
                lines.last().map_or("nothing", |line| line.trim())
            )
        }
    };
    Err(io::Error::other(reason))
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
    std::fs::create_dir_all(build.folder())?;
    let mut partial = tempfile::NamedTempFile::new_in(build.folder())?;
    io::copy(library, &mut partial)?;
    partial.persist(build.path())?;
    Ok(())
}
