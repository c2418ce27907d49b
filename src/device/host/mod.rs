//! This computer as a device.

mod files;

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::disk::{is_nearly_full, remove_counting};
use super::place::{Finished, Launch, Place, StageEvent, bad_affinity, folder_name};
use super::sensors;
use crate::plan::HostFile;
use crate::record::Exit;
use crate::runtime::cache::lock_folder;
use crate::transport::local::{self, Tethered};
use crate::transport::{Cancel, Fault, ReversedPort, TICK};
use files::StagedFiles;

const SHELL_LIMIT: Duration = Duration::from_secs(120);

pub struct Host {
    cancel: Cancel,
    work: tempfile::TempDir,
    staged: Mutex<StagedFiles>,
    /// The system frees these when we end, however we end.
    _locks: [File; 2],
}

/// Where runs on this computer keep their temporary files: not in /tmp, which may be in memory.
fn work_root() -> PathBuf {
    crate::runtime::cache::root().join("work")
}

/// Removes the work folders of runs that crashed, and gives their size.
pub fn sweep() -> u64 {
    let mut freed = 0;
    for entry in fs::read_dir(work_root()).into_iter().flatten().flatten() {
        // A new folder is unlocked for a moment.
        let is_old = |folder: &File| {
            folder
                .metadata()
                .and_then(|about| about.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age.as_secs() > 10))
        };
        if File::open(entry.path()).is_ok_and(|folder| is_old(&folder) && folder.try_lock().is_ok())
        {
            freed += remove_counting(&entry.path()).unwrap_or(0);
        }
    }
    freed
}

impl Host {
    pub fn open(cancel: &Cancel, waiting: &mut dyn FnMut()) -> Result<Self, Fault> {
        let computer = lock_folder(
            &std::env::temp_dir().join("bench-host.lock"),
            cancel,
            waiting,
        )?;
        sweep();
        let root = work_root();
        let work = fs::create_dir_all(&root)
            .and_then(|()| tempfile::Builder::new().prefix("").tempdir_in(&root));
        let work = work.map_err(|error| {
            Fault::on_host(
                format_args!(
                    "make a folder in {} (BENCH_CACHE chooses another)",
                    root.display()
                ),
                error,
            )
        })?;
        let in_use = lock_folder(work.path(), cancel, &mut || ())?;
        Ok(Self {
            cancel: cancel.clone(),
            work,
            staged: Mutex::default(),
            _locks: [computer, in_use],
        })
    }

    fn empty_folder(&self, name: &str) -> Result<String, Fault> {
        let folder = self.work.path().join(name).display().to_string();
        self.remove(&folder)?;
        fs::create_dir_all(&folder)
            .map_err(|error| Fault::on_host(format_args!("make {folder}"), error))?;
        Ok(folder)
    }

    fn staged(&self) -> MutexGuard<'_, StagedFiles> {
        self.staged.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn supervise(&self, child: &Tethered, timeout: Duration) -> Result<Exit, Fault> {
        let began = Instant::now();
        loop {
            let ended = child
                .wait(TICK)
                .map_err(|error| Fault::on_host("wait for the runner", error))?;
            self.cancel.check()?;
            match ended.map(|status| (status.code(), status.signal())) {
                Some((Some(code), _)) => return Ok(Exit::Code(code)),
                Some((None, signal)) => return Ok(Exit::Signal(signal.unwrap_or_default())),
                None if began.elapsed() >= timeout => return Ok(Exit::TimedOut),
                None => {}
            }
        }
    }

    /// Asked only after a failure, since it costs a process.
    fn check_room(&self, launch: &Launch) -> Result<(), Fault> {
        for place in [self.work.path(), &launch.log] {
            let df = Command::new("df").arg("-Pk").arg(place).output();
            if df.is_ok_and(|df| is_nearly_full(&String::from_utf8_lossy(&df.stdout))) {
                return Err(Fault::Full(format!(
                    "the disk that holds {} is full; make room on it",
                    place.display()
                )));
            }
        }
        Ok(())
    }
}

fn command(launch: &Launch) -> Result<Command, Fault> {
    let Some(mask) = &launch.affinity else {
        return Ok(Command::new(&launch.program));
    };
    let pinned = |program: &str| {
        let mut taskset = Command::new("taskset");
        taskset.args([mask, program]);
        taskset
    };
    // The mask is tried first, or its failure would look like the model's.
    if !pinned("true")
        .output()
        .is_ok_and(|tried| tried.status.success())
    {
        return Err(bad_affinity(mask));
    }
    Ok(pinned(&launch.program))
}

impl Place for Host {
    fn stage(
        &self,
        groups: &[&[HostFile]],
        _: &mut dyn FnMut(StageEvent),
    ) -> Result<Vec<String>, Fault> {
        let folder_of = |group: &&[HostFile]| self.work.path().join("in").join(folder_name(group));
        let folders: Vec<_> = groups.iter().map(folder_of).collect();
        let files = (groups.iter().zip(&folders))
            .flat_map(|(group, folder)| group.iter().map(move |file| (file, folder.as_path())));
        self.staged().stage(files)?;
        Ok(folders
            .iter()
            .map(|folder| folder.display().to_string())
            .collect())
    }

