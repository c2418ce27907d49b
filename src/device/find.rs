//! From a profile to the device that it means.

use std::sync::Arc;
use std::time::Duration;

use super::identity::{Identity, PROBE};
use super::phones;
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::plan::profile::{Profile, Route};
use crate::transport::adb::Adb;
use crate::transport::ssh::Ssh;
use crate::transport::{Session, Transport, local};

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
    let answers = start(&transport, PROBE)?.finish(PROBE_LIMIT, &|| cancel.check())?;
    let identity = Identity::read(&answers.stdout, profile, serial.as_deref())?;
    Ok((identity, transport))
}

/// Starts a script on the device.
pub fn start(transport: &OptionalTransport, script: &str) -> Result<Session, Fault> {
    match transport {
        Some(transport) => transport.start(script),
        None => local::start(script),
    }
}
