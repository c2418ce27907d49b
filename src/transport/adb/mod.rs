//! Phones, through an adb server.
//!
//! We speak the server's protocol ourselves. The `adb_client` crate loses exit statuses, reports a
//! dead phone as success, cannot be cancelled, and fails the whole device list over one odd row.

mod server;
mod sync;
mod wire;

use std::io::Read;
use std::net::SocketAddrV4;
use std::sync::Arc;

pub use server::{Attached, Server, is_wireless};

use super::{ReversedPort, Session, Transport};
use crate::fault::Cancel;
use crate::fault::Fault;

/// What to check when a phone that is plugged in is not listed.
pub const IF_NOT_LISTED: &str = "use a data cable, and turn on USB debugging in the developer options; on a Samsung phone, first turn off Auto Blocker (Settings, Security and privacy), which blocks adb and may turn itself on again";

/// Below the ports that Linux gives to outgoing connections.
const PORTS_ON_PHONE: std::ops::Range<u16> = 20_000..32_000;
const PORTS_TRIED: usize = 8;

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
        sync::push(self.server.address(), &self.serial, source, remote)
    }

    fn reverse_port(&self, port: u16) -> Result<ReversedPort, Fault> {
        if !self.server.is_on_this_computer() {
            return Err(Fault::Unusable(
                "its adb server is on another machine, so it cannot reach this computer's ports; run bench on that machine".into(),
            ));
        }
        let server = self.server.address();
        let serial = self.serial.clone();
        let chosen = open_reverse(server, &serial, port).map_err(|error| {
            Fault::Lost(format!("`adb reverse` of port {port} failed: {error}"))
        })?;
        let removal = format!("reverse:killforward:tcp:{chosen}");
        Ok(ReversedPort {
            number: chosen,
            close: Box::new(move || drop(wire::command(server, &serial, &removal))),
        })
    }

    fn reconnect(&self, cancel: &Cancel) -> Result<(), Fault> {
        self.server.ensure_running(cancel)?;
        self.server.attach_wireless(&self.serial)
    }
}

/// Gives the port on the phone that now leads to `port` on this computer.
///
/// `tcp:0` would let the phone choose, but the adb server files each forward under that text. A
/// second one then replaces the first, and a connection to the first aborts the server.
fn open_reverse(server: SocketAddrV4, serial: &str, port: u16) -> std::io::Result<u16> {
    let mut tries = 1;
    loop {
        let on_phone = fastrand::u16(PORTS_ON_PHONE);
        let request = format!("reverse:forward:norebind:tcp:{on_phone};tcp:{port}");
        match wire::command(server, serial, &request) {
            // `cannot bind listener` or `cannot rebind existing socket`
            Err(error) if error.to_string().contains("bind") && tries < PORTS_TRIED => tries += 1,
            answer => return answer.map(|_| on_phone),
        }
    }
}
