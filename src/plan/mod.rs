//! Turns the suite, the profiles and the flags into a list of cells.

pub mod profile;