    fn changed_file(&self) -> Result<Option<String>, Fault> {
        Ok(self.staged().changed_file())
    }

    fn release(&self) {
        *self.staged() = StagedFiles::default();
        for folder in ["in", "out"] {
            let _ = fs::remove_dir_all(self.work.path().join(folder));
        }
    }

    fn scratch(&self, name: &str) -> Result<String, Fault> {
        self.empty_folder(&format!("out/{name}"))
    }

    fn write(&self, remote: &str, contents: &[u8]) -> Result<(), Fault> {
        fs::write(remote, contents)
            .map_err(|error| Fault::on_host(format_args!("write {remote}"), error))
    }

    fn fetch(&self, remote: &str, local: &Path) -> Result<bool, Fault> {
        if !Path::new(remote).is_file() {
            return Ok(false);
        }
        fs::copy(remote, local)
            .map(|_| true)
            .map_err(|error| Fault::on_host(format_args!("write {}", local.display()), error))
    }

    fn remove(&self, remote: &str) -> Result<(), Fault> {
        let removed = match fs::symlink_metadata(remote) {
            Ok(about) if about.is_dir() => fs::remove_dir_all(remote),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            _ => fs::remove_file(remote),
        };
        removed.map_err(|error| Fault::on_host(format_args!("remove {remote}"), error))
    }

    fn launch(&self, launch: &Launch) -> Result<Finished, Fault> {
        self.cancel.check()?;
        let (stdout, log) = launch.create_outputs()?;
        let mut command = command(launch)?;
        command
            .args(&launch.args)
            .envs(launch.env.iter().cloned())
            .current_dir(&launch.cwd)
            .stdout(stdout)
            .stderr(log);
        let child = Tethered::spawn(&mut command)
            .map_err(|error| Fault::on_host(format_args!("start {}", launch.program), error))?;
        let pid = child.pid();
        let read = || {
            Some(
                sensors::read_here()
                    + &fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default(),
            )
        };
        let (exit, trace) = sensors::traced(launch.trace_every, read, || {
            self.supervise(&child, launch.timeout)
        });
        drop(child);
        let exit = exit?;
        if exit != Exit::Code(0) {
            self.check_room(launch)?;
        }
        Ok(Finished {
            exit,
            pid: Some(pid),
            trace,
            logcat: Vec::new(),
        })
    }

    fn shell(&self, doing: &str, script: &str) -> Result<String, Fault> {
        let output = local::start(script)?.finish(SHELL_LIMIT, &|| self.cancel.check())?;
        match output.status {
            0 => Ok(output.stdout),
            _ => Err(Fault::Unusable(format!(
                "cannot {doing}: {}",
                output.stderr.trim()
            ))),
        }
    }

    fn reverse_port(&self, port: u16) -> Result<ReversedPort, Fault> {
        Ok(ReversedPort::new(port, || ()))
    }

    fn read_sensors(&self) -> Result<String, Fault> {
        Ok(sensors::read_here())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(script: &str, timeout: Duration) -> (Finished, String) {
        let work = tempfile::tempdir().unwrap();
        let log = work.path().join("log");
        let launch = Launch {
            program: "/bin/sh".into(),
            args: vec!["-c".into(), script.into()],
            env: vec![("WORD".into(), "a b".into())],
            cwd: work.path().display().to_string(),
            affinity: None,
            timeout,
            trace_every: Some(TICK),
            log: log.clone(),
            stdout: log.clone(),
        };
        let locks = [(); 2].map(|()| File::open(work.path()).unwrap());
        let host = Host {
            cancel: Cancel::default(),
            work,
            staged: Mutex::default(),
            _locks: locks,
        };
        (
            host.launch(&launch).unwrap(),
            fs::read_to_string(log).unwrap(),
        )
    }

    #[test]
    fn both_streams_and_the_real_status_come_back() {
        let (finished, log) = run(
            "cat; echo \"$WORD\"; echo two >&2; echo three; exit 139",
            Duration::MAX,
        );
        assert_eq!(
            (finished.exit, log.as_str()),
            (Exit::Code(139), "a b\ntwo\nthree\n")
        );
        assert_eq!(
            run("kill -s KILL $$", Duration::MAX).0.exit,
            Exit::Signal(9)
        );
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_timeout_ends_the_grandchildren_too() {
        let (finished, log) = run("sleep 600 & echo $!; wait", Duration::from_secs(1));
        assert_eq!(finished.exit, Exit::TimedOut);
        assert!(finished.trace.iter().any(|point| point.rss_mb > Some(0.0)));
        let is_alive = || {
            fs::read(format!("/proc/{}/cmdline", log.trim())).is_ok_and(|words| !words.is_empty())
        };
        assert!((0..200).any(|_| !is_alive() || Cancel::default().sleep(TICK).is_err()));
    }
}
