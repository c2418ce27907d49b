//! The libraries that run models.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

/// The library that ran the model. Each model format has a native runtime and one for browsers.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Runtime {
    Litert,
    LitertLm,
    Onnxruntime,
    LitertJs,
    LitertLmJs,
    OnnxruntimeWeb,
}

impl Runtime {
    /// The name used in records: `litert-lm`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The product's name: `LiteRT-LM`.
    pub fn label(self) -> &'static str {
        match self {
            Self::Litert => "LiteRT",
            Self::LitertLm => "LiteRT-LM",
            Self::Onnxruntime => "ONNX Runtime",
            Self::LitertJs => "LiteRT.js",
            Self::LitertLmJs => "LiteRT-LM Web",
            Self::OnnxruntimeWeb => "ONNX Runtime Web",
        }
    }

    /// The runtime that runs the same model format outside a browser.
    pub fn native(self) -> Self {
        match self {
            Self::Litert | Self::LitertJs => Self::Litert,
            Self::LitertLm | Self::LitertLmJs => Self::LitertLm,
            Self::Onnxruntime | Self::OnnxruntimeWeb => Self::Onnxruntime,
        }
    }

    /// Whether it runs in a browser, where `cpu` is WebAssembly and `gpu` is WebGPU.
    pub fn is_web(self) -> bool {
        self != self.native()
    }

    /// LiteRT has no release 0.x, so such a version means the copy inside that release of LiteRT-LM.
    pub(crate) fn is_inside_litert_lm(self, version: &str) -> bool {
        self == Self::Litert && version.starts_with("0.")
    }
}
