//! Facts and a graph in; placement, causes, parity and the verdict out. Touches nothing.

mod accelerator;
mod advice;
pub mod budget;
mod causes;
mod caveats;
mod delegation;
mod evidence;
mod fallback;
pub mod generation;
mod judge;
mod known_refusals;
pub mod nodes;
pub mod offline;
mod outcome;
mod placement;
mod preflight;
pub mod profile;
#[cfg(test)]
mod properties;
pub mod quality;
mod scope;
pub mod sustained;

pub use accelerator::{WrongAccelerator, title};
pub use advice::{advise, fix_suggestion, some_of, suggest_fix, suggest_shapes};
pub use judge::{figures, judge};
pub use placement::belongs_to;
pub use preflight::{LargeTensor, Preflight, preflight_for};
