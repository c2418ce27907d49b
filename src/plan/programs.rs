//! The tables of a profile that point at Google's programs and at an NPU's libraries.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The name of the table in `[programs]` that gives the user's own ONNX Runtime library.
pub const ONNX_RUNTIME: &str = "onnxruntime";

/// `[programs.<engine>]`. Relative paths start in the working folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProgramSource {
    /// A file or a URL. Without it, Google's published build is downloaded.
    pub path: Option<String>,
    pub sha256: Option<String>,
    /// Files, URLs, or folders of `.so` files, to put beside the program.
    pub libraries: Vec<String>,
    /// The runtime's version in the program, which none of them states.
    pub version: Option<String>,
}

/// `[npu]`
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NpuSource {
    /// Searched for the vendor's libraries, and for LiteRT's, which are otherwise downloaded.
    pub folders: Vec<PathBuf>,
    pub sdk_version: Option<String>,
    /// The LiteRT release whose dispatch library and compiler plugin are downloaded.
    pub litert_version: Option<String>,
    /// In place of what the device says.
    pub soc: Option<String>,
    /// The vendor's options in LiteRT's own words, for the built-in runner: `vtcm_size = 8`.
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub options: toml::Table,
    /// Further flags for the compiler on this computer: `--qualcomm_vtcm_size=8`.
    pub compiler_flags: Vec<String>,
}
