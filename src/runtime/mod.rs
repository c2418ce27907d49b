//! Finds, verifies and caches Google's libraries and the files that users name.

pub mod builds;
pub mod library;
pub mod remote;
pub mod runner_build;
pub mod tool;
pub mod wheel;
