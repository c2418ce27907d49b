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

pub static ALL: [&Target; 3] = [&GPU, &qualcomm::QUALCOMM, &intel::INTEL];

/// The usual target for an accelerator of this kind.
pub fn of(accelerator: Accelerator) -> Option<&'static Target> {
    ALL.into_iter()
        .find(|target| target.accelerator == accelerator)
}
