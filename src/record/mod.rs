//! The stored types. Unknown is `None`, never zero.
//!
//! A [`Measurement`] is one `measurements/<id>/measurement.json`. It says what ran ([`ModelInfo`],
//! [`DeviceInfo`], [`EngineInfo`], [`Conditions`]), holds a [`Sample`] for each launch, and an
//! [`Audit`] with the verdict. [`display`] puts figures into words. A measurement is read
//! with `serde_json`:
//!
//! ```ignore
#![doc = include_str!("example.rs")]
//! ```

mod audit;
mod checks;
mod conditions;
pub mod display;
mod estimate;
mod generation;
mod health;
#[cfg(test)]
pub(crate) mod invented;
mod measurement;
mod metric;
mod placement;
mod quality;
mod runtime;
mod sample;
mod slowdown;
mod subject;
mod unknown;
mod verdict;

pub use audit::*;
pub use checks::*;
pub use conditions::*;
pub use estimate::*;
pub use generation::*;
pub use health::*;
pub use measurement::*;
pub use metric::*;
pub use placement::*;
pub use quality::*;
pub use runtime::*;
pub use sample::*;
pub use subject::*;
pub use unknown::UnknownFields;
pub use verdict::*;
