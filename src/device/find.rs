//! From a profile to the device that it means.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::identity::{Identity, PROBE};
use super::phones;
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::plan::profile::{Profile, Route};
use crate::transport::adb::Adb;
use crate::transport::ssh::Ssh;
use crate::transport::{Session, Transport, local, lock};

const PROBE_LIMIT: Duration = Duration::from_secs(25);

/// `None` for this computer, which needs no transport.
type OptionalTransport = Option<Arc<dyn Transport>>;

/// Asks the device what it is, without locking or changing it.
pub fn reach(profile: &Profile, cancel: &Cancel) -> Result<(Identity, OptionalTransport), Fault> {
    let (transport, serial): (OptionalTransport, _) = match (profile.transport, &profile.ssh) {
        (Route::Ssh, Some(destination)) => (Some(Arc::new(Ssh::new(destination)?)), None),
        (Route::Adb, _) => {
            let server = phones::server_of(profile, cancel)?;
            let serial = phones::serial_of(profile, &server, cancel)?;
            (Some(Arc::new(Adb::new(&server, &serial))), Some(serial))
        }
        _ => (None, None),
    };
    let answers = match transport {
        Some(_) => probe(&transport, cancel)?,
        None => probe_host(cancel)?,
    };
    let identity = Identity::read(&answers, profile, serial.as_deref())?;
    Ok((identity, transport))
}

/// Begins to ask this computer what it is, so that the answers are ready when it is opened.
pub fn probe_host_early(cancel: &Cancel) {
    let cancel = cancel.clone();
    std::thread::spawn(move || probe_host(&cancel));
}

/// This computer is asked only once.
fn probe_host(cancel: &Cancel) -> Result<String, Fault> {
    static ANSWERS: Mutex<String> = Mutex::new(String::new());
    let mut answers = lock(&ANSWERS);
    if answers.is_empty() {
        *answers = probe(&None, cancel)?;
    }
    Ok(answers.clone())
}

fn probe(transport: &OptionalTransport, cancel: &Cancel) -> Result<String, Fault> {
    let output = start(transport, PROBE)?.finish(PROBE_LIMIT, &|| cancel.check())?;
    Ok(output.stdout)
}

/// Starts a script on the device.
pub fn start(transport: &OptionalTransport, script: &str) -> Result<Session, Fault> {
    match transport {
        Some(transport) => transport.start(script),
        None => local::start(script),
    }
}
