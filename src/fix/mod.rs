//! `bench fix`: runs a model, rewrites it, and proves the new model before it is written.
//! The rewriting itself is in [`crate::rewrite`]. Nothing here prints.

mod destination;
mod fixer;
mod narrowing;
mod outcome;
mod proof;
mod rewriter;
mod search;
mod trials;

pub use fixer::{FixRequest, fix};
pub use outcome::{Conclusion, Outcome};
pub use proof::CpuProof;
pub use trials::Trials;
