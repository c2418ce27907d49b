//! Bencher Metric Format: benchmark → measure → value and bounds.

use serde_json::{Map, json};

use super::{name, tracked};
use crate::record::published::{json_name, tidy};
use crate::record::{Measurement, Metric};

pub fn write(cells: &[&Measurement]) -> String {
    let mut benchmarks = Map::new();
    for cell in cells {
        let mut measures = Map::new();
        for (metric, estimate) in tracked(cell) {
            // `latency` is built into Bencher, in nanoseconds. The others carry their unit in their slug.
            let (slug, scale) = match metric {
                Metric::LatencyP50Ms => ("latency".to_owned(), 1e6),
                _ => (json_name(metric).replace('_', "-"), 1.0),
            };
            let mut value = json!({"value": tidy(estimate.median * scale)});
            if estimate.samples > 1 {
                value["lower_value"] = json!(tidy(estimate.low * scale));
                value["upper_value"] = json!(tidy(estimate.high * scale));
            }
            measures.insert(slug, value);
        }
        if !measures.is_empty() {
            benchmarks.insert(name(cell), measures.into());
        }
    }
    format!("{:#}\n", json!(benchmarks))
}
