//! What was measured, on what, and by which program.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Runtime;
use super::unknown::ignoring_unknown_fields;

/// The model file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelInfo {
    /// Lower-case letters, digits, `.`, `_` and `-`.
    pub id: String,
    /// The file's name, without its folder.
    pub artifact: String,
    pub sha256: Option<String>,
    /// Includes the external weights.
    pub size_bytes: Option<u64>,
    /// The sha256 of each file that holds an ONNX model's weights, by its path from the model.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub external_weights: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "ignoring_unknown_fields")]
    pub card: CardDetails,
    /// Set for a model that `bench fix` wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fixed_from: Option<FixNote>,
}

/// What `bench fix` notes in a model that it has rewritten.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FixNote {
    pub original_sha256: String,
    /// The names of the rules that changed the model.
    pub rules: Vec<String>,
}

/// What only the model's author knows; given in the suite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CardDetails {
    pub family: Option<String>,
    pub task: Option<String>,
    pub license: Option<String>,
    pub source_url: Option<String>,
    pub quantization: Option<String>,
    pub conversion_tool: Option<String>,
    pub conversion_tool_version: Option<String>,
    pub conversion_command: Option<String>,
    pub pitfalls: Vec<String>,
}

/// The device, as it described itself. Holds no serial or host name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DeviceInfo {
    /// The profile's name: lower-case letters, digits, `.` and `-`.
    pub slug: String,
    pub name: String,
    /// The chip.
    pub soc: Option<String>,
    pub os_build: Option<String>,
    /// True for an emulator or a test rig that poses as the device.
    #[serde(rename = "stand_in")]
    pub is_mock: bool,
}

impl DeviceInfo {
    /// Ends the slug of an emulated NPU. The slug reaches every export, so the mark is never lost.
    pub(crate) const NPU_EMULATOR_SUFFIX: &str = "-npu-emulator";

    /// The vendor's emulator of the NPU in `chip`.
    pub(crate) fn npu_emulator(vendor: &str, chip: &str) -> Self {
        Self {
            slug: format!("{}{}", chip.to_lowercase(), Self::NPU_EMULATOR_SUFFIX),
            name: format!("Emulator of the {vendor} {chip} NPU"),
            soc: Some(format!("{vendor} {chip}")),
            os_build: None,
            is_mock: true,
        }
    }

    /// An emulated NPU shows where nodes run and what they compute, and never a speed.
    pub fn is_npu_emulator(&self) -> bool {
        self.slug.ends_with(Self::NPU_EMULATOR_SUFFIX)
    }

    /// The device's own name, or the profile's name if the device gave none.
    pub(crate) fn name_or_slug(&self) -> &str {
        match self.name.as_str() {
            "" => &self.slug,
            name => name,
        }
    }
}

/// The program and runtime that really ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EngineInfo {
    /// `builtin`, `browser`, or the name of one of Google's programs.
    pub name: String,
    /// The sha256 of the program, or of the browser engine's page.
    pub sha256: Option<String>,
    pub runtime: Runtime,
    pub runtime_version: String,
    /// The sha256 of the runtime's library or web files, unless they are part of the program.
    pub runtime_sha256: Option<String>,
    /// The NPU vendor's libraries.
    pub vendor_sdk: Option<String>,
    /// Set if the runtime ran in a browser.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub browser: Option<BrowserInfo>,
}

impl EngineInfo {
    /// An engine of which only the names are known.
    pub(crate) fn named(name: &str, runtime: Runtime, runtime_version: &str) -> Self {
        Self {
            name: name.to_owned(),
            sha256: None,
            runtime,
            runtime_version: runtime_version.to_owned(),
            runtime_sha256: None,
            vendor_sdk: None,
            browser: None,
        }
    }
}

/// The browser that ran a model.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct BrowserInfo {
    /// `chrome` or `chromium`.
    pub name: String,
    pub version: String,
    pub headless: bool,
    /// The system under the browser: `Linux`, `macOS` or `Android`.
    pub os: String,
}
