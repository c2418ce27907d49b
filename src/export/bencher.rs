//! Bencher Metric Format: benchmark → measure → value and bounds.

use serde_json::{Map, json};

use super::{Named, trend};
use crate::record::display::tidy;
use crate::record::{Metric, OutputCheck};

pub fn write(cells: &[Named]) -> String {
    let mut benchmarks = Map::new();
    for Named { name, result } in cells {
        let mut measures = Map::new();
        for (metric, estimate) in trend(result) {
            // `latency` is built into Bencher, in nanoseconds. The others carry their unit in their slug.
            let (slug, scale) = match metric {
                Metric::LatencyP50Ms => ("latency".to_owned(), 1e6),
                _ => (metric.name().replace('_', "-"), 1.0),
            };
            let mut value = json!({"value": tidy(estimate.median * scale)});
            if estimate.samples > 1 {
                value["lower_value"] = json!(tidy(estimate.low * scale));
                value["upper_value"] = json!(tidy(estimate.high * scale));
            }
            measures.insert(slug, value);
        }
        if !result.verdict().works() {
            continue;
        }
        // The format has only numbers. A wrong output is left out above, and an unchecked one has none.
        if result.audit.output_check() != OutputCheck::Unchecked {
            let value = u8::from(result.is_unsettled());
            measures.insert("output-unsettled".to_owned(), json!({"value": value}));
        }
        for (slug, value) in result.quality_figures() {
            measures.extend(value.map(|value| (slug.replace('_', "-"), json!({"value": value}))));
        }
        if !measures.is_empty() {
            benchmarks.insert(name.clone(), measures.into());
        }
    }
    format!("{:#}\n", json!(benchmarks))
}
