//! Which known refusal a line of a log stands for.

use crate::parse::Refusal;
use crate::target::gpu::refusals::UNSUPPORTED_OP;
pub use crate::target::gpu::refusals::{CUT_OFF, FP16_WEIGHTS, SAME_INPUT_TWICE, SPARSE_WEIGHTS};
use crate::target::{GPU, KnownRefusal};

pub fn known(refusal: &Refusal) -> Option<&'static KnownRefusal> {
    let Refusal { op, reason, .. } = refusal;
    if op == "DENSIFY" {
        Some(&SPARSE_WEIGHTS)
    } else if reason.is_empty() && op == "DEQUANTIZE" && refusal.tensor.is_none() {
        Some(&FP16_WEIGHTS)
    } else if reason.is_empty() {
        Some(&CUT_OFF)
    } else if op.strip_prefix("CUSTOM ") == Some(reason) {
        // Of a custom op that it lacks, the classic delegate gives only the name again.
        Some(&UNSUPPORTED_OP)
    } else {
        GPU.refusal_saying(reason)
    }
}
