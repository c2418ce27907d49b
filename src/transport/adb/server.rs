//! An adb server: where it is, starting it, and the phones that it lists.

use std::io::ErrorKind;
use std::net::{SocketAddr, SocketAddrV4, ToSocketAddrs};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::wire;
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::transport::ssh::Tunnel;
use crate::transport::{local, lock, quote};

const DEFAULT_PORT: &str = "5037";
const START_LIMIT: Duration = Duration::from_secs(30);

/// An adb server, here or on another machine.
pub struct Server {
    address: SocketAddrV4,
    through: Option<SshRoute>,
}

/// The ssh tunnel that leads to a server.
struct SshRoute {
    destination: String,
    far: String,
    tunnel: Mutex<Option<Tunnel>>,
}

/// A row of the server's list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attached {
    pub serial: String,
    state: String,
}

impl Attached {
    /// Why the phone cannot be used, and what to do.
    pub fn trouble(&self) -> Option<String> {
        let remedy = match self.state.as_str() {
            "device" => return None,
            "unauthorized" | "authorizing" => {
                "unauthorised: unlock it and accept \"Allow USB debugging\""
            }
            "offline" | "connecting" => "offline: plug it in again, or run `adb reconnect offline`",
            state if state.starts_with("no permissions") => {
                "no permission for its USB device: add a udev rule (Debian: apt install android-sdk-platform-tools-common), join the group plugdev and plug it in again"
            }
            state => return Some(format!("in {state} mode: boot it into Android")),
        };
        Some(remedy.to_owned())
    }
}

impl Server {
    /// The server at `address` (by default where adb's own variables say), as seen from this
    /// computer or from the ssh destination `through`. Starts nothing.
    pub fn locate(address: Option<&str>, through: Option<&str>) -> Result<Arc<Self>, Fault> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let address = match address {
            Some(address) => host_and_port(address),
            None if through.is_some() => host_and_port(DEFAULT_PORT),
            None => address_from(variable)?,
        };
        Ok(Arc::new(match through {
            Some(destination) => Self {
                address: Tunnel::free_port()?,
                through: Some(SshRoute {
                    destination: destination.to_owned(),
                    far: address,
                    tunnel: Mutex::default(),
                }),
            },
            None => Self {
                address: resolve(&address)?,
                through: None,
            },
        }))
    }

    pub(super) fn address(&self) -> SocketAddrV4 {
        self.address
    }

    pub(super) fn is_on_this_computer(&self) -> bool {
        self.through.is_none() && self.address.ip().is_loopback()
    }

    /// Opens the tunnel or starts the server, if that is needed and ours to do.
    pub fn ensure_running(&self, cancel: &Cancel) -> Result<(), Fault> {
        if let Some(through) = &self.through {
            return self.ensure_tunnel(through, cancel);
        }
        // Phones that lost one server together must not each start another.
        static STARTING: Mutex<()> = Mutex::new(());
        let _alone = lock(&STARTING);
        if !self.address.ip().is_loopback() || wire::connect(self.address).is_ok() {
            return Ok(());
        }
        let session = local::start(&start_command(&self.address.port().to_string()))?;
        let started = session.finish(START_LIMIT, &|| cancel.check())?;
        match started.status {
            0 => Ok(()),
            127 => Err(Fault::Unusable(
                "adb is not on the PATH; install Android's platform tools (Debian: apt install adb; macOS: brew install android-platform-tools)".into(),
            )),
            _ => Err(Fault::Lost(format!("`adb start-server` failed: {}", started.stderr.trim()))),
        }
    }

    fn ensure_tunnel(&self, route: &SshRoute, cancel: &Cancel) -> Result<(), Fault> {
        let mut tunnel = lock(&route.tunnel);
        if tunnel.as_ref().is_some_and(Tunnel::is_open) && self.ask("host:version").is_ok() {
            return Ok(());
        }
        // Our own end stays taken until the old ssh has gone; the caller tries again.
        *tunnel = None;
        let start = match route.far.split_once(':') {
            Some(("127.0.0.1" | "localhost", port)) => start_command(port) + " >/dev/null 2>&1",
            _ => String::new(),
        };
        let opened = Tunnel::open(&route.destination, self.address, &route.far, &start, cancel)?;
        *tunnel = Some(opened);
        Ok(())
    }

    pub fn attached(&self) -> Result<Vec<Attached>, Fault> {
        Ok(parse_list(&self.ask("host:devices")?))
    }

    /// Connects to a phone whose serial is its network address, unless it is ready already.
    pub fn attach_wireless(&self, serial: &str) -> Result<(), Fault> {
        if !is_wireless(serial) {
            return Ok(());
        }
        match self.attached()?.iter().find(|phone| phone.serial == serial) {
            // The server's own retries are ten seconds apart, and end after a minute.
            Some(phone) if phone.state == "offline" => {
                drop(self.ask(&format!("host:disconnect:{serial}")))
            }
            Some(_) => return Ok(()),
            None => {}
        }
        let answer = self.ask(&format!("host:connect:{serial}"))?;
        if answer.contains("connected to") {
            return Ok(());
        }
        Err(Fault::Lost(format!(
            "{answer}; check that wireless debugging is on, that the phone is paired (`adb pair`), and that this is the port that it shows now, which changes each time. Samsung's Auto Blocker must be off"
        )))
    }

    fn ask(&self, service: &str) -> Result<String, Fault> {
        wire::query(self.address, service).map_err(|error| {
            let place = match &self.through {
                Some(through) => format!("{} on {}", through.far, through.destination),
                None => self.address.to_string(),
            };
            let reason = match error.kind() {
                ErrorKind::WouldBlock | ErrorKind::TimedOut => "it does not answer".to_owned(),
                _ => error.to_string(),
            };
            Fault::Lost(format!(
                "cannot ask the adb server at {place}: {reason}; run `adb start-server` there"
            ))
        })
    }
}

