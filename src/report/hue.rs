//! The colours of the pages, as indices into the style sheet's palette.

use crate::record::Accelerator;

/// The colour of what belongs to no accelerator.
pub const NEUTRAL_HUE: usize = 4;

/// An accelerator has the same colour on every page.
pub fn hue_of(accelerator: Accelerator) -> usize {
    match accelerator {
        Accelerator::Cpu => 0,
        Accelerator::Gpu => 1,
        Accelerator::Npu => 2,
        _ => 3,
    }
}
