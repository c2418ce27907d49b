//! The published format of the edge-compat catalogue: run files 1.0 and cards 1.0 to 1.2.
//!
//! Reading and [`Card::flaw`] together enforce every rule of the format, and writing gives back what was read.

mod benchmark;
mod browser;
mod card;
mod field;
mod from_measurement;
mod published;
mod run;
mod to_measurement;

pub use benchmark::*;
pub use browser::*;
pub use card::*;
pub use field::{Backend, Date, DeviceSlug, ModelId, Optional, Sha256, Text};
pub use from_measurement::*;
pub(crate) use published::Published;
pub use run::*;
pub(crate) use to_measurement::software_gpu_in;
