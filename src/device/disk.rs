//! Free space, and making more of it.

use std::path::Path;

/// With less room than this left, a failed launch is the disk's fault and not the model's.
const NEARLY_FULL: u64 = 256 << 10;

/// The free bytes that `df -Pk` gives, in whatever text surrounds its table.
pub fn free_bytes(df: &str) -> Option<u64> {
    df.lines().find_map(|row| {
        let columns: Vec<_> = row.split_whitespace().collect();
        let capacity = columns.iter().position(|column| column.ends_with('%'))?;
        let kib: i64 = columns.get(capacity.checked_sub(1)?)?.parse().ok()?;
        Some(kib.max(0).cast_unsigned().saturating_mul(1024))
    })
}

pub fn is_nearly_full(df: &str) -> bool {
    free_bytes(df).is_some_and(|free| free < NEARLY_FULL)
}

/// Removes a folder of this computer, if it exists, and gives its size.
pub fn remove_counting(folder: &Path) -> std::io::Result<u64> {
    if !folder.exists() {
        return Ok(0);
    }
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let files = entries.filter_map(|entry| entry.metadata().ok().filter(|about| about.is_file()));
    let size = files.map(|file| file.len()).sum();
    std::fs::remove_dir_all(folder).map(|()| size)
}
