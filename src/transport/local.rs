//! Processes on this computer.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use super::Session;
use crate::fault::Fault;

/// Starts a script in this computer's shell.
pub fn start(script: &str) -> Result<Session, Fault> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script]);
    Session::spawn(shell, |status, _| {
        Ok(status
            .code()
            .unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
    })
    .map_err(|error| Fault::on_host("start /bin/sh", error))
}

/// A child that cannot outlive us, nor can its own children.
///
/// It joins the process group of a shell that waits on a pipe from us and then kills the group.
/// The pipe closes however we end, `kill -9` included, on Linux and macOS alike.
pub struct Tethered {
    guard: Child,
    pid: u32,
    ended: Receiver<std::io::Result<ExitStatus>>,
}

impl Tethered {
    pub fn spawn(command: &mut Command) -> std::io::Result<Self> {
        let mut guard = Command::new("/bin/sh")
            .args(["-c", "read -r line; kill -s KILL 0"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let spawned = command
            .stdin(Stdio::null())
            .process_group(guard.id().cast_signed())
            .spawn();
        let mut child = spawned.inspect_err(|_| drop(guard.wait()))?;
        let pid = child.id();
        let (sender, ended) = channel();
        std::thread::spawn(move || sender.send(child.wait()));
        Ok(Self { guard, pid, ended })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// The child's status, as soon as it ends, or `None` after `timeout`.
    pub fn wait(&self, timeout: Duration) -> std::io::Result<Option<ExitStatus>> {
        self.ended.recv_timeout(timeout).ok().transpose()
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        // Waiting closes the guard's pipe first.
        let _ = self.guard.wait();
        // A process that is stuck in a driver may never die; the next launch need not wait for ever.
        let _ = self.ended.recv_timeout(Duration::from_secs(10));
    }
}
