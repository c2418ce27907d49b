//! A row of a card's `benchmarks` or `cross_runtime` list.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::IntoStaticStr;

use super::field::{not_negative, not_null, positive_count};
use super::{Backend, Date, Marks, Optional, Text};
use crate::record::{Metric, OutputCheck};

/// The `harness` of the rows that are derived from measurements.
pub(super) const OWN_HARNESS: &str = "bench";
/// Entries of such a row's `metrics`, which unlike a run's may hold text.
pub(super) const OUTPUT_CHECK: &str = "output_check";
pub(super) const OUTPUT_CHECK_REASON: &str = "output_check_reason";

/// Figures from another harness.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Benchmark {
    pub device: Text,
    #[serde(default, skip_serializing_if = "Optional::is_left_out")]
    pub soc: Optional<String>,
    pub backend: Backend,
    #[serde(default, skip_serializing_if = "Optional::is_left_out")]
    pub runtime: Optional<String>,
    #[serde(default, skip_serializing_if = "Optional::is_left_out")]
    pub precision: Optional<String>,
    #[serde(default, deserialize_with = "not_negative")]
    #[serde(skip_serializing_if = "Optional::is_left_out")]
    #[schemars(range(min = 0))]
    pub latency_p50_ms: Optional<f64>,
    #[serde(default, deserialize_with = "not_negative")]
    #[serde(skip_serializing_if = "Optional::is_left_out")]
    #[schemars(range(min = 0))]
    pub tokens_per_s: Optional<f64>,
    #[serde(default, deserialize_with = "not_negative")]
    #[serde(skip_serializing_if = "Optional::is_left_out")]
    #[schemars(range(min = 0))]
    pub peak_mem_mb: Optional<f64>,
    /// Any further facts, by name; no lists or objects.
    #[serde(default, deserialize_with = "not_null")]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(
        with = "BTreeMap<String, Value>",
        extend("additionalProperties" = {"not": {"type": ["array", "object"]}})
    )]
    pub metrics: Option<BTreeMap<String, Value>>,
    pub harness: Text,
    #[serde(default, skip_serializing_if = "Optional::is_left_out")]
    pub harness_version: Optional<String>,
    #[serde(default, deserialize_with = "positive_count")]
    #[serde(skip_serializing_if = "Optional::is_left_out")]
    #[schemars(range(min = 1))]
    pub runs: Optional<u64>,
    #[serde(default, skip_serializing_if = "Optional::is_left_out")]
    pub statistic: Optional<String>,
    pub date: Date,
    pub provenance: Basis,
    #[serde(default, skip_serializing_if = "Optional::is_left_out")]
    pub notes: Optional<String>,
}

/// Where another harness's figures come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Basis {
    Measured,
    VendorDoc,
    Inferred,
    Example,
}

impl Basis {
    /// The name used in cards and on the command line.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// What must be said beside figures that nobody measured.
    pub(crate) fn disclaimer(self) -> Option<&'static str> {
        match self {
            Self::VendorDoc => Some("vendor's figure"),
            Self::Inferred => Some("inferred"),
            Self::Measured | Self::Example => None,
        }
    }
}

impl Benchmark {
    /// A measured row that has no figures yet.
    pub(crate) fn new(
        runtime: &str,
        device: Text,
        backend: Backend,
        harness: &str,
        date: Date,
    ) -> Self {
        Self {
            runtime: Some(runtime.to_owned()).into(),
            device,
            backend,
            harness: Text::or_unknown(harness),
            date,
            provenance: Basis::Measured,
            soc: Optional::default(),
            precision: Optional::default(),
            latency_p50_ms: Optional::default(),
            tokens_per_s: Optional::default(),
            peak_mem_mb: Optional::default(),
            metrics: None,
            harness_version: Optional::default(),
            runs: Optional::default(),
            statistic: Optional::default(),
            notes: Optional::default(),
        }
    }

