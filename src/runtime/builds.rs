//! The builds of each runtime family that we have pinned.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::files::cache;
use crate::runner::wire::RuntimeFamily;

/// One version's library for one platform.
#[derive(Debug, Deserialize)]
pub struct Build {
    #[serde(default)]
    pub family: RuntimeFamily,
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

/// LiteRT's versions, newest first; the first is the default.
pub fn versions() -> Vec<&'static str> {
    versions_of(RuntimeFamily::Litert)
}

pub fn versions_of(family: RuntimeFamily) -> Vec<&'static str> {
    let builds = all().iter().filter(|build| build.family == family);
    let mut versions: Vec<_> = builds.map(|build| build.version.as_str()).collect();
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
    /// The wheel's name, for pip.
    pub fn package(&self) -> &'static str {
        match self.family {
            RuntimeFamily::Litert => "litert-lm-api",
            RuntimeFamily::OnnxRuntime => "onnxruntime",
        }
    }

    pub fn path_in_wheel(&self) -> String {
        let version = &self.version;
        match (self.family, self.platform.starts_with("macos")) {
            (RuntimeFamily::Litert, false) => "litert_lm/liblitert-lm.so".to_owned(),
            (RuntimeFamily::Litert, true) => "litert_lm/liblitert-lm.dylib".to_owned(),
            (RuntimeFamily::OnnxRuntime, false) => {
                format!("onnxruntime/capi/libonnxruntime.so.{version}")
            }
            (RuntimeFamily::OnnxRuntime, true) => {
                format!("onnxruntime/capi/libonnxruntime.{version}.dylib")
            }
        }
    }

    pub fn folder(&self) -> PathBuf {
        cache::root().join(format!("runtimes/{}/{}", self.version, self.platform))
    }

    /// Where the library is once it has been fetched.
    pub fn path(&self) -> PathBuf {
        let in_wheel = PathBuf::from(self.path_in_wheel());
        self.folder().join(in_wheel.file_name().unwrap_or_default())
    }
}
