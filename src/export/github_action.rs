//! github-action-benchmark's `customSmallerIsBetter`. A file has one direction, so a rate becomes a time per token.

use serde_json::{Value, json};

use super::{name, runtime, tracked};
use crate::record::display::{Better, counted, number};
use crate::record::published::tidy;
use crate::record::{Estimate, Measurement, Metric};

pub fn write(cells: &[&Measurement]) -> String {
    let entries = cells
        .iter()
        .flat_map(|cell| tracked(cell).map(|(metric, estimate)| entry(cell, metric, estimate)));
    format!("{:#}\n", Value::from_iter(entries))
}

fn entry(cell: &Measurement, metric: Metric, estimate: Estimate) -> Value {
    let Estimate {
        median,
        low,
        high,
        samples,
        ..
    } = estimate;
    let ([value, low, high], unit) = match metric.better() {
        Some(Better::Higher) => ([median, high, low].map(|rate| 1000.0 / rate), "ms/token"),
        _ => ([median, low, high], metric.unit()),
    };
    let mut entry = json!({
        "name": format!("{}: {}", name(cell), metric.label()),
        "unit": unit,
        "value": tidy(value),
        "extra": format!("{}, {}\n{}, {}", metric.show(median), counted(samples, "sample"), runtime(cell), cell.date),
    });
    if samples > 1 {
        entry["range"] = json!(format!("{} to {}", number(low), number(high)));
    }
    entry
}
