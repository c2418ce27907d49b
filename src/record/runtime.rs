//! The libraries that run models.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use super::unknown::unknown_name;

/// The library that ran the model. Each model format has a native runtime and one for browsers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Runtime {
    Litert,
    LitertLm,
    Onnxruntime,
    LitertJs,
    LitertLmJs,
    OnnxruntimeWeb,
    /// A runtime from a later release, by its stored name.
    #[strum(disabled)]
    Unknown(&'static str),
}

impl Runtime {
    /// The name used in records: `litert-lm`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unknown(name) => name,
            known => known.into(),
        }
    }

    /// `None` for a name that this release does not know.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::iter().find(|known| known.name() == name)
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
            Self::Unknown(name) => name,
        }
    }

    /// The runtime that runs the same model format outside a browser.
    pub fn native(self) -> Self {
        match self {
            Self::Litert | Self::LitertJs => Self::Litert,
            Self::LitertLm | Self::LitertLmJs => Self::LitertLm,
            Self::Onnxruntime | Self::OnnxruntimeWeb => Self::Onnxruntime,
            Self::Unknown(_) => self,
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

impl Serialize for Runtime {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Runtime {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let name = String::deserialize(input)?;
        match Self::from_name(&name) {
            Some(known) => Ok(known),
            None => unknown_name(&name).map(Self::Unknown),
        }
    }
}

impl JsonSchema for Runtime {
    fn schema_name() -> Cow<'static, str> {
        "Runtime".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "The library that ran the model. A later release may add more.",
            "type": "string",
            "examples": Vec::from_iter(Self::iter().map(Self::name)),
        })
    }
}
