//! Every field that we know of a table, so that the rewriter can copy the table.

use Width::{Byte as B, Long as L, Pointer as P, Word as W};

use crate::model::flat::Table;

#[derive(Clone, Copy)]
pub enum Width {
    Byte,
    Word,
    Long,
    /// Leads to a string, a list or another table.
    Pointer,
}

/// What messages call the table, and its fields in the schema's order.
#[derive(Clone, Copy)]
pub struct Layout(pub &'static str, pub &'static [Width]);

impl Layout {
    /// Whether a table holds a field that only a newer schema has.
    pub fn lacks_fields_of(self, table: Table) -> bool {
        table.has_fields_from(self.1.len())
    }
}

pub const MODEL: Layout = Layout("model", &[W, P, P, P, P, P, P, P, P, P]);
pub const SUBGRAPH: Layout = Layout("subgraph", &[P, P, P, P, P, W]);
pub const TENSOR: Layout = Layout("tensor", &[P, B, W, P, P, B, P, P, B, P, W]);
pub const NODE: Layout = Layout("node", &[W, P, P, B, P, P, B, P, P, L, L, B, P, W]);
pub const QUANTIZATION: Layout = Layout("quantisation", &[P, P, P, P, B, P, W]);
pub const BUFFER: Layout = Layout("buffer", &[P, L, L]);
