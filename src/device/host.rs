//! This computer as a device. Nothing is copied.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use super::launch::create_outputs;
use super::{
    Finished, HostFile, Launch, NEARLY_FULL, Place, StageEvent, folder_name, free_bytes, sensors,
};
use crate::record::Exit;
use crate::transport::local::Tethered;
use crate::transport::{Cancel, Fault, TICK};

pub struct Host {
    cancel: Cancel,
    work: tempfile::TempDir,
    /// The system frees these when we end, however we end.
    _locks: [File; 2],
}

/// Where runs on this computer keep their passing files: not in /tmp, which may be memory.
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

/// Removes a folder, if it exists, and gives its size.
pub fn remove_counting(folder: &Path) -> std::io::Result<u64> {
    if !folder.exists() {
        return Ok(0);
    }
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let files = entries.filter_map(|entry| entry.metadata().ok().filter(|about| about.is_file()));
    let size = files.map(|file| file.len()).sum();
    fs::remove_dir_all(folder).map(|()| size)
}

/// Locks a folder: unlike a file in /tmp, every user can open it.
fn lock(folder: &Path, cancel: &Cancel, waiting: &mut dyn FnMut()) -> Result<File, Fault> {
    let failed = |error| Fault::on_host(format_args!("lock {}", folder.display()), error);
    let lock = fs::create_dir_all(folder)
        .and_then(|()| File::open(folder))
        .map_err(failed)?;
    let mut waiting = Some(waiting);
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::WouldBlock) => waiting.take().into_iter().for_each(|say| say()),
            Err(TryLockError::Error(error)) => return Err(failed(error)),
        }
        cancel.sleep(TICK)?;
    }
}

impl Host {
    pub fn open(cancel: &Cancel, waiting: &mut dyn FnMut()) -> Result<Self, Fault> {
        let computer = lock(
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
        let in_use = lock(work.path(), cancel, &mut || ())?;
        Ok(Self {
            cancel: cancel.clone(),
            work,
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

    fn folder_of(&self, payloads: &[HostFile]) -> Result<String, Fault> {
        let folder = self.empty_folder(&format!("in/{}", folder_name(payloads)))?;
        for HostFile { path, name, .. } in payloads {
            std::os::unix::fs::symlink(path, Path::new(&folder).join(name)).map_err(|error| {
                Fault::on_host(format_args!("link {name} into {folder}"), error)
            })?;
        }
        Ok(folder)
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
            if df.is_ok_and(|df| {
                free_bytes(&String::from_utf8_lossy(&df.stdout))
                    .is_some_and(|free| free < NEARLY_FULL)
            }) {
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
    // Tried apart, or the failure would look like the model's.
    if !pinned("true")
        .output()
        .is_ok_and(|tried| tried.status.success())
    {
        return Err(super::launch::bad_affinity(mask));
    }
    Ok(pinned(&launch.program))
}

impl Place for Host {
    fn stage(
        &self,
        groups: &[&[HostFile]],
        _: &mut dyn FnMut(StageEvent),
    ) -> Result<Vec<String>, Fault> {
        groups.iter().map(|group| self.folder_of(group)).collect()
    }

    fn release(&self) {
        let _ = fs::remove_dir_all(self.work.path().join("out"));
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
        let (stdout, log) = create_outputs(launch)?;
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
