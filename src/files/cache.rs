//! This computer's cache folder, and locks on folders.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use crate::fault::Cancel;
use crate::fault::Fault;
use crate::fault::TICK;

/// `$BENCH_CACHE`, or `bench` in the user's cache folder.
pub fn root() -> PathBuf {
    match std::env::var_os("BENCH_CACHE").filter(|dir| !dir.is_empty()) {
        Some(dir) => std::path::absolute(&dir).unwrap_or_else(|_| dir.into()),
        None => dirs::cache_dir()
            .unwrap_or_else(std::env::temp_dir)
            .join("bench"),
    }
}

/// Makes a folder and locks it until the result is dropped. Unlike a file in /tmp, a folder can be
/// opened by every user. `waiting` is called once if another process holds the lock.
pub fn lock_folder(
    folder: &Path,
    cancel: &Cancel,
    waiting: &mut dyn FnMut(),
) -> Result<File, Fault> {
    let failed = |error| Fault::on_host(format_args!("lock {}", folder.display()), error);
    let lock = fs::create_dir_all(folder)
        .and_then(|()| File::open(folder))
        .map_err(failed)?;
    let mut has_waited = false;
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(error)) => return Err(failed(error)),
        }
        if !has_waited {
            waiting();
            has_waited = true;
        }
        cancel.sleep(TICK)?;
    }
}
