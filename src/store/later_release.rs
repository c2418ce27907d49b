//! Notices a measurement that holds more than this release knows, and that rewriting would damage.

use serde_json::Value;

use super::Store;
use super::layout::MEASUREMENT_FILE;
use super::record::read_bytes;
use crate::record::{Measurement, Metric, Runtime};

impl Store {
    /// Whether a stored measurement has a figure, a runtime or a field from a later release.
    pub fn is_from_later_release(&self, measurement: &Measurement) -> bool {
        let samples = measurement.samples.iter();
        let mut metrics = samples.flat_map(|sample| sample.figures.keys());
        if metrics.any(|metric| matches!(metric, Metric::Unknown(_)))
            || matches!(measurement.engine.runtime, Runtime::Unknown(_))
            || !measurement.conditions.unknown.is_empty()
        {
            return true;
        }
        let bytes = read_bytes(&self.folder(&measurement.id).join(MEASUREMENT_FILE));
        let stored = bytes.ok().and_then(|it| serde_json::from_slice(&it).ok());
        stored.is_some_and(|stored| has_more(&stored, &serde_json::json!(measurement)))
    }
}

/// Whether `stored` has a field, at any depth, that `known` lacks. An empty field says nothing.
fn has_more(stored: &Value, known: &Value) -> bool {
    match stored {
        Value::Object(fields) => fields.iter().any(|(name, it)| has_more(it, &known[name])),
        Value::Array(items) => (items.iter().enumerate()).any(|(at, it)| has_more(it, &known[at])),
        Value::Null | Value::Bool(false) => false,
        _ => known.is_null(),
    }
}
