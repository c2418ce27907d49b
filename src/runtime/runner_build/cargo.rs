//! Compiles and links the runner with the user's cargo.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::package;
use super::target::RunnerPlatform;
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::runtime::tool::{self, ToolEnd};

/// The oldest Android on which Google's library loads, though its wheel says 23.
const ANDROID_API: u32 = 24;
/// Phones with 16 KiB pages start no program that is aligned for less.
const PAGE_SIZE: &str = "-zmax-page-size=16384";
/// Android's libraries are not at hand, so empty ones put their names into the program, and the
/// phone's linker finds the symbols. CI checks that API 24 has them all.
const LINK_WITHOUT_NDK: &str = "--dynamic-linker=/system/bin/linker64 --unresolved-symbols=ignore-all --no-as-needed -lc -lm -ldl";
const EMPTY_LIBRARY: &str =
    "#![no_std] #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }";
const QUOTED_LINES: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(
        "building the runner needs Rust, which is not on the PATH; install it with rustup, and run `rustup target add {0}`"
    )]
    NoRust(&'static str),
    #[error("building the runner needs Rust's target for it: run `rustup target add {0}`")]
    NoTarget(&'static str),
    #[error("{} is not an Android NDK: it has no toolchains/llvm/prebuilt/*/bin/{linker}", ndk.display())]
    NotAnNdk { ndk: PathBuf, linker: String },
    #[error("cargo could not build the runner for {triple}. Its output ends:\n{output}")]
    Failed {
        triple: &'static str,
        output: String,
    },
    #[error("cannot build the runner in the cache; BENCH_CACHE chooses another folder")]
    Cache(#[from] io::Error),
    #[error("the runner's build did not finish")]
    Unfinished(#[from] Fault),
}

/// One build, in a folder that no other build is using.
pub struct Build<'a> {
    pub target: RunnerPlatform,
    pub folder: &'a Path,
    pub cancel: &'a Cancel,
    /// Is called with cargo's latest line, such as `Compiling serde v1.0.230`.
    pub progress: &'a dyn Fn(&str),
}

impl Build<'_> {
    /// Gives the path of the program. Android's is linked with `ndk`, or else without one.
    pub fn run(&self, ndk: Option<&Path>) -> Result<PathBuf, BuildError> {
        let triple = self.target.triple();
        let ndk = ndk.filter(|_| self.target.is_android());
        let ndk_linker = ndk.map(|ndk| ndk_linker(ndk, triple)).transpose()?;
        check_toolchain(self.target)?;
        package::write(self.folder)?;
        let mut cargo = Command::new("cargo");
        cargo.args(["rustc", "--release", "--color=never", "--target-dir=target"]);
        cargo.args(["--target", triple]);
        if self.target.is_android() {
            // Flags that the user has set for this computer's processor or linker would break it.
            cargo.env("CARGO_ENCODED_RUSTFLAGS", "");
        }
        if let Some(linker) = ndk_linker {
            cargo.args(["--", &format!("-Clink-arg=-Wl,{PAGE_SIZE}")]);
            cargo.arg(format!("-Clinker={}", linker.display()));
        } else if self.target.is_android() {
            self.write_empty_libraries()?;
            cargo.env("CARGO_PROFILE_RELEASE_PANIC", "abort");
            cargo.args(["--features=no-ndk", "--", "-Clinker=rust-lld", "-Lempty"]);
            cargo.arg(format!("-Clink-args={PAGE_SIZE} {LINK_WITHOUT_NDK}"));
        }
        self.finish(&mut cargo)?;
        Ok((self.folder).join(format!("target/{triple}/release/bench-runner")))
    }

    /// They have no soname, so each is known by its file's name.
    fn write_empty_libraries(&self) -> Result<(), BuildError> {
        let folder = self.folder.join("empty");
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("lib.rs"), EMPTY_LIBRARY)?;
        let mut rustc = Command::new("rustc");
        rustc.args(["empty/lib.rs", "-o", "empty/libc.so", "--crate-type=cdylib"]);
        rustc.args(["--target", self.target.triple()]);
        self.finish(rustc.args(["-Cpanic=abort", "-Clinker=rust-lld"]))?;
        for name in ["libm.so", "libdl.so"] {
            fs::copy(folder.join("libc.so"), folder.join(name))?;
        }
        // The standard library asks for these two, and needs nothing from them.
        for name in ["libunwind.a", "liblog.a"] {
            fs::write(folder.join(name), "")?;
        }
        Ok(())
    }

    fn finish(&self, command: &mut Command) -> Result<(), BuildError> {
        let log = self.folder.join("build.log");
        let triple = self.target.triple();
        let progress = &mut |line: Option<&str>| {
            (self.progress)(line.map_or("starting cargo", str::trim));
        };
        let end = tool::run(
            command.current_dir(self.folder),
            &log,
            self.cancel,
            progress,
        );
        self.cancel.check()?;
        match end? {
            ToolEnd::Succeeded => Ok(()),
            ToolEnd::NotStarted(_) => Err(BuildError::NoRust(triple)),
            ToolEnd::Failed(lines) => {
                let output = lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n");
                Err(BuildError::Failed { triple, output })
            }
        }
    }
}

/// Whether there is a Rust that has the target's standard library.
pub fn check_toolchain(target: RunnerPlatform) -> Result<(), BuildError> {
    let triple = target.triple();
    let mut rustc = Command::new("rustc");
    // The working folder may choose a toolchain of its own, which the build would not use.
    rustc.current_dir("/");
    rustc.args(["--print", "target-libdir", "--target", triple]);
    let answer = rustc.output().ok().filter(|answer| answer.status.success());
    let answer = answer.ok_or(BuildError::NoRust(triple))?;
    if Path::new(String::from_utf8_lossy(&answer.stdout).trim()).is_dir() {
        Ok(())
    } else {
        Err(BuildError::NoTarget(triple))
    }
}

fn ndk_linker(ndk: &Path, triple: &str) -> Result<PathBuf, BuildError> {
    let linker = format!("{triple}{ANDROID_API}-clang");
    let prebuilt = std::path::absolute(ndk)?.join("toolchains/llvm/prebuilt");
    let hosts = prebuilt.read_dir().into_iter().flatten().flatten();
    let mut candidates = hosts.map(|host| host.path().join("bin").join(&linker));
    let found = candidates.find(|path| path.is_file());
    found.ok_or_else(|| BuildError::NotAnNdk {
        ndk: ndk.to_owned(),
        linker,
    })
}
