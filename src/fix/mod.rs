//! `bench fix`: runs a model, rewrites it, and proves the new model before it is written.
//! The rewriting itself is in [`crate::rewrite`]. Nothing here prints.
//!
//! `fixer` has the steps in their order. `search` chooses sets of rules, `prover` tries each set
//! through `trials`, and `grade` says which of two results is the better.
//! `cutter` is `bench cut`, which writes the small models that show a fault.

mod agreement;
mod baseline;
mod checked;
mod cutter;
mod destination;
mod excerpt;
mod faster;
mod faulty_nodes;
mod fixer;
mod grade;
mod narrowing;
mod obstacles;
mod outcome;
mod proof;
mod prover;
mod pruning;
mod rewriter;
mod search;
mod setup;
mod trials;

pub use cutter::{CutOutcome, CutRequest, NoiseCheck, cut};
pub use fixer::{FixRequest, fix};
pub use outcome::{Conclusion, Outcome};
pub use proof::CpuProof;
pub use setup::TrialSetup;
