//! Finds, verifies and caches Google's libraries and the files that users name.

pub mod cache;
