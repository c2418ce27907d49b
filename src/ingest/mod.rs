//! From any path to results: stores, catalogue files, logs and tables.

pub mod import;
mod load;
mod published;
mod sides;
pub mod table;

pub use load::{Records, load};
pub use published::from_run;
pub use sides::compare_named;
