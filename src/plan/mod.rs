//! Turns the suite, the profiles and the flags into a list of cells.

mod cases;
mod cells;
mod counterpart;
mod entry_flags;
pub mod home;
mod host_file;
mod inputs;
mod options;
pub mod profile;
pub mod programs;
mod runtime_choice;
mod sides;
mod spelling;
pub mod subject;
pub mod suite;
mod workload;

pub use cells::{Cell, DevicePlan, Plan};
pub use counterpart::{Counterpart, OutputSource};
pub use host_file::HostFile;
pub use options::{Options, count};
