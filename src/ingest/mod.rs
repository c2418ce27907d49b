//! From any path to results: stores, catalogue files, logs and tables.

mod load;
mod published;
mod sides;

pub use load::load;
pub use sides::compare_named;
