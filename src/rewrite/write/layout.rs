//! The fields of each table that the writer may have to copy, as far as we know the schema.

#[derive(Clone, Copy)]
pub enum Width {
    Byte,
    Word,
    Long,
    /// Leads to a string, a list or another table.
    Pointer,
}

use Width::{Byte as B, Long as L, Pointer as P, Word as W};

pub const MODEL: &[Width] = &[W, P, P, P, P, P, P, P, P, P];
pub const SUBGRAPH: &[Width] = &[P, P, P, P, P, W];
pub const TENSOR: &[Width] = &[P, B, W, P, P, B, P, P, B, P, W];
pub const NODE: &[Width] = &[W, P, P, B, P, P, B, P, P, L, L, B, P, W];
pub const BUFFER: &[Width] = &[P, L, L];
