//! Ways to reach a device: put a file, get a file, run a command under a deadline.

/// Trouble with the lab, never with the model.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The device went away or froze; it may come back.
    #[error("{0}")]
    Lost(String),
    /// Waiting will not help: no such device, no space, no permission.
    #[error("{0}")]
    Unusable(String),
    #[error("interrupted")]
    Interrupted,
}
