//! The published format of the edge-compat catalogue: run files 1.0 and cards 1.0 to 1.2.
//!
//! Reading and [`Card::flaw`] together enforce every rule of the format, and writing gives back what was read.

mod benchmark;
mod browser;
mod card;
mod field;
mod from_measurement;
mod from_run;
mod marks;
mod publication;
mod run;

pub use benchmark::*;
pub use browser::*;
pub use card::*;
pub use field::{Backend, Date, DeviceSlug, ModelId, Optional, Sha256, Text};
pub use from_measurement::*;
pub(crate) use marks::Marks;
pub(crate) use publication::Publication;
pub use run::*;
