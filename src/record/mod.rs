//! The stored types. Unknown is `None`, never zero.

mod audit;
mod checks;
mod conditions;
pub mod display;
#[cfg(test)]
pub(crate) mod invented;
mod measurement;
mod placement;
pub mod published;
mod sample;
mod subject;
mod verdict;

pub use audit::*;
pub use checks::*;
pub use conditions::*;
pub use measurement::*;
pub use placement::*;
pub use sample::*;
pub use subject::*;
pub use verdict::*;
