//! A device that we hold: its lock, its files, its sensors and the programs that run on it.

mod disk;
mod find;
mod host;
mod identity;
mod out_of_memory;
mod phones;
mod place;
mod platform;
mod remote;
mod sensors;
mod survey;

use std::path::Path;
use std::time::Duration;

pub use disk::remove_counting;
pub use find::probe_host_early;
pub use identity::Identity;
pub use phones::{Phone, phones, profile_named};
pub use place::{Finished, Launch, StageEvent};
pub use platform::{Arch, Os, Platform};
pub use survey::{Survey, survey};

use crate::fault::Cancel;
use crate::fault::Fault;
use crate::files::HostFile;
use crate::files::digest::fingerprint;
use crate::plan::profile::Profile;
use crate::record::{Exit, Health};
use crate::transport::{ReversedPort, quote};
use place::Place;

/// The signals with which people and job runners stop a program. SIGKILL is not among them,
/// since the system also sends it to a model that takes too much memory.
const STOP_SIGNALS: [(i32, &str); 4] = [
    (libc::SIGHUP, "SIGHUP"),
    (libc::SIGINT, "SIGINT"),
    (libc::SIGQUIT, "SIGQUIT"),
    (libc::SIGTERM, "SIGTERM"),
];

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
        open().map_err(|fault: Fault| fault.on_device(&profile.name))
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
        let mut folders = Vec::new();
        let mut links = Vec::new();
        for files in groups {
            // The same files get the same folder, and other files another.
            let parts = files.iter().flat_map(|file| [&file.sha256, &file.name]);
            let name = fingerprint(&parts.cloned().collect::<String>());
            let folder = format!("{}/in/{name}", self.place.work_dir());
            let link = |file: &HostFile| (file.clone(), format!("{folder}/{}", file.name));
            links.extend(files.iter().map(link));
            folders.push(folder);
        }
        self.named(self.place.stage(links, report))?;
        Ok(folders)
    }

    /// Removes the scratch folders, and lets later staging evict what has been staged so far.
    pub fn release(&self) {
        self.place.release();
        // If the device is lost, its next use says so.
        let _ = self.remove(&format!("{}/out", self.place.work_dir()));
    }

    /// An empty folder of this plain name, which lasts until [`Self::release`].
    pub fn scratch(&self, name: &str) -> Result<String, Fault> {
        let folder = format!("{}/out/{name}", self.place.work_dir());
        self.named(self.place.make_empty_folder(&folder))?;
        Ok(folder)
    }

    pub fn write(&self, remote: &str, contents: &[u8]) -> Result<(), Fault> {
        self.named(self.place.write(remote, contents))
    }

    /// False if there is no such file.
    pub fn fetch(&self, remote: &str, local: &Path) -> Result<bool, Fault> {
        self.named(self.place.fetch(remote, local))
    }

    /// Removes a file or a folder, if it exists.
    pub fn remove(&self, remote: &str) -> Result<(), Fault> {
        self.named(self.place.remove(remote))
    }

    /// Fails with [`Fault::Disturbed`] if the program was stopped from outside, or if a staged file
    /// changed meanwhile: whatever such a launch shows says nothing about the model.
    pub fn launch(&self, launch: &Launch) -> Result<Finished, Fault> {
        let disturbed = |reason: String| self.named(Err(Fault::Disturbed(reason)));
        let finished = self.place.launch(launch);
        if matches!(finished, Ok(_) | Err(Fault::Unusable(_)))
            && let Some(name) = self.named(self.place.changed_file())?
        {
            return disturbed(format!("{name} changed during a launch"));
        }
        let finished = self.named(finished)?;
        let mut signals = STOP_SIGNALS.iter();
        match signals.find(|(number, _)| finished.exit == Exit::Signal(*number)) {
            Some((_, name)) => disturbed(format!("the runner was stopped from outside, by {name}")),
            None => Ok(finished),
        }
    }

    /// The output of a short script that must succeed. `doing` completes the sentence "cannot …".
    pub fn shell(&self, doing: &str, script: &str) -> Result<String, Fault> {
        self.named(self.place.shell(doing, script))
    }

    /// Lets the device reach this computer's `port` through a free port on its own loopback address.
    pub fn reverse_port(&self, port: u16) -> Result<ReversedPort, Fault> {
        self.named(self.place.reverse_port(port))
    }

    pub fn health(&self) -> Result<Health, Fault> {
        self.named(self.place.read_sensors())
            .map(|text| crate::parse::health::read(&text))
    }

    /// After [`Fault::Lost`]: reconnects, takes the lock again and ends what was left running.
    pub fn wait_until_back(&self, limit: Duration) -> Result<(), Fault> {
        self.named(self.place.wait_until_back(limit))
    }

    fn named<T>(&self, result: Result<T, Fault>) -> Result<T, Fault> {
        result.map_err(|fault| fault.on_device(&self.name))
    }
}

/// Removes our folder from a device. On this computer, it removes what crashed runs left.
/// Gives the bytes freed.
pub fn clean(profile: &Profile, cancel: &Cancel, waiting: &mut dyn FnMut()) -> Result<u64, Fault> {
    if profile.is_host() {
        return Ok(host::sweep());
    }
    let device = Device::open(profile, cancel, waiting)?;
    let root = quote(&remote::root(profile, device.identity()));
    let sizes = device.shell(
        "remove our folder",
        &format!("du -sk {root}; rm -rf {root}"),
    )?;
    let kib = sizes.split_whitespace().next().unwrap_or_default();
    Ok(kib.parse().unwrap_or(0) * 1024)
}
