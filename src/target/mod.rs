//! What each accelerator takes. Nothing else describes a delegate.
//!
//! A new target is one file here with a [`Target`], and the rewrite rules that it lists.

pub mod gpu;
pub mod intel;
pub mod qualcomm;

mod description;

pub use description::{Cure, KnownRefusal, Partitions, Target, WrongKernel};
pub use gpu::GPU;

use crate::record::Accelerator;

/// The target that runs on an accelerator of this kind, where the kind alone decides that.
pub fn of(accelerator: Accelerator) -> Option<&'static Target> {
    (accelerator == GPU.accelerator).then_some(&GPU)
}
