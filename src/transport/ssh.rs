//! The system's `ssh`, so that the user's keys, aliases and jump hosts all work.

use std::io::Read;
use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};
use std::process::Command;
use std::time::Duration;

use super::{Event, Session, Transport, quote};
use crate::fault::Cancel;
use crate::fault::Fault;

/// Longer than ssh's own limits, so that its message is the one shown.
const ANSWER_LIMIT: Duration = Duration::from_secs(40);
const USUAL_SETTINGS: [&str; 7] = [
    "BatchMode=yes",
    "ConnectTimeout=15",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=4",
    "ControlPersist=no",
    "RemoteCommand=none",
    "LogLevel=ERROR",
];

/// A machine reached by ssh.
///
/// The first session that is open carries the later ones. While we hold a device that is the
/// session with its lock, so there is one login and no background master is left behind.
pub struct Ssh {
    destination: String,
    sockets: tempfile::TempDir,
}

impl Ssh {
    pub fn new(destination: &str) -> Result<Self, Fault> {
        // Not $TMPDIR: a socket's path may have only about 100 bytes.
        let sockets = tempfile::TempDir::with_prefix_in("bench-ssh-", "/tmp");
        Ok(Self {
            destination: destination.to_owned(),
            sockets: sockets.map_err(|error| Fault::on_host("make a folder in /tmp", error))?,
        })
    }
}

impl Transport for Ssh {
    fn start(&self, script: &str) -> Result<Session, Fault> {
        let socket = format!("ControlPath={}/s", self.sockets.path().display());
        let settings = ["ControlMaster=auto", &socket, "ClearAllForwardings=yes"];
        start(&self.destination, &[], &settings, script)
    }

    fn push(&self, source: &mut dyn Read, remote: &str) -> Result<(), Fault> {
        let mut session = self.start(&format!("cat >{}", quote(remote)))?;
        let fed = session.feed(source);
        let output = session.finish(ANSWER_LIMIT, &|| Ok(()))?;
        if output.status != 0 {
            return Err(Fault::Unusable(output.stderr.trim().to_owned()));
        }
        fed.map(drop)
            .map_err(|error| Fault::Lost(error.to_string()))
    }
}

/// A port of this computer that leads to a port as another machine sees it.
pub struct Tunnel {
    /// The tunnel lasts as long as this.
    session: Session,
}

impl Tunnel {
    pub fn free_port() -> Result<SocketAddrV4, Fault> {
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|port| port.local_addr());
        let bound = bound.map_err(|error| Fault::on_host("find a free port", error))?;
        Ok(SocketAddrV4::new(Ipv4Addr::LOCALHOST, bound.port()))
    }

    /// `prelude` runs on the other machine first.
    pub fn open(
        destination: &str,
        near: SocketAddrV4,
        far: &str,
        prelude: &str,
        cancel: &Cancel,
    ) -> Result<Self, Fault> {
        let forward = format!("{near}:{far}");
        let flags = ["-S", "none", "-L", &forward];
        let settings = ["ExitOnForwardFailure=yes"];
        let script = format!("{prelude}\necho; read -r line");
        let session = start(destination, &flags, &settings, &script)?;
        let next_event = || session.wait(ANSWER_LIMIT, &|| cancel.check());
        while !matches!(next_event()?, Event::Stdout(_)) {}
        Ok(Self { session })
    }

    pub fn is_open(&self) -> bool {
        loop {
            match self.session.next(Duration::ZERO) {
                Ok(None) => return true,
                Ok(Some(_)) => {}
                Err(_) => return false,
            }
        }
    }
}

fn start(
    destination: &str,
    flags: &[&str],
    settings: &[&str],
    script: &str,
) -> Result<Session, Fault> {
    let mut ssh = Command::new("ssh");
    ssh.arg("-T").args(flags);
    for setting in settings.iter().chain(&USUAL_SETTINGS) {
        ssh.args(["-o", setting]);
    }
    // The login shell may be zsh or fish.
    let command = format!("exec /bin/sh -c {}", quote(script));
    ssh.args(["--", destination, &command]);
    let destination = destination.to_owned();
    let session = Session::spawn(ssh, move |status, stderr_tail| match status.code() {
        // 255 is ssh's own failure; our scripts never exit with it.
        Some(status @ 0..255) => Ok(status),
        _ => Err(failure(&destination, stderr_tail)),
    });
    session.map_err(|error| Fault::on_host("start ssh; install OpenSSH's client", error))
}

fn failure(destination: &str, stderr_tail: &str) -> Fault {
    let reason = (stderr_tail.lines().last()).unwrap_or("the connection closed");
    let message = format!("{reason}; `ssh {destination} true` must work without asking anything");
    let refusals = ["Permission denied", "Host key verification failed"];
    if refusals.iter().any(|refusal| reason.contains(refusal)) {
        Fault::Unusable(message)
    } else {
        Fault::Lost(message)
    }
}
