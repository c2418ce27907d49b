//! Ways to reach a device: send a file, run a command and learn how it ended.

pub mod adb;
mod cancel;
pub mod local;
mod session;
pub mod ssh;

use std::io::Read;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cancel::Cancel;
pub use session::{Event, Output, Session, TICK};

/// Trouble with the lab, never with the model.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// The device went away or froze; it may come back.
    #[error("{0}")]
    Lost(String),
    /// Waiting will not help: no such device, no permission.
    #[error("{0}")]
    Unusable(String),
    /// The device's disk has no room; less at a time may fit.
    #[error("{0}")]
    Full(String),
    /// Something outside changed a file or stopped a program; the step can be done again.
    #[error("{0}")]
    Disturbed(String),
    #[error("interrupted")]
    Interrupted,
}

impl Fault {
    /// Something on this computer failed, such as its disk.
    pub fn on_host(doing: impl std::fmt::Display, error: std::io::Error) -> Self {
        Self::Unusable(format!("cannot {doing}: {error}"))
    }

    pub fn cannot_write(path: &Path, error: std::io::Error) -> Self {
        Self::on_host(format_args!("write {}", path.display()), error)
    }

    /// The same fault, with the device's name before its message.
    pub fn on_device(mut self, name: &str) -> Self {
        if let Self::Lost(reason)
        | Self::Unusable(reason)
        | Self::Full(reason)
        | Self::Disturbed(reason) = &mut self
        {
            *reason = format!("{name}: {reason}");
        }
        self
    }
}

/// A port of a device that leads to this computer until this is dropped.
pub struct ReversedPort {
    pub number: u16,
    close: Box<dyn FnMut() + Send>,
}

impl Drop for ReversedPort {
    fn drop(&mut self) {
        (self.close)();
    }
}

/// The way to a device that is not this computer.
pub trait Transport: Send + Sync {
    /// Starts a POSIX shell script as the leader of a process group. Does not wait for the device.
    fn start(&self, script: &str) -> Result<Session, Fault>;

    /// Writes a file on the device. May block for as long as the device is frozen.
    fn push(&self, source: &mut dyn Read, remote: &str) -> Result<(), Fault>;

    /// Lets the device reach this computer's `port` through a free port of its own.
    fn reverse_port(&self, _port: u16) -> Result<ReversedPort, Fault> {
        Err(Fault::Unusable(
            "only a device on adb can reach this computer's ports".into(),
        ))
    }

    /// Restores this computer's end of the connection after [`Fault::Lost`].
    fn reconnect(&self, _cancel: &Cancel) -> Result<(), Fault> {
        Ok(())
    }
}

/// Locks a mutex, even if the thread of another device panicked while it held the lock.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `word` as one word of a shell command.
pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
