//! What the tests share.

pub mod python;
pub mod rig;
pub mod running;

use std::path::{Path, PathBuf};
use std::process::Command;

/// A path in the repository.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The path of a bundled model, as an argument.
pub fn model(name: &str) -> String {
    project("examples/models").join(name).display().to_string()
}

/// Other people's material, read in place. Its absence is never a failure.
pub fn shared(path: &str) -> Option<PathBuf> {
    let path = project("../shared").join(path);
    if !path.exists() {
        say(&format!("skipped: {} is absent", path.display()));
    }
    path.exists().then_some(path)
}

/// The folder of MediaPipe's models and Basic Pitch. `None`: the test was skipped.
pub fn real_models() -> Option<PathBuf> {
    static UNPACKED: std::sync::OnceLock<Ran> = std::sync::OnceLock::new();
    let ran =
        UNPACKED.get_or_init(|| Ran::of(&mut Command::new(project("examples/get-real-models"))));
    if ran.status != Some(0) {
        skip(&format!("cannot get the real models: {}", ran.stderr));
    }
    (ran.status == Some(0)).then(|| ran.stdout.trim().into())
}

/// Says that a test could not have what it needs; under `CI=true` that fails it.
pub fn skip(reason: &str) {
    assert!(
        std::env::var("CI").as_deref() != Ok("true"),
        "cannot skip in CI: {reason}"
    );
    say(&format!("skipped: {reason}"));
}

/// Writes past the test harness, which swallows `eprintln!` in a passing test.
fn say(text: &str) {
    use std::io::Write;
    let test = std::thread::current();
    let line = format!("{}: {text}\n", test.name().unwrap_or("test"));
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// An empty working folder, and a TMPDIR, so that tests do not queue for the host's lock.
pub struct Folder(tempfile::TempDir, tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    /// Writes a shell script that can be started.
    pub fn write_program(&self, name: &str, script: &str) -> PathBuf {
        use std::os::unix::fs::PermissionsExt;
        let path = self.write(name, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        path
    }

    /// `bench`, ready to start in this folder.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bench"));
        command.current_dir(self.0.path());
        command.env("TMPDIR", self.1.path());
        // Tests keep the computer busy, and compare what bench prints.
        command.env("BENCH_IGNORE_LOAD", "1");
        command
    }

    pub fn bench(&self, args: &[&str]) -> Ran {
        Ran::of(self.command().args(args))
    }
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(
            self.status,
            Some(status),
            "\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Asserts that one of the two streams holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(said, "no {text:?} in\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
