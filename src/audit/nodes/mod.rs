//! How far each node may be from the CPU's kernel, and the verdict on what the runner found.

mod bounds;
mod verdict;

pub use bounds::{Arithmetic, may_quantize};
pub use verdict::NodeVerdict;
