//! What can stop the work without being the fault of a model: the lab, or the user.

mod cancel;

use std::path::Path;

pub use cancel::{Cancel, TICK};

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
