//! Phones, through an adb server.
//!
//! Files go through `adb_client`. Commands and the device list use the server's protocol directly:
//! the crate loses exit statuses, reports a dead phone as success, cannot be cancelled, fails the
//! whole list over one odd row, and starts a server on port 5037 whichever port was meant.

mod server;
mod wire;

use std::io::Read;
use std::sync::Arc;

use adb_client::RustADBError;
use adb_client::server_device::ADBServerDevice;

pub use server::{Attached, Server, is_wireless};

use super::{Cancel, Fault, Session, Transport};

/// One phone.
pub struct Adb {
    server: Arc<Server>,
    serial: String,
}

impl Adb {
    pub fn new(server: &Arc<Server>, serial: &str) -> Self {
        Self {
            server: Arc::clone(server),
            serial: serial.to_owned(),
        }
    }
}

impl Transport for Adb {
    fn start(&self, script: &str) -> Result<Session, Fault> {
        wire::shell(self.server.address(), &self.serial, script)
    }

    fn push(&self, source: &mut dyn Read, remote: &str) -> Result<(), Fault> {
        let phone = ADBServerDevice::new(self.serial.clone(), Some(self.server.address()));
        phone.push(source, remote).map_err(|error| match error {
            // adbd words its own failures as "<step> failed: <errno>" or "couldn't <step>: <errno>".
            RustADBError::ADBRequestFailed(reason)
                if reason.contains(" failed: ") || reason.starts_with("couldn't") =>
            {
                Fault::Unusable(reason)
            }
            other => Fault::Lost(format!("a push was cut off: {other}")),
        })
    }

    fn reconnect(&self, cancel: &Cancel) -> Result<(), Fault> {
        self.server.revive(cancel)?;
        self.server.attach_wireless(&self.serial)
    }
}