/// Whether a serial is an address, as in `192.168.1.20:5555`.
pub fn is_wireless(serial: &str) -> bool {
    serial
        .rsplit_once(':')
        .is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok())
}

/// `-L` outranks every variable, so only the server that we mean is started.
fn start_command(port: &str) -> String {
    format!("adb -L tcp:{} start-server </dev/null", quote(port))
}

/// As in adb, the socket outranks the address and the port.
fn address_from(variable: impl Fn(&str) -> Option<String>) -> Result<String, Fault> {
    if let Some(socket) = variable("ADB_SERVER_SOCKET") {
        let wrong = format!("ADB_SERVER_SOCKET is {socket:?}; bench needs the form tcp:HOST:PORT");
        let address = socket.strip_prefix("tcp:").ok_or(Fault::Unusable(wrong))?;
        return Ok(host_and_port(address));
    }
    let host = variable("ANDROID_ADB_SERVER_ADDRESS").unwrap_or_else(|| "127.0.0.1".into());
    let port = variable("ANDROID_ADB_SERVER_PORT").unwrap_or_else(|| DEFAULT_PORT.into());
    Ok(format!("{host}:{port}"))
}

/// Completes `PORT` or `HOST`.
fn host_and_port(address: &str) -> String {
    if address.parse::<u16>().is_ok() {
        format!("127.0.0.1:{address}")
    } else if address.contains(':') {
        address.to_owned()
    } else {
        format!("{address}:{DEFAULT_PORT}")
    }
}

fn resolve(address: &str) -> Result<SocketAddrV4, Fault> {
    let unusable = |reason: String| {
        Fault::Unusable(format!(
            "the adb server's address {address:?} cannot be used: {reason}"
        ))
    };
    let mut found = address
        .to_socket_addrs()
        .map_err(|error| unusable(error.to_string()))?;
    let version_4 = found.find_map(|address| match address {
        SocketAddr::V4(address) => Some(address),
        SocketAddr::V6(_) => None,
    });
    version_4.ok_or_else(|| unusable("it has no IPv4 address; reach it through ssh".into()))
}

/// Serials and states may both hold spaces; only the tab separates them.
fn parse_list(list: &str) -> Vec<Attached> {
    let rows = list.lines().filter_map(|row| row.split_once('\t'));
    rows.map(|(serial, state)| Attached {
        serial: serial.to_owned(),
        state: state.to_owned(),
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_row_is_explained_and_spoils_no_other() {
        let list = parse_list(
            "(no serial number)\tdevice\nA1\tno permissions (missing udev rules?); see [x]\nB2\tunauthorized\nC3\trecovery\n",
        );
        assert_eq!(list[0].serial, "(no serial number)");
        assert_eq!(list[0].trouble(), None);
        assert!(list[1].trouble().unwrap().contains("udev rule"));
        assert!(list[2].trouble().unwrap().contains("Allow USB debugging"));
        assert!(list[3].trouble().unwrap().contains("recovery"));
    }

    #[test]
    fn adbs_variables_are_ranked_as_adb_ranks_them() {
        let with = |set: &[(&str, &str)]| {
            let value = |name: &str| set.iter().find(|(key, _)| *key == name);
            address_from(|name| Some(value(name)?.1.to_owned())).ok()
        };
        let port = ("ANDROID_ADB_SERVER_PORT", "6000");
        let host = ("ANDROID_ADB_SERVER_ADDRESS", "lab");
        let socket = |value| ("ADB_SERVER_SOCKET", value);
        assert_eq!(with(&[]).unwrap(), "127.0.0.1:5037");
        assert_eq!(with(&[port]).unwrap(), "127.0.0.1:6000");
        assert_eq!(with(&[port, host]).unwrap(), "lab:6000");
        assert_eq!(with(&[port, socket("tcp:7000")]).unwrap(), "127.0.0.1:7000");
        assert_eq!(with(&[socket("tcp:lab:7000")]).unwrap(), "lab:7000");
        assert_eq!(with(&[socket("localfilesystem:/run/adb")]), None);
    }
}
