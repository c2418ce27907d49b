//! A card's results under LiteRT.js.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::field::{not_empty, not_null, nullable};
use super::{Date, Optional, Text};
use crate::record::Provenance;

/// The model under LiteRT.js.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Browser {
    #[serde(deserialize_with = "not_empty")]
    #[schemars(length(min = 1))]
    pub backends: Vec<BrowserRun>,
    #[serde(deserialize_with = "nullable")]
    pub demo_url: Option<String>,
    pub sweep_source: Text,
}

/// What came of one backend.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BrowserRun {
    pub backend: BrowserBackend,
    pub loads: bool,
    pub runs: bool,
    #[serde(deserialize_with = "nullable")]
    pub full_delegation: Option<bool>,
    #[serde(deserialize_with = "nullable")]
    pub output_match: Option<bool>,
    #[serde(deserialize_with = "nullable")]
    pub max_rel_diff: Option<f64>,
    #[serde(deserialize_with = "nullable")]
    pub latency_p50_ms: Option<f64>,
    pub env: BrowserEnv,
    pub date: Date,
    pub provenance: Provenance,
}

/// Where a browser ran the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BrowserBackend {
    WasmXnnpack,
    WebgpuMldrift,
    Webnn,
}

/// The browser and machine behind a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BrowserEnv {
    pub browser: Text,
    pub browser_version: Text,
    pub headless: bool,
    pub os: Text,
    #[serde(default, deserialize_with = "not_null")]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    pub os_version: Option<String>,
    #[serde(default, deserialize_with = "not_null")]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "bool")]
    pub jspi: Option<bool>,
    #[serde(default, skip_serializing_if = "Optional::is_left_out")]
    pub webgpu_adapter: Optional<BTreeMap<AdapterField, String>>,
    pub litertjs_core_version: Text,
    pub machine_label: Text,
}

/// What WebGPU tells of its adapter.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum AdapterField {
    Vendor,
    Architecture,
    Device,
    Description,
}
