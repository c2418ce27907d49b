//! github-action-benchmark's `customSmallerIsBetter`. A file has one direction, so a rate becomes a time per token.

use serde_json::{Value, json};

use super::{Named, trend};
use crate::record::display::{Better, counted, number, tidy};

pub fn write(cells: &[Named]) -> String {
    let mut entries = Vec::new();
    for Named { name, result } in cells {
        for (metric, it) in trend(result) {
            let per_token = [it.median, it.high, it.low].map(|rate| 1000.0 / rate);
            let ([value, low, high], unit) = match metric.better() {
                Some(Better::Higher) => (per_token, "ms/token"),
                _ => ([it.median, it.low, it.high], metric.unit()),
            };
            let shown = metric.show(it.median);
            let samples = counted(it.samples, "sample");
            let mut entry = json!({
                "name": format!("{name}: {}", metric.label()),
                "unit": unit,
                "value": tidy(value),
                "extra": format!("{shown}, {samples}\n{}, {}\noutput {}", result.setup.runtime_name(), result.date, result.audit.output_check().name()),
            });
            if it.samples > 1 {
                entry["range"] = json!(format!("{} to {}", number(low), number(high)));
            }
            entries.push(entry);
        }
    }
    format!("{:#}\n", Value::from(entries))
}
