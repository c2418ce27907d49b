//! Finds, builds and keeps the built-in runner for platforms other than this computer's.

mod cargo;
mod package;
mod target;

use std::io;
use std::path::{Path, PathBuf};

pub use cargo::{BuildError, check_toolchain};
pub use target::RunnerPlatform;

use crate::fault::Cancel;
use crate::files::cache;

/// This computer's platform.
pub fn own_platform() -> String {
    let arch = std::env::consts::ARCH.replace("aarch64", "arm64");
    format!("{}-{arch}", std::env::consts::OS)
}

/// The program to start on `platform`: one from the cache, one that the wheel installed, or else
/// `bench` itself where it runs.
pub fn find(platform: &str, is_host: bool) -> Option<PathBuf> {
    let bench = std::env::current_exe().and_then(std::fs::canonicalize).ok();
    if is_host {
        return bench;
    }
    let prefix = bench.as_ref().and_then(|bench| bench.ancestors().nth(2));
    let installed = prefix.map(|prefix| prefix.join("share/bench"));
    let roots = [cache::root()].into_iter().chain(installed);
    let mut runners = roots.map(|root| path_in(&root, platform));
    let found = runners.find(|path| path.is_file());
    found.or(bench.filter(|_| platform == own_platform()))
}

/// The path has the source's fingerprint, so that an upgrade never starts an old runner.
fn path_in(root: &Path, platform: &str) -> PathBuf {
    let version = &*package::VERSION;
    root.join(format!("runners/{version}/{platform}/bench-runner"))
}

/// Copies a runner into the cache.
pub fn add(target: RunnerPlatform, program: &Path) -> io::Result<PathBuf> {
    let cached = path_in(&cache::root(), target.platform());
    std::fs::create_dir_all(cached.with_file_name(""))?;
    let partial = cached.with_extension("partial");
    std::fs::copy(program, &partial)?;
    std::fs::rename(partial, &cached)?;
    Ok(cached)
}

/// Builds the runner and puts it into the cache. `progress` gets cargo's latest line.
pub fn build(
    target: RunnerPlatform,
    ndk: Option<&Path>,
    cancel: &Cancel,
    progress: &dyn Fn(&str),
) -> Result<PathBuf, BuildError> {
    let was_missing = find(target.platform(), false).is_none();
    let folder = &cache::root().join("runner-builds").join(target.platform());
    let mut waiting = || progress("waiting for another build");
    let _lock = cache::lock_folder(folder, cancel, &mut waiting)?;
    // Phones of one platform all ask at once. One build serves them, and none replaces a runner
    // that is being pushed.
    if let Some(runner) = find(target.platform(), false).filter(|_| was_missing) {
        return Ok(runner);
    }
    let build = cargo::Build {
        target,
        folder,
        cancel,
        progress,
    };
    Ok(add(target, &build.run(ndk)?)?)
}
