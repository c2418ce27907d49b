//! What the lab asks of a device, whether it is this computer or one behind a transport.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::fault::Fault;
use crate::files::HostFile;
use crate::record::{Exit, TracePoint};
use crate::transport::ReversedPort;

/// What staging is doing. A file that is on the device already gives no event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StageEvent {
    /// The device's copy has changed, and will be replaced.
    Damaged {
        name: String,
    },
    Pushing {
        name: String,
        sent: u64,
        total: u64,
    },
    Pushed {
        name: String,
        bytes: u64,
    },
}

/// One run of a program on the device.
#[derive(Clone, Debug)]
pub struct Launch {
    pub program: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub cwd: String,
    /// A CPU mask in hexadecimal.
    pub affinity: Option<String>,
    pub timeout: Duration,
    pub trace_every: Option<Duration>,
    /// The file on this computer that receives standard error.
    pub log: PathBuf,
    /// Likewise for standard output; may be the same file.
    pub stdout: PathBuf,
}

/// How a launch ended. Nothing that it started is still running.
#[derive(Clone, Debug)]
pub struct Finished {
    pub exit: Exit,
    pub pid: Option<u32>,
    pub trace: Vec<TracePoint>,
    /// Android's log lines by or about the process.
    pub logcat: Vec<u8>,
}

/// A file, and the path at which it appears on the device.
pub type Link = (HostFile, String);

/// The parts of [`super::Device`] that differ between this computer and a remote device.
pub trait Place {
    /// This run's own folder.
    fn work_dir(&self) -> String;
    fn stage(&self, links: Vec<Link>, report: &mut dyn FnMut(StageEvent)) -> Result<(), Fault>;
    /// The name of a file of the last `stage` that has been touched since.
    fn changed_file(&self) -> Result<Option<String>, Fault>;
    fn release(&self);
    fn make_empty_folder(&self, folder: &str) -> Result<(), Fault>;
    fn write(&self, remote: &str, contents: &[u8]) -> Result<(), Fault>;
    fn fetch(&self, remote: &str, local: &Path) -> Result<bool, Fault>;
    fn remove(&self, remote: &str) -> Result<(), Fault>;
    fn launch(&self, launch: &Launch) -> Result<Finished, Fault>;
    fn read_sensors(&self) -> Result<String, Fault>;

    // Only a remote device has the rest.
    fn shell(&self, doing: &str, _script: &str) -> Result<String, Fault> {
        Err(Fault::Unusable(format!("cannot {doing} on this computer")))
    }
    fn reverse_port(&self, _port: u16) -> Result<ReversedPort, Fault> {
        Err(Fault::Unusable("this computer is not on adb".into()))
    }
    fn wait_until_back(&self, _limit: Duration) -> Result<(), Fault> {
        Ok(())
    }
}

impl Launch {
    /// Creates the files for standard output and standard error.
    pub(super) fn create_outputs(&self) -> Result<(File, File), Fault> {
        let unwritable = |error| Fault::cannot_write(&self.log, error);
        let log = File::create(&self.log).map_err(unwritable)?;
        let stdout = if self.stdout == self.log {
            log.try_clone()
        } else {
            File::create(&self.stdout)
        };
        Ok((stdout.map_err(unwritable)?, log))
    }
}

pub fn bad_affinity(mask: &str) -> Fault {
    Fault::Unusable(format!(
        "`taskset {mask}` fails on this device; correct or remove `affinity` in the profile"
    ))
}

/// For a file of this computer that no longer has the sha256 under which it would be recorded.
pub fn changed_on_host(file: &HostFile) -> Fault {
    Fault::Unusable(format!(
        "{} was changed or removed while bench was running; run again",
        file.path.display()
    ))
}
