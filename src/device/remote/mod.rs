//! A device at the end of a transport.

mod cache;
mod connection;
mod inventory;
mod launch;
mod lease;
mod logcat;
mod upload;

use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::identity::Identity;
use super::place::{Finished, Launch, Link, Place, StageEvent};
use super::sensors;
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::plan::profile::Profile;
use crate::transport::{Event, Output, ReversedPort, Transport, lock, quote};
use cache::Cache;
use connection::{COMMAND_LIMIT, Connection, expect_success};

const NO_SUCH_FILE: i32 = 66;
/// When `dumpsys` has hung twice in a row, it is left out of the readings for this long.
const SKIP_HUNG_SERVICES_FOR: Duration = Duration::from_secs(60);

pub struct Remote {
    connection: Connection,
    cache: Mutex<Cache>,
    /// When each of the latest readings hung, until one succeeds.
    hung_readings: Mutex<Vec<Instant>>,
}

/// Our folder on the device.
pub fn root(profile: &Profile, identity: &Identity) -> String {
    let known = |key| identity.properties.get(key);
    let folder = profile.work_dir.as_deref().or(known("bench.android_tmp"));
    let folder = folder.unwrap_or("~/.cache").trim_end_matches('/');
    let home = known("bench.home").unwrap_or("/var/tmp");
    match folder.strip_prefix('~') {
        Some(rest) => format!("{}{rest}/bench-lab", home.trim_end_matches('/')),
        None => format!("{folder}/bench-lab"),
    }
}

impl Remote {
    pub fn open(
        transport: Arc<dyn Transport>,
        profile: &Profile,
        identity: &Identity,
        cancel: &Cancel,
        waiting: &mut dyn FnMut(),
    ) -> Result<Self, Fault> {
        let os = identity.platform.os;
        let root = root(profile, identity);
        Ok(Self {
            connection: Connection::open(transport, os, root, cancel, waiting)?,
            cache: Mutex::new(Cache::new((profile.cache_limit_gb * 1e9) as u64)),
            hung_readings: Mutex::default(),
        })
    }

    /// The output of `prelude` and then the sensors. A sensor that hangs is left out.
    fn read_sensors_after(&self, prelude: &str) -> Result<String, Fault> {
        let connection = &self.connection;
        let mut hung = lock(&self.hung_readings);
        let skips_services =
            matches!(hung[..], [.., _, last] if last.elapsed() < SKIP_HUNG_SERVICES_FOR);
        let readings = if skips_services {
            sensors::cpu_limits_script()
        } else {
            sensors::script()
        };
        let script = format!("{}\n{prelude}\n{readings}", connection.mark_processes());
        loop {
            let stalls = connection.stalls();
            let session = connection.start(&script)?;
            let output = sensors::collect(&session, &|| connection.check_alive())?;
            if !output.is_complete {
                // The whole device was frozen, which says nothing about its sensors.
                if connection.stalls() != stalls {
                    continue;
                }
                hung.push(Instant::now());
            } else if !skips_services {
                hung.clear();
            }
            return Ok(output.text);
        }
    }
}

impl Place for Remote {
    fn work_dir(&self) -> String {
        self.connection.work.clone()
    }

    fn stage(&self, links: Vec<Link>, report: &mut dyn FnMut(StageEvent)) -> Result<(), Fault> {
        lock(&self.cache).stage(&self.connection, links, report)
    }

    fn changed_file(&self) -> Result<Option<String>, Fault> {
        lock(&self.cache).changed_file(&self.connection)
    }

    fn release(&self) {
        lock(&self.cache).release();
    }

    fn make_empty_folder(&self, folder: &str) -> Result<(), Fault> {
        let script = format!("rm -rf {0} && mkdir -p {0}", quote(folder));
        self.shell("make a folder", &script).map(drop)
    }

    fn write(&self, remote: &str, contents: &[u8]) -> Result<(), Fault> {
        upload::write(&self.connection, contents, remote)
    }

    fn fetch(&self, remote: &str, local: &Path) -> Result<bool, Fault> {
        let script = format!("[ -f {0} ] || exit {NO_SUCH_FILE}; cat {0}", quote(remote));
        let session = self.connection.start(&script)?;
        let unwritable = |error| Fault::cannot_write(local, error);
        let mut copy =
            tempfile::NamedTempFile::new_in(local.parent().unwrap_or(local)).map_err(unwritable)?;
        let mut output = Output::default();
        output.status = loop {
            match session.wait(COMMAND_LIMIT, &|| self.connection.check_alive())? {
                Event::Stdout(bytes) => copy.write_all(&bytes).map_err(unwritable)?,
                Event::Stderr(bytes) => output.stderr += &String::from_utf8_lossy(&bytes),
                Event::Exit(NO_SUCH_FILE) => return Ok(false),
                Event::Exit(status) => break status,
            }
        };
        expect_success(&format!("read {remote}"), output)?;
        (copy.persist(local)).map_err(|failure| unwritable(failure.error))?;
        Ok(true)
    }

    fn remove(&self, remote: &str) -> Result<(), Fault> {
        self.shell("remove a file", &format!("rm -rf {}", quote(remote)))
            .map(drop)
    }

    fn launch(&self, launch: &Launch) -> Result<Finished, Fault> {
        launch::launch(&self.connection, launch, &|prelude| {
            self.read_sensors_after(prelude).ok()
        })
    }

    fn shell(&self, doing: &str, script: &str) -> Result<String, Fault> {
        self.connection.run(doing, script)
    }

    fn reverse_port(&self, port: u16) -> Result<ReversedPort, Fault> {
        self.connection.transport.reverse_port(port)
    }

    fn read_sensors(&self) -> Result<String, Fault> {
        self.read_sensors_after("")
    }

    fn wait_until_back(&self, limit: Duration) -> Result<(), Fault> {
        self.connection.wait_until_back(limit)
    }
}
