//! The built-in runner for platforms other than this computer's.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use include_dir::{Dir, include_dir};

use super::cache;
use super::digest::fingerprint;

/// Carried in the binary, so that an installed `bench` builds the runner that matches it.
static SOURCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/runner");
const MAIN: &str = "mod runner;\nfn main() {\n    runner::serve_if_asked();\n}\n";
const MANIFEST: &str = r#"
[package]
name = "bench-runner"
edition = "2024"

[dependencies]
fastrand = "2"
half = "2"
libc = "0.2"
libloading = "0.9"
serde = { version = "1", features = ["derive"] }
serde_json = "1"

[profile.release]
strip = true

[workspace]
"#;
/// The oldest Android that Google's wheel supports.
const ANDROID_API: u32 = 23;

/// A platform for which Google publishes the runtime.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Target {
    #[value(name = "android-arm64", alias = "android")]
    AndroidArm64,
    #[value(name = "android-x86_64")]
    AndroidX86_64,
    #[value(name = "linux-arm64")]
    LinuxArm64,
    #[value(name = "linux-x86_64")]
    LinuxX86_64,
    #[value(name = "macos-arm64", alias = "macos")]
    MacosArm64,
}

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(
        "no Android NDK is known: set ANDROID_NDK_HOME, or pass --ndk. Without one, `bench run` uses Google's programs"
    )]
    NoNdk,
    #[error("{} is no Android NDK: it has no toolchains/llvm/prebuilt/*/bin/{linker}", ndk.display())]
    NotAnNdk { ndk: PathBuf, linker: String },
    #[error(
        "cargo could not build the runner; it needs `rustup target add {0}` and a linker for that target"
    )]
    Cargo(&'static str),
    #[error("cannot run cargo")]
    NoCargo(#[source] io::Error),
    #[error("cannot put the runner in the cache")]
    Cache(#[from] io::Error),
}

impl Target {
    /// As a device's platform prints, and as Rust names it.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::AndroidArm64 => ("android-arm64", "aarch64-linux-android"),
            Self::AndroidX86_64 => ("android-x86_64", "x86_64-linux-android"),
            Self::LinuxArm64 => ("linux-arm64", "aarch64-unknown-linux-gnu"),
            Self::LinuxX86_64 => ("linux-x86_64", "x86_64-unknown-linux-gnu"),
            Self::MacosArm64 => ("macos-arm64", "aarch64-apple-darwin"),
        }
    }
}

/// This computer's platform.
pub fn own_platform() -> String {
    format!(
        "{}-{}",
        std::env::consts::OS,
        std::env::consts::ARCH.replace("aarch64", "arm64")
    )
}

/// The program to start on `platform`: one from the cache, or else `bench` itself where it runs.
pub fn find(platform: &str, is_host: bool) -> Option<PathBuf> {
    let cached = Some(path(platform)).filter(|path| !is_host && path.is_file());
    cached.or_else(|| {
        std::env::current_exe()
            .ok()
            .filter(|_| is_host || platform == own_platform())
    })
}

/// Keyed by the runner's source, so that an upgrade never starts a stale one.
fn path(platform: &str) -> PathBuf {
    let source: String = SOURCE
        .files()
        .filter_map(|file| file.contents_utf8())
        .collect();
    cache::root()
        .join("runners")
        .join(fingerprint(&source))
        .join(platform)
        .join("bench-runner")
}

/// Keeps a runner that was built elsewhere.
pub fn add(target: Target, program: &Path) -> io::Result<PathBuf> {
    let kept = path(target.names().0);
    std::fs::create_dir_all(kept.with_file_name(""))?;
    let partial = kept.with_extension("partial");
    std::fs::copy(program, &partial)?;
    std::fs::rename(partial, &kept)?;
    Ok(kept)
}

/// Builds the runner with the user's cargo, whose progress goes to the terminal.
pub fn build(target: Target, ndk: Option<&Path>) -> Result<PathBuf, BuildError> {
    let (platform, triple) = target.names();
    let mut cargo = Command::new("cargo");
    if platform.starts_with("android") {
        let variable = format!(
            "CARGO_TARGET_{}_LINKER",
            triple.to_uppercase().replace('-', "_")
        );
        cargo.env(
            variable,
            android_linker(ndk.ok_or(BuildError::NoNdk)?, triple)?,
        );
    }
    let package = cache::root().join("runners/package");
    std::fs::create_dir_all(package.join("src/runner"))?;
    SOURCE.extract(package.join("src/runner"))?;
    std::fs::write(package.join("src/main.rs"), MAIN)?;
    std::fs::write(package.join("Cargo.toml"), MANIFEST)?;
    cargo.args([
        "build",
        "--release",
        "--target",
        triple,
        "--target-dir",
        "target",
    ]);
    if !cargo
        .current_dir(&package)
        .status()
        .map_err(BuildError::NoCargo)?
        .success()
    {
        return Err(BuildError::Cargo(triple));
    }
    Ok(add(
        target,
        &package
            .join("target")
            .join(triple)
            .join("release/bench-runner"),
    )?)
}

fn android_linker(ndk: &Path, triple: &str) -> Result<PathBuf, BuildError> {
    let linker = format!("{triple}{ANDROID_API}-clang");
    let hosts = std::path::absolute(ndk)?
        .join("toolchains/llvm/prebuilt")
        .read_dir();
    let mut candidates = hosts
        .into_iter()
        .flatten()
        .flatten()
        .map(|host| host.path().join("bin").join(&linker));
    let found = candidates.find(|path| path.is_file());
    found.ok_or_else(|| BuildError::NotAnNdk {
        ndk: ndk.to_owned(),
        linker,
    })
}
