//! `~/` in the paths of suites and profiles, where no shell expands it.

use std::path::{Path, PathBuf};

pub fn expand(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}
