//! A device that we hold: its lock, its files, its sensors and the programs that run on it.

mod cache;
mod find;
mod host;
mod identity;
mod inventory;
mod launch;
mod lease;
mod logcat;
mod remote;
mod sensors;
mod upkeep;
mod upload;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use find::{Phone, phones, profile_named};
pub use host::remove_counting;
pub use identity::{Arch, Identity, Os, Platform};
pub use upkeep::{Survey, clean, survey};

use crate::plan::HostFile;
use crate::plan::profile::Profile;
use crate::record::{Exit, Health, TracePoint};
use crate::transport::{Cancel, Fault};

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

/// What differs between this computer and a device at the end of a transport.
trait Place: Send + Sync {
    fn stage(
        &self,
        groups: &[&[HostFile]],
        report: &mut dyn FnMut(StageEvent),
    ) -> Result<Vec<String>, Fault>;
    fn release(&self);
    fn scratch(&self, name: &str) -> Result<String, Fault>;
    fn write(&self, remote: &str, contents: &[u8]) -> Result<(), Fault>;
    fn fetch(&self, remote: &str, local: &Path) -> Result<bool, Fault>;
    fn remove(&self, remote: &str) -> Result<(), Fault>;
    fn launch(&self, launch: &Launch) -> Result<Finished, Fault>;
    fn read_sensors(&self) -> Result<String, Fault>;
    fn wait_until_back(&self, _limit: Duration) -> Result<(), Fault> {
        Ok(())
    }
}

/// A device that no other `bench` uses until this is dropped.
pub struct Device {
    name: String,
    identity: Identity,
    place: Box<dyn Place>,
}

impl Device {
    /// Finds the device, takes its lock and ends what an earlier run left behind.
    /// `waiting` is called once if another process holds the lock.
    pub fn open(
        profile: &Profile,
        cancel: &Cancel,
        waiting: &mut dyn FnMut(),
    ) -> Result<Self, Fault> {
        let mut open = || {
            let (identity, transport) = find::reach(profile, cancel)?;
            let place: Box<dyn Place> = match transport {
                Some(transport) => Box::new(remote::Remote::open(
                    transport, profile, &identity, cancel, waiting,
                )?),
                None => Box::new(host::Host::open(cancel, waiting)?),
            };
            Ok(Self {
                name: profile.name.clone(),
                identity,
                place,
            })
        };
        open().map_err(|fault| named(&profile.name, fault))
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// For each group, a folder on the device that holds its files under their names. They stay
    /// there at least until [`Self::release`].
    pub fn stage(
        &self,
        groups: &[&[HostFile]],
        report: &mut dyn FnMut(StageEvent),
    ) -> Result<Vec<String>, Fault> {
        self.own(self.place.stage(groups, report))
    }

    /// Removes the scratch folders, and lets later staging evict what has been staged so far.
    pub fn release(&self) {
        self.place.release();
    }

    /// An empty folder of this plain name, which lasts until [`Self::release`].
    pub fn scratch(&self, name: &str) -> Result<String, Fault> {
        self.own(self.place.scratch(name))
    }

    pub fn write(&self, remote: &str, contents: &[u8]) -> Result<(), Fault> {
        self.own(self.place.write(remote, contents))
    }

    /// False if there is no such file.
    pub fn fetch(&self, remote: &str, local: &Path) -> Result<bool, Fault> {
        self.own(self.place.fetch(remote, local))
    }

    /// Removes a file or a folder, if it exists.
    pub fn remove(&self, remote: &str) -> Result<(), Fault> {
        self.own(self.place.remove(remote))
    }

    pub fn launch(&self, launch: &Launch) -> Result<Finished, Fault> {
        self.own(self.place.launch(launch))
    }

    pub fn health(&self) -> Result<Health, Fault> {
        self.own(self.place.read_sensors())
            .map(|text| crate::parse::health::read(&text))
    }

    /// After [`Fault::Lost`]: reconnects, takes the lock again and ends what was left running.
    pub fn wait_until_back(&self, limit: Duration) -> Result<(), Fault> {
        self.own(self.place.wait_until_back(limit))
    }

    fn own<T>(&self, result: Result<T, Fault>) -> Result<T, Fault> {
        result.map_err(|fault| named(&self.name, fault))
    }
}

fn named(name: &str, fault: Fault) -> Fault {
    match fault {
        Fault::Lost(reason) => Fault::Lost(format!("{name}: {reason}")),
        Fault::Unusable(reason) => Fault::Unusable(format!("{name}: {reason}")),
        Fault::Full(reason) => Fault::Full(format!("{name}: {reason}")),
        Fault::Interrupted => Fault::Interrupted,
    }
}

/// The same name for the same files, and another for others.
fn folder_name(payloads: &[HostFile]) -> String {
    use std::hash::{DefaultHasher, Hash, Hasher};
    let mut hasher = DefaultHasher::new();
    for payload in payloads {
        (&payload.sha256, &payload.name).hash(&mut hasher);
    }
    format!("{:016x}", hasher.finish())
}

/// With less room than this left, a failed launch is the disk's fault and not the model's.
const NEARLY_FULL: u64 = 256 << 10;

/// The free bytes that `df -Pk` gives, in whatever text surrounds its table.
fn free_bytes(df: &str) -> Option<u64> {
    df.lines().find_map(|row| {
        let columns: Vec<_> = row.split_whitespace().collect();
        let capacity = columns.iter().position(|column| column.ends_with('%'))?;
        let kib: i64 = columns.get(capacity.checked_sub(1)?)?.parse().ok()?;
        Some(kib.max(0).cast_unsigned().saturating_mul(1024))
    })
}
