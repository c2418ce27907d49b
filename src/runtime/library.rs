//! Gets a pinned runtime library into the cache: with pip, or from a file that the user has.

use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::path::{Path, PathBuf};

use super::builds::{self, Build};
use super::wheel::Wheel;
pub use super::wheel::pip;
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::files::cache::lock_folder;
use crate::files::digest::sha256_of;

/// Linux caches a file in pages as large as the writes were. With smaller ones the library loads
/// more slowly, and larger ones would add unused parts of it to a launch's peak memory.
const WRITE_BYTES: usize = 64 << 10;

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
            wheel_of(build).pip_arguments()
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

fn wheel_of(build: &Build) -> Wheel<'_> {
    Wheel {
        package: build.package(),
        version: &build.version,
        tag: &build.wheel_tag,
        bytes: build.wheel_bytes,
        sha256: &build.wheel_sha256,
    }
}

fn download(build: &Build, cancel: &Cancel, progress: &mut dyn FnMut(u64, u64)) -> io::Result<()> {
    let work = tempfile::tempdir_in(build.folder())?;
    let wheel = wheel_of(build).download(work.path(), cancel, progress)?;
    unpack(build, &wheel)
}

fn unpack(build: &Build, wheel: &Path) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(File::open(wheel)?)?;
    keep(build, &mut archive.by_name(&build.path_in_wheel())?)
}

fn keep(build: &Build, library: &mut dyn Read) -> io::Result<()> {
    std::fs::create_dir_all(build.folder())?;
    let partial = tempfile::NamedTempFile::new_in(build.folder())?;
    let mut writer = BufWriter::with_capacity(WRITE_BYTES, partial);
    io::copy(library, &mut writer)?;
    writer.into_inner()?.persist(build.path())?;
    Ok(())
}
