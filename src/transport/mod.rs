//! Ways to reach a device: send a file, run a command and learn how it ended.

pub mod adb;
pub mod local;
mod session;
pub mod ssh;

use std::io::Read;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::fault::{Cancel, Fault};
pub use session::{Event, Output, Session};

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
