//! Phones, through an adb server.
//!
//! We speak the server's protocol ourselves. The `adb_client` crate loses exit statuses, reports a
//! dead phone as success, cannot be cancelled, and fails the whole device list over one odd row.

mod server;
mod sync;
mod wire;

use std::io::Read;
use std::sync::Arc;

pub use server::{Attached, Server, is_wireless};

use super::{ReversedPort, Session, Transport};
use crate::fault::Cancel;
use crate::fault::Fault;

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
        let request = format!("reverse:forward:tcp:0;tcp:{port}");
        let answer =
            wire::command(server, &serial, &request).and_then(|stream| wire::read_text(&stream));
        let chosen = answer.and_then(|text| text.parse().map_err(std::io::Error::other));
        let chosen: u16 = chosen.map_err(|error| {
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
