//! The builds of Google's runtime that we have pinned.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde::Deserialize;

use super::cache;

/// One version's library for one platform.
#[derive(Debug, Deserialize)]
pub struct Build {
    pub version: String,
    /// As a device's platform prints: `android-arm64`.
    pub platform: String,
    pub wheel_tag: String,
    pub wheel_bytes: u64,
    pub wheel_sha256: String,
    pub library_sha256: String,
}

#[derive(Deserialize)]
struct Table {
    builds: Vec<Build>,
}

/// Newest first.
pub fn all() -> &'static [Build] {
    static TABLE: LazyLock<Table> = LazyLock::new(|| {
        toml::from_str(include_str!("builds.toml")).expect("the built-in table is valid")
    });
    &TABLE.builds
}

/// Newest first; the first is the default.
pub fn versions() -> Vec<&'static str> {
    let mut versions: Vec<_> = all().iter().map(|build| build.version.as_str()).collect();
    versions.dedup();
    versions
}

/// The tested version that `text` names, with or without a leading `v`.
pub fn version(text: &str) -> Result<&'static str, UntestedVersion> {
    let bare = text.trim().trim_start_matches(['v', 'V']);
    versions()
        .into_iter()
        .find(|&version| version == bare)
        .ok_or_else(|| UntestedVersion(text.to_owned()))
}

#[derive(Debug, thiserror::Error)]
#[error("runtime {0} is not one that bench has been tested with; choose from {list}", list = versions().join(", "))]
pub struct UntestedVersion(String);

impl Build {
    pub fn library_name(&self) -> &'static str {
        if self.platform.starts_with("macos") {
            "liblitert-lm.dylib"
        } else {
            "liblitert-lm.so"
        }
    }

    /// Where the library is once it has been fetched.
    pub fn path(&self) -> PathBuf {
        let folder = cache::root()
            .join("runtimes")
            .join(&self.version)
            .join(&self.platform);
        folder.join(self.library_name())
    }
}
