//! Chrome or Chromium on this computer.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use super::wait::Running;
use crate::fault::Fault;
use crate::record::BrowserInfo;
use crate::transport::local::Tethered;

const IS_MAC: bool = cfg!(target_os = "macos");
const PROGRAM_SETTING: &str = "BENCH_BROWSER";
const FLAGS_SETTING: &str = "BENCH_BROWSER_FLAGS";
const VERSION_LIMIT: Duration = Duration::from_secs(30);
const USUAL_PROGRAMS: [&str; 6] = [
    "google-chrome",
    "google-chrome-stable",
    "chromium",
    "chromium-browser",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
];
/// These keep the browser from doing anything else during a measurement.
const QUIET_FLAGS: [&str; 12] = [
    "--headless",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-extensions",
    // Even a headless browser would load its own toolbar's pages, in processes of their own.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,PreloadTopChromeWebUI,SpareRendererForSitePerProcess",
    "--disable-sync",
    "--password-store=basic",
    "--use-mock-keychain",
];
/// Alone, this gives a headless browser its software adapter.
const WEBGPU_FLAG: &str = "--enable-unsafe-webgpu";
/// With these, a headless browser gets the real GPU or no adapter at all.
const REAL_GPU_FLAGS: &[&str] = if cfg!(target_os = "linux") {
    &[
        "--enable-gpu",
        "--enable-features=Vulkan",
        "--use-angle=vulkan",
        "--disable-vulkan-surface",
    ]
} else {
    &["--enable-gpu"]
};

pub struct Desktop {
    program: PathBuf,
    flags: Vec<String>,
}

/// A running browser. Dropping it ends all its processes, and then removes its profile.
pub struct Process {
    process: Tethered,
    profile: TempDir,
    _sockets: TempDir,
}

impl Desktop {
    pub fn find(uses_gpu: bool) -> Result<(Self, BrowserInfo), Fault> {
        let named = std::env::var_os(PROGRAM_SETTING).filter(|name| !name.is_empty());
        let programs = match &named {
            Some(name) => vec![PathBuf::from(name)],
            None => USUAL_PROGRAMS.map(PathBuf::from).to_vec(),
        };
        let found = (programs.into_iter()).find_map(|program| Some((identify(&program)?, program)));
        let (info, program) = found.ok_or_else(|| {
            Fault::Unusable(match named {
                Some(name) => format!("{PROGRAM_SETTING} is {name:?}, which does not start as Chrome or Chromium; set it to the browser's program"),
                None => format!("no Chrome or Chromium was found; install one (Debian: apt install chromium), or set {PROGRAM_SETTING} to its program"),
            })
        })?;
        let mut flags = QUIET_FLAGS.to_vec();
        flags.extend(uses_gpu.then_some(WEBGPU_FLAG));
        // Chrome refuses to run as root with its sandbox on, and containers often run as root.
        flags.extend(is_root().then_some("--no-sandbox"));
        let own = shlex::split(&std::env::var(FLAGS_SETTING).unwrap_or_default());
        let own =
            own.ok_or_else(|| Fault::Unusable(format!("{FLAGS_SETTING} has an unclosed quote")))?;
        let flags = flags.into_iter().map(String::from).chain(own).collect();
        Ok((Self { program, flags }, info))
    }

    /// Starts the browser with a fresh profile.
    pub fn open(&self, url: &str, on_real_gpu: bool) -> std::io::Result<Process> {
        let profile = TempDir::with_prefix("bench-browser-")?;
        // A killed browser leaves a socket in its temporary folder, whose path must be short.
        let sockets = tempfile::tempdir_in("/tmp")?;
        let mut command = Command::new(&self.program);
        if on_real_gpu {
            command.args(REAL_GPU_FLAGS);
        }
        command
            .args(&self.flags)
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .arg(url)
            .env("TMPDIR", sockets.path())
            .stdout(Stdio::null())
            .stderr(File::create(profile.path().join("stderr"))?);
        Ok(Process {
            process: Tethered::spawn(&mut command)?,
            profile,
            _sockets: sockets,
        })
    }
}

impl Running for Process {
    fn remedy(&self) -> &'static str {
        "check that it starts by itself, and give any flags that it needs in BENCH_BROWSER_FLAGS"
    }

    fn exit_message(&self) -> Option<String> {
        let status = self.process.wait(Duration::ZERO).ok()??;
        let said = std::fs::read_to_string(self.profile.path().join("stderr")).unwrap_or_default();
        let mut lines = said.lines().filter(|line| !line.trim().is_empty());
        let fatal = lines.clone().find(|line| line.contains(":FATAL:"));
        let line = fatal.or(lines.next_back());
        Some(line.map_or(status.to_string(), String::from))
    }
}

/// Reads `Google Chrome 140.0.7339.80`, or `Chromium 140.0.7339.80 built on Debian`.
fn identify(program: &Path) -> Option<BrowserInfo> {
    let answer = tempfile::NamedTempFile::new().ok()?;
    let mut command = Command::new(program);
    command.arg("--version").stderr(Stdio::null());
    let process = Tethered::spawn(command.stdout(answer.reopen().ok()?)).ok()?;
    process.wait(VERSION_LIMIT).ok()?;
    let said = std::fs::read_to_string(answer).ok()?.to_lowercase();
    let is_number = |part: &&str| part.parse::<u32>().is_ok();
    let is_version = |word: &&str| word.split('.').filter(is_number).count() == 4;
    let version = said.split_whitespace().find(is_version)?;
    let (name, _) = said.split_once(version)?;
    Some(BrowserInfo {
        name: name.trim().trim_start_matches("google ").to_owned(),
        version: version.to_owned(),
        headless: true,
        os: if IS_MAC { "macOS" } else { "Linux" }.to_owned(),
    })
}

fn is_root() -> bool {
    #[allow(unsafe_code)]
    // SAFETY: the call has no arguments and cannot fail.
    let user = unsafe { libc::geteuid() };
    user == 0
}
