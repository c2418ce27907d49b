//! A device at the end of a transport. Its scripts must run on mksh with toybox, on dash with
//! GNU's tools, and on macOS.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::identity::Identity;
use super::lease::Lease;
use super::{
    Finished, HostFile, Launch, Os, Place, StageEvent, cache, folder_name, launch, sensors, upload,
};
use crate::plan::profile::Profile;
use crate::transport::{Cancel, Event, Fault, Output, Session, Transport, quote};

/// The longest silence of a command on a device whose heart still beats.
pub const COMMAND_LIMIT: Duration = Duration::from_secs(120);
const RETRY_EVERY: Duration = Duration::from_millis(500);
/// Every process that we launch has this variable, set to our folder.
pub const MARK: &str = "BENCH_LAUNCHED_IN";
const NO_SUCH_FILE: i32 = 66;

pub struct Remote {
    pub transport: Arc<dyn Transport>,
    pub os: Os,
    /// Holds all that we put on the device: `files`, `seals` and `work`.
    pub root: String,
    /// This run's own folder.
    pub work: String,
    pub cache_limit: u64,
    cancel: Cancel,
    lease: Mutex<Option<Lease>>,
    in_use: Mutex<BTreeSet<String>>,
}

/// Our folder on the device.
pub fn root(profile: &Profile, identity: &Identity) -> String {
    let known = |key| identity.properties.get(key);
    let usual = || match known("bench.android_tmp") {
        Some(folder) => folder.to_owned(),
        None => format!(
            "{}/.cache",
            known("bench.home")
                .unwrap_or("/var/tmp")
                .trim_end_matches('/')
        ),
    };
    format!(
        "{}/bench-lab",
        profile
            .work_dir
            .clone()
            .unwrap_or_else(usual)
            .trim_end_matches('/')
    )
}

impl Remote {
    pub fn open(
        transport: Arc<dyn Transport>,
        profile: &Profile,
        identity: &Identity,
        cancel: &Cancel,
        waiting: &mut dyn FnMut(),
    ) -> Result<Self, Fault> {
        let root = root(profile, identity);
        let remote = Self {
            transport,
            os: identity.platform.os,
            work: format!("{root}/work/{:08x}", fastrand::u32(..)),
            root,
            cache_limit: (profile.cache_limit_gb * 1e9) as u64,
            cancel: cancel.clone(),
            lease: Mutex::default(),
            in_use: Mutex::default(),
        };
        let mut tries = 0;
        while !remote.try_lock()? {
            // The device may take a moment to notice that the last holder has gone.
            tries += 1;
            if tries == 2 {
                waiting();
            }
            cancel.sleep(RETRY_EVERY / 5 * tries.min(5))?;
        }
        remote.run(
            "prepare its folder",
            &format!(
                "{}\ncd {} && rm -rf work && mkdir -p files seals {}",
                remote.kill_script(),
                quote(&remote.root),
                quote(&remote.work)
            ),
        )?;
        Ok(remote)
    }

