//! Files on this computer: their digests, the cache folder, and changes to them.

pub mod cache;
pub mod digest;
mod host_file;
mod watch;

pub use host_file::HostFile;
pub use watch::FileWatch;
