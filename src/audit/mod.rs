//! Facts and a graph in; placement, causes, parity and the verdict out. Touches nothing.

mod advice;
mod causes;
mod caveats;
mod evidence;
mod judge;
mod outcome;
mod placement;
mod preflight;
mod remedies;
mod scope;
mod share;

pub use advice::{advice, some_of, title};
pub use judge::{figures, judge};
pub use placement::belongs_to;
pub use preflight::{Preflight, preflight};
pub use share::shown_accelerator;
