//! The stored types. Unknown is `None`, never zero.
//!
//! A [`Measurement`] is one `measurements/<id>/measurement.json`. It says what ran ([`ModelInfo`],
//! [`DeviceInfo`], [`EngineInfo`], [`Conditions`]), holds a [`Sample`] for each launch, and an
//! [`Audit`] with the verdict. [`published`] has the run files and cards that are derived from it,
//! and [`display`] puts figures into words. All of them are read with `serde_json`:
//!
//! ```ignore
#![doc = include_str!("example.rs")]
//! ```

mod audit;
mod checks;
mod conditions;
pub mod display;
mod estimate;
#[cfg(test)]
pub(crate) mod invented;
mod measurement;
mod metric;
mod placement;
mod quality;
mod sample;
mod subject;
mod verdict;

pub use audit::*;
pub use checks::*;
pub use conditions::*;
pub use estimate::*;
pub use measurement::*;
pub use metric::*;
pub use placement::*;
pub use quality::*;
pub use sample::*;
pub use subject::*;
pub use verdict::*;

/// The published format of the edge-compat catalogue: run files 1.0 and cards 1.0 to 1.2.
pub mod published {
    pub use crate::catalogue::*;
    pub use crate::result::json::{cell_json, log_json, run_json};
}
