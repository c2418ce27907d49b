//! This computer as a device.

mod files;
mod launch;
mod load;

use std::cell::{Cell, RefCell};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::disk::{is_nearly_full, remove_counting};
use super::place::{Finished, Launch, Link, Place, StageEvent};
use super::sensors;
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::files::cache::{self, lock_folder};
use crate::parse::health::LOAD_LABEL;
use crate::record::Exit;
use files::StagedFiles;
use load::CpuTimes;

pub struct Host {
    cancel: Cancel,
    work: tempfile::TempDir,
    staged: RefCell<StagedFiles>,
    /// What other programs used during the latest launch, until a reading reports it.
    load: Cell<Option<f64>>,
    /// The system frees these when we end, however we end.
    _locks: [File; 2],
}

/// Where runs on this computer keep their temporary files: not in /tmp, which may be in memory.
fn work_root() -> PathBuf {
    cache::root().join("work")
}

/// Removes the work folders of runs that crashed, and gives their size.
pub fn sweep() -> u64 {
    let remove_if_abandoned = |path: PathBuf| {
        let folder = File::open(&path).ok()?;
        let age = folder.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        // A new folder is unlocked for a moment.
        (age.as_secs() > 10 && folder.try_lock().is_ok()).then(|| remove_counting(&path).ok())?
    };
    let entries = fs::read_dir(work_root()).into_iter().flatten().flatten();
    (entries.filter_map(|entry| remove_if_abandoned(entry.path()))).sum()
}

impl Host {
    pub fn open(cancel: &Cancel, waiting: &mut dyn FnMut()) -> Result<Self, Fault> {
        let lock_path = std::env::temp_dir().join("bench-host.lock");
        let computer = lock_folder(&lock_path, cancel, waiting)?;
        sweep();
        let root = work_root();
        let doing = format!("make a folder in {}", root.display());
        let work = fs::create_dir_all(&root)
            .and_then(|()| tempfile::Builder::new().prefix("").tempdir_in(&root))
            .map_err(|error| Fault::on_host(doing + " (BENCH_CACHE chooses another)", error))?;
        let in_use = lock_folder(work.path(), cancel, &mut || ())?;
        Ok(Self {
            cancel: cancel.clone(),
            work,
            staged: RefCell::default(),
            load: Cell::default(),
            _locks: [computer, in_use],
        })
    }
}

/// Asked only after a failure, since it costs a process.
fn check_room(path: &Path) -> Result<(), Fault> {
    let df = Command::new("df").arg("-Pk").arg(path).output();
    if df.is_ok_and(|df| is_nearly_full(&String::from_utf8_lossy(&df.stdout))) {
        let path = path.display();
        let reason = format!("the disk that holds {path} is full; make room on it");
        return Err(Fault::Full(reason));
    }
    Ok(())
}

impl Place for Host {
    fn work_dir(&self) -> String {
        self.work.path().display().to_string()
    }

    fn stage(&self, links: Vec<Link>, _: &mut dyn FnMut(StageEvent)) -> Result<(), Fault> {
        self.staged.borrow_mut().stage(links)
    }

    fn changed_file(&self) -> Result<Option<String>, Fault> {
        Ok(self.staged.borrow().changed_file())
    }

    fn release(&self) {
        self.staged.take();
        let _ = fs::remove_dir_all(self.work.path().join("in"));
    }

    fn make_empty_folder(&self, folder: &str) -> Result<(), Fault> {
        self.remove(folder)?;
        fs::create_dir_all(folder).map_err(|error| Fault::on_host(format!("make {folder}"), error))
    }

    fn write(&self, remote: &str, contents: &[u8]) -> Result<(), Fault> {
        fs::write(remote, contents).map_err(|error| Fault::cannot_write(remote.as_ref(), error))
    }

    fn fetch(&self, remote: &str, local: &Path) -> Result<bool, Fault> {
        if !Path::new(remote).is_file() {
            return Ok(false);
        }
        fs::copy(remote, local).map_err(|error| Fault::cannot_write(local, error))?;
        Ok(true)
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
        let before = CpuTimes::now();
        let finished = launch::launch(launch, &self.cancel)?;
        let times = CpuTimes::now().zip(before);
        (self.load).set(times.and_then(|(after, before)| after.others_share_since(&before)));
        if finished.exit != Exit::Code(0) {
            check_room(self.work.path())?;
            check_room(&launch.log)?;
        }
        Ok(finished)
    }

    fn read_sensors(&self) -> Result<String, Fault> {
        let mut readings = sensors::read_here();
        if let Some(load) = self.load.take() {
            readings += &format!("\n{LOAD_LABEL}{load:.2}\n");
        }
        Ok(readings)
    }
}