    pub(crate) fn text_metric(&self, name: &str) -> Option<&str> {
        self.metrics.as_ref()?.get(name)?.as_str()
    }

    /// The measurement from which `bench` derived this row.
    pub(crate) fn measurement_id(&self) -> Option<&str> {
        if &*self.harness != OWN_HARNESS {
            return None;
        }
        self.text_metric("measurement")
    }

    pub(crate) fn marks(&self) -> Marks {
        let metric = |name: &str| self.metrics.as_ref()?.get(name)?.as_f64();
        Marks::read(metric, &self.device)
    }

    pub(crate) fn output_check(&self) -> Option<OutputCheck> {
        OutputCheck::deserialize(self.metrics.as_ref()?.get(OUTPUT_CHECK)?).ok()
    }

    pub(crate) fn output_check_reason(&self) -> Option<&str> {
        self.text_metric(OUTPUT_CHECK_REASON)
    }

    /// The entries of [`Self::metrics`], without the marks and the output check.
    pub(crate) fn further_facts(&self) -> impl Iterator<Item = (&String, &Value)> {
        let is_verdict =
            |name| Marks::is_mark(name) || [OUTPUT_CHECK, OUTPUT_CHECK_REASON].contains(&name);
        let metrics = self.metrics.iter().flatten();
        metrics.filter(move |(name, _)| !is_verdict(name.as_str()))
    }

    /// Those of [`Self::further_facts`] that are not figures.
    pub(crate) fn settings(&self) -> impl Iterator<Item = (&String, &Value)> {
        let is_figure = |name: &str| ["_ms", "_s", "_mb"].iter().any(|unit| name.ends_with(unit));
        self.further_facts()
            .filter(move |(name, _)| !is_figure(name))
    }

    /// The value that the row states for a metric, in a field of its own or in [`Self::metrics`].
    pub(crate) fn figure(&self, metric: Metric) -> Option<f64> {
        match metric {
            Metric::LatencyP50Ms => *self.latency_p50_ms,
            Metric::DecodeTokensPerS => *self.tokens_per_s,
            Metric::PeakMemMb => *self.peak_mem_mb,
            _ => self.metrics.as_ref()?.get(metric.name())?.as_f64(),
        }
    }

    pub(super) fn set_figure(&mut self, metric: Metric, value: Option<f64>) {
        match metric {
            Metric::LatencyP50Ms => self.latency_p50_ms = value.into(),
            Metric::DecodeTokensPerS => self.tokens_per_s = value.into(),
            Metric::PeakMemMb => self.peak_mem_mb = value.into(),
            _ => self.set_metric(metric.name(), value),
        }
    }

    /// Adds a value to [`Self::metrics`] if it is known.
    pub(crate) fn set_metric(&mut self, name: &str, value: Option<impl Into<Value>>) {
        let entry = value.map(|value| (name.to_owned(), value.into()));
        self.metrics.get_or_insert_default().extend(entry);
    }

    /// As [`super::Card::flaw`].
    pub fn flaw(&self, of_other_runtime: bool) -> Option<(String, &'static str)> {
        if of_other_runtime && self.runtime.as_deref().is_none_or(str::is_empty) {
            return Some(("runtime".into(), "the runtime must be named"));
        }
        let mut metrics = self.metrics.iter().flatten();
        let (name, _) = metrics.find(|(_, value)| value.is_array() || value.is_object())?;
        let cause = "a metric cannot be a list or an object";
        Some((format!("metrics.{name}"), cause))
    }

    /// The first [`Self::flaw`] in a list of rows, whose JSON path is `list`.
    pub(crate) fn first_flaw(
        list: &str,
        rows: &[Self],
        of_other_runtime: bool,
    ) -> Option<(String, &'static str)> {
        rows.iter().enumerate().find_map(|(index, row)| {
            let (at, cause) = row.flaw(of_other_runtime)?;
            Some((format!("{list}[{index}].{at}"), cause))
        })
    }
}
