//! How good a model's outputs are: their distance from a reference, and the verdict on it.

mod accelerated;
mod check;
mod closeness;
mod distance;
mod figures;
mod gate;
mod kind;
mod other_model;
mod parts;
mod produced;
mod summary;
mod values;

pub use accelerated::{Nodes, Proof};
pub use check::{Check, Other};
pub use closeness::Judge;
pub use distance::Distance;
pub use figures::share_interval;
pub use kind::{OutputKind, computes_with_choices, output_kinds};
pub use other_model::OtherModel;
pub use produced::Produced;
pub use summary::{agreement_with_base, cosine, describe, share};
pub use values::mark_undefined_rows;
