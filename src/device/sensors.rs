//! Where a device's sensors are read, and the trace of them during a launch.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use crate::fault::Fault;
use crate::fault::TICK;
use crate::parse::health;
use crate::record::TracePoint;
use crate::transport::{Event, Session};

/// `dumpsys` answers within a fraction of a second, unless the service that it asks is stuck.
const READING_LIMIT: Duration = Duration::from_secs(5);
const CPU_LIMITS: &str = "/sys/devices/system/cpu/cpufreq/policy*/*_max_freq";
/// On Android `dumpsys` says the same, and most of these are closed to the shell.
const LINUX_ONLY: [Sensors; 2] = [
    Sensors {
        folders: "/sys/class/thermal/thermal_zone*",
        files: &["type", "temp"],
    },
    Sensors {
        folders: "/sys/class/power_supply/*",
        files: &["type", "scope", "status", "capacity"],
    },
];

/// The sensors of one kind, each of which has a folder.
struct Sensors {
    /// A pattern with wildcards.
    folders: &'static str,
    files: &'static [&'static str],
}

impl Sensors {
    /// The files, as patterns for a shell.
    fn patterns(&self) -> String {
        let pattern = |file| format!("{}/{file}", self.folders);
        Vec::from_iter(self.files.iter().map(pattern)).join(" ")
    }

    /// The files on this computer, in the order of [`Self::patterns`]. Some may not exist.
    fn paths_here(&self) -> Vec<PathBuf> {
        let folders = matching(self.folders);
        let mut paths = Vec::new();
        for file in self.files {
            paths.extend(folders.iter().map(|folder| folder.join(file)));
        }
        paths
    }
}

fn matching(pattern: &str) -> Vec<PathBuf> {
    glob::glob(pattern)
        .into_iter()
        .flatten()
        .flatten()
        .collect()
}

/// The part of [`script`] that asks no service, and so cannot hang.
pub fn cpu_limits_script() -> String {
    format!("grep -H . {CPU_LIMITS} 2>/dev/null")
}

/// Prints what [`health::read`] reads.
pub fn script() -> String {
    format!(
        "{}
        if command -v dumpsys >/dev/null; then dumpsys thermalservice; dumpsys battery
          dumpsys power | grep -m 1 mWakefulness=
        else grep -H . {}; vcgencmd get_throttled; fi 2>/dev/null </dev/null",
        cpu_limits_script(),
        LINUX_ONLY.map(|sensors| sensors.patterns()).join(" ")
    )
}

/// What [`script`] printed.
pub struct SensorOutput {
    /// Whole lines only.
    pub text: String,
    pub is_complete: bool,
}

/// What a session that runs [`script`] prints before it ends or hangs.
pub fn collect(
    session: &Session,
    check_alive: &dyn Fn() -> Result<(), Fault>,
) -> Result<SensorOutput, Fault> {
    let began = Instant::now();
    let mut bytes = Vec::new();
    let mut is_complete = false;
    while !is_complete && began.elapsed() < READING_LIMIT {
        check_alive()?;
        match session.next(TICK)? {
            Some(Event::Stdout(more)) => bytes.extend(more),
            Some(Event::Exit(_)) => is_complete = true,
            Some(Event::Stderr(_)) | None => {}
        }
    }
    if !is_complete {
        bytes.truncate(memchr::memrchr(b'\n', &bytes).unwrap_or(0));
    }
    let text = String::from_utf8_lossy(&bytes).into_owned();
    Ok(SensorOutput { text, is_complete })
}

/// The same readings of this computer, without the cost of starting a shell.
pub fn read_here() -> String {
    let mut text = String::new();
    let paths = LINUX_ONLY.iter().flat_map(Sensors::paths_here);
    for path in paths.chain(matching(CPU_LIMITS)) {
        if let Ok(value) = std::fs::read_to_string(&path) {
            let _ = writeln!(text, "{}:{}", path.display(), value.trim());
        }
    }
    let is_raspberry_pi = Path::new("/dev/vcio").exists();
    if is_raspberry_pi && let Ok(output) = Command::new("vcgencmd").arg("get_throttled").output() {
        text.push_str(&String::from_utf8_lossy(&output.stdout));
    }
    text
}

/// Does `work`, and meanwhile calls `read` once every `period` for the sensors and the
/// process's status. Work that is shorter than a period is never disturbed.
pub fn traced<T>(
    period: Option<Duration>,
    read: impl Fn() -> Option<String> + Send,
    work: impl FnOnce() -> T,
) -> (T, Vec<TracePoint>) {
    let Some(period) = period else {
        return (work(), Vec::new());
    };
    let began = Instant::now();
    let (working, finished) = channel::<()>();
    std::thread::scope(|scope| {
        let tracer = scope.spawn(move || {
            let mut trace = Vec::new();
            while finished.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                let seconds = began.elapsed().as_millis() as f64 / 1000.0;
                trace.extend(read().map(|text| TracePoint {
                    seconds,
                    rss_mb: health::resident_mb(&text),
                    health: health::read(&text),
                }));
            }
            trace
        });
        let result = work();
        drop(working);
        (result, tracer.join().unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_computer_reads_the_files_that_a_shell_would() {
        let class = tempfile::tempdir().unwrap();
        for file in ["zone0/type", "zone0/temp", "zone1/type", "fan/type"] {
            let path = class.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "1").unwrap();
        }
        let sensors = Sensors {
            folders: format!("{}/zone*", class.path().display()).leak(),
            files: &["type", "temp"],
        };
        let listing = format!("printf '%s\\n' {}", sensors.patterns());
        let listed = Command::new("sh").args(["-c", &listing]).output().unwrap();
        let listed = String::from_utf8(listed.stdout).unwrap();
        let mut paths = sensors.paths_here();
        paths.retain(|path| path.exists());
        assert_eq!(paths.len(), 3);
        assert_eq!(paths, Vec::from_iter(listed.lines().map(PathBuf::from)));
    }
}