    fn lease(&self) -> MutexGuard<'_, Option<Lease>> {
        self.lease.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The hashes of the files that must not be evicted.
    pub fn in_use(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.in_use.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn try_lock(&self) -> Result<bool, Fault> {
        let lease = Lease::take(&*self.transport, &self.root, self.os, &self.cancel)?;
        let is_ours = lease.is_some();
        *self.lease() = lease;
        Ok(is_ours)
    }

    fn check_lease(&self) -> Result<(), Fault> {
        self.lease()
            .as_ref()
            .map_or_else(|| Err(Fault::Lost("not connected".into())), Lease::check)
    }

    /// Whether a wait on the device should go on.
    pub fn check_alive(&self) -> Result<(), Fault> {
        self.cancel.check()?;
        self.check_lease()
    }

    pub fn stalls(&self) -> Option<u32> {
        self.lease().as_ref().map(Lease::stalls)
    }

    pub fn start(&self, script: &str) -> Result<Session, Fault> {
        self.check_alive()?;
        self.transport.start(script)
    }

    /// The output of a script that must succeed.
    pub fn run(&self, doing: &str, script: &str) -> Result<String, Fault> {
        self.succeeded(
            doing,
            self.start(script)?
                .finish(COMMAND_LIMIT, &|| self.check_alive())?,
        )
    }

    pub fn succeeded(&self, doing: &str, output: Output) -> Result<String, Fault> {
        match output.status {
            0 => Ok(output.stdout),
            // A device that shuts down kills our shell before it hangs up.
            129.. => Err(Fault::Lost(format!(
                "its shell was killed while trying to {doing}"
            ))),
            _ => Err(self.cannot(doing, output.stderr.trim())),
        }
    }

    pub fn cannot(&self, doing: &str, reason: &str) -> Fault {
        let message = format!("cannot {doing}: {reason}");
        if reason.contains("No space") {
            return Fault::Full(format!(
                "{message}; make room on it (`bench clean` removes what is ours)"
            ));
        }
        Fault::Unusable(message)
    }

    /// Kills whatever we launched, in this run or an earlier one, and waits until it has gone.
    /// The mark cannot mistake a stranger for ours, as a remembered pid could.
    pub fn kill_script(&self) -> String {
        let mark = quote(&format!("{MARK}={}", self.root));
        let marked = match self.os {
            Os::Macos => format!(
                "ps -xEww -o pid= -o command= | MARK={mark} awk 'index($0 \" \", \" \" ENVIRON[\"MARK\"] \" \") {{ print $1 }}'"
            ),
            Os::Android | Os::Linux => format!("grep -lzxF {mark} /proc/[0-9]*/environ"),
        };
        format!(
            "for try in 0 1 2 3 4 5 6 7 8 9; do
              found=$({marked} 2>/dev/null); [ -n \"$found\" ] || break
              for pid in $found; do pid=${{pid#/proc/}}; kill -s KILL ${{pid%/*}} 2>/dev/null; done
              sleep 0.$try
            done"
        )
    }

    /// False while another process holds the lock.
    fn try_return(&self) -> Result<bool, Fault> {
        self.transport.reconnect(&self.cancel)?;
        if !self.try_lock()? {
            return Ok(false);
        }
        // adbd answers early in a boot, while the rest of the system is still busy starting.
        let booting = "[ -e /system/bin/linker64 ] && [ \"$(getprop sys.boot_completed)\" != 1 ] && echo booting";
        let state = self.run(
            "end what was left running",
            &format!(
                "{}\n{booting}\n[ -d {} ] || echo taken",
                self.kill_script(),
                quote(&self.work)
            ),
        )?;
        if state.contains("taken") {
            return Err(Fault::Unusable("our files were removed while it was away, perhaps by another run; go on with --resume".into()));
        }
        if state.contains("booting") {
            return Err(Fault::Lost("still booting".into()));
        }
        Ok(true)
    }
}

impl Place for Remote {
    fn stage(
        &self,
        groups: &[&[HostFile]],
        report: &mut dyn FnMut(StageEvent),
    ) -> Result<Vec<String>, Fault> {
        let folder_of = |group: &&[HostFile]| format!("{}/in/{}", self.work, folder_name(group));
        let folders: Vec<_> = groups.iter().map(folder_of).collect();
        let mut links = Vec::new();
        for (&group, folder) in groups.iter().zip(&folders) {
            links.extend((group.iter()).map(|file| (file, format!("{folder}/{}", file.name))));
        }
        cache::stage(self, &links, report)?;
        Ok(folders)
    }

    fn release(&self) {
        self.in_use().clear();
        // A lost device says so again at its next use.
        let _ = self.remove(&format!("{}/out", self.work));
    }

    fn scratch(&self, name: &str) -> Result<String, Fault> {
        let folder = format!("{}/out/{name}", self.work);
        self.run(
            "make a folder",
            &format!("rm -rf {0} && mkdir -p {0}", quote(&folder)),
        )?;
        Ok(folder)
    }

    fn write(&self, remote: &str, contents: &[u8]) -> Result<(), Fault> {
        upload::send(
            self,
            std::io::Cursor::new(contents.to_vec()),
            remote,
            &mut |_| (),
        )
        .map(drop)
    }

    fn fetch(&self, remote: &str, local: &Path) -> Result<bool, Fault> {
        let session = self.start(&format!(
            "[ -f {0} ] || exit {NO_SUCH_FILE}; cat {0}",
            quote(remote)
        ))?;
        let unwritable = |error| Fault::on_host(format_args!("write {}", local.display()), error);
        let mut copy =
            tempfile::NamedTempFile::new_in(local.parent().unwrap_or(local)).map_err(unwritable)?;
        let mut stderr = String::new();
        loop {
            match session.wait(COMMAND_LIMIT, &|| self.check_alive())? {
                Event::Stdout(bytes) => copy.write_all(&bytes).map_err(unwritable)?,
                Event::Stderr(bytes) => stderr.push_str(&String::from_utf8_lossy(&bytes)),
                Event::Exit(NO_SUCH_FILE) => return Ok(false),
                Event::Exit(status) => {
                    self.succeeded(
                        &format!("read {remote}"),
                        Output {
                            status,
                            stderr,
                            ..Output::default()
                        },
                    )?;
                    return copy
                        .persist(local)
                        .map(|_| true)
                        .map_err(|failure| unwritable(failure.error));
                }
            }
        }
    }

    fn remove(&self, remote: &str) -> Result<(), Fault> {
        self.run("remove a file", &format!("rm -rf {}", quote(remote)))
            .map(drop)
    }

    fn launch(&self, launch: &Launch) -> Result<Finished, Fault> {
        launch::launch(self, launch)
    }

    fn read_sensors(&self) -> Result<String, Fault> {
        self.run("read its sensors", &sensors::script())
    }

    fn wait_until_back(&self, limit: Duration) -> Result<(), Fault> {
        let began = Instant::now();
        loop {
            *self.lease() = None;
            let reason = match self.try_return() {
                Ok(true) => return Ok(()),
                Ok(false) => "another process holds its lock".to_owned(),
                Err(Fault::Lost(reason)) => reason,
                Err(other) => return Err(other),
            };
            if began.elapsed() >= limit {
                *self.lease() = None;
                return Err(Fault::Lost(format!(
                    "not back after {} s ({reason})",
                    limit.as_secs()
                )));
            }
            self.cancel.sleep(RETRY_EVERY)?;
        }
    }
}

impl Drop for Remote {
    /// Also after Ctrl-C. Whatever this misses, the next run removes.
    fn drop(&mut self) {
        if self.check_lease().is_ok() {
            let script = format!("{}\nrm -rf {}", self.kill_script(), quote(&self.work));
            let _ = self
                .transport
                .start(&script)
                .and_then(|session| session.finish(Duration::from_secs(5), &|| Ok(())));
        }
    }
}
