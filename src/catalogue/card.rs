//! A card: all that is known of one model.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::Display;

use super::field::{counts, not_empty, not_null, nullable, percentage, required_count, size};
use super::{Backend, Benchmark, Browser, Date, DeviceSlug, ModelId, PublishedRun, Sha256, Text};

/// `cards/<model_id>/card.json`
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("dependentSchemas" = {
    "browser": {"properties": {"schema_version": {"not": {"const": "1.0"}}}},
    "device": {"properties": {"schema_version": {"const": "1.2"}}}
}))]
pub struct Card {
    pub schema_version: CardVersion,
    pub model: CardModel,
    pub conversion: Conversion,
    #[schemars(length(min = 1))]
    pub artifacts: Vec<Artifact>,
    pub benchmarks: Vec<Benchmark>,
    #[serde(deserialize_with = "nullable")]
    pub delegation: Option<Delegation>,
    /// Figures from other runtimes; each names its `runtime`.
    #[schemars(transform = require_runtime)]
    pub cross_runtime: Vec<Benchmark>,
    pub pitfalls: Vec<Text>,
    #[serde(default, deserialize_with = "not_null")]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Browser")]
    pub browser: Option<Browser>,
    #[serde(default, deserialize_with = "not_null")]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "DeviceRuns")]
    pub device: Option<DeviceRuns>,
}

/// The versions of a card that this release reads.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum CardVersion {
    #[serde(rename = "1.0")]
    V1_0,
    #[serde(rename = "1.1")]
    V1_1,
    #[serde(rename = "1.2")]
    V1_2,
}

/// What the model is, and whose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CardModel {
    pub id: ModelId,
    pub family: Text,
    pub task: Text,
    pub source_url: Text,
    pub license: Text,
}

/// How the model's files were made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Conversion {
    pub tool: Text,
    pub tool_version: Text,
    pub command: Text,
    pub quantization: Text,
}

/// One of the model's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Artifact {
    pub file: Text,
    pub sha256: Sha256,
    #[serde(deserialize_with = "size")]
    #[schemars(range(min = 0))]
    pub size_mb: f64,
}

/// A linter's forecast of delegation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delegation {
    pub backend: Backend,
    pub litert_version: Text,
    #[serde(deserialize_with = "percentage")]
    #[schemars(range(min = 0, max = 100))]
    pub coverage_ops_pct: f64,
    #[serde(deserialize_with = "required_count")]
    pub partitions: u64,
    pub blocking_ops: Vec<String>,
    #[serde(deserialize_with = "counts")]
    pub matched_provenance_counts: BTreeMap<ForecastBasis, u64>,
    pub lint_report_version: Text,
}

/// Where a linter's forecast for one op comes from.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ForecastBasis {
    Measured,
    VendorDoc,
    Inferred,
    Example,
    Unmatched,
}

/// Each cell's newest run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeviceRuns {
    #[serde(deserialize_with = "not_empty")]
    #[schemars(length(min = 1))]
    pub records: Vec<DeviceRun>,
}

/// A run, and the run file that it came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeviceRun {
    pub device: DeviceSlug,
    /// The run file's path.
    pub source: Text,
    pub run: PublishedRun,
}

fn require_runtime(list: &mut schemars::Schema) {
    if let Some(item) = list.get_mut("items") {
        item["required"] = json!(["runtime"]);
        item["properties"] = json!({"runtime": {"type": "string", "minLength": 1}});
    }
}

impl Card {
    /// The card's runs on devices.
    pub fn runs(&self) -> &[DeviceRun] {
        self.device.as_ref().map_or(&[], |device| &device.records)
    }

    /// The measurements that the card cites, with their dates.
    pub(crate) fn measurement_ids(&self) -> impl Iterator<Item = (&Date, &str)> {
        let runs = self.runs().iter().map(|it| &it.run);
        let runs = runs.filter_map(|run| Some((&run.date, run.measurement_id()?)));
        let rows = self.cross_runtime.iter();
        let rows = rows.filter_map(|row| Some((&row.date, row.measurement_id()?)));
        let in_browser = self.browser.iter().filter_map(|it| {
            let date = it.backends.iter().map(|run| &run.date).max()?;
            Some((date, it.sweep_source.strip_prefix("measurements/")?))
        });
        runs.chain(rows).chain(in_browser)
    }

    /// The lowest version that has all the blocks of this card.
    pub fn version_needed(&self) -> CardVersion {
        match (&self.device, &self.browser) {
            (Some(_), _) => CardVersion::V1_2,
            (None, Some(_)) => CardVersion::V1_1,
            (None, None) => CardVersion::V1_0,
        }
    }

    /// The first broken rule among those that reading does not enforce, as JSON path and cause.
    pub fn flaw(&self) -> Option<(String, &'static str)> {
        if self.artifacts.is_empty() {
            return Some(("artifacts".into(), "the list must not be empty"));
        }
        if self.schema_version < self.version_needed() {
            let cause = "a `browser` block needs version 1.1, and a `device` block 1.2";
            return Some(("schema_version".into(), cause));
        }
        Benchmark::first_flaw("benchmarks", &self.benchmarks, false)
            .or_else(|| Benchmark::first_flaw("cross_runtime", &self.cross_runtime, true))
    }
}
