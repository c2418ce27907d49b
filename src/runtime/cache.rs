//! The host's cache folder.

use std::path::PathBuf;

/// `$BENCH_CACHE`, or `bench` in the user's cache folder.
pub fn root() -> PathBuf {
    match std::env::var_os("BENCH_CACHE").filter(|dir| !dir.is_empty()) {
        Some(dir) => std::path::absolute(&dir).unwrap_or_else(|_| dir.into()),
        None => dirs::cache_dir()
            .unwrap_or_else(std::env::temp_dir)
            .join("bench"),
    }
}
