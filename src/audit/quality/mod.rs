//! How good a model's outputs are: their distance from a reference, and the verdict on it.

mod check;
mod distance;
mod exposable;
mod figures;
mod kind;
mod language;
mod produced;
mod summary;
mod tolerance;
pub mod trace;
mod values;

pub use check::{Check, Mismatch, Other};
pub use kind::{OutputKind, output_kinds};
pub use produced::Produced;
pub use summary::{agreement_with_base, cosine, describe, share};
pub use tolerance::Tolerance;
