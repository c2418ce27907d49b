//! Ways to reach a device: put a file, run a command and hear how it ended.

pub mod adb;
mod cancel;
pub mod local;
mod session;
pub mod ssh;

use std::io::Read;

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
    #[error("interrupted")]
    Interrupted,
}

impl Fault {
    /// Something on this computer failed, such as its disk.
    pub fn on_host(doing: impl std::fmt::Display, error: std::io::Error) -> Self {
        Self::Unusable(format!("cannot {doing}: {error}"))
    }
}

/// The way to a device that is not this computer.
pub trait Transport: Send + Sync {
    /// Starts a POSIX shell script as the leader of a process group. Does not wait for the device.
    fn start(&self, script: &str) -> Result<Session, Fault>;

    /// Writes a file on the device. May block for as long as the device is frozen.
    fn push(&self, source: &mut dyn Read, remote: &str) -> Result<(), Fault>;

    /// Mends what can be mended from this side after [`Fault::Lost`].
    fn reconnect(&self, _cancel: &Cancel) -> Result<(), Fault> {
        Ok(())
    }
}

/// `word` as one word of a shell command.
pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
