//! Invented measurements, for tests.

use super::{Measurement, Metric, Sample};

/// A fully delegated cell on that day of March 2026, with one sample for each latency.
pub fn measurement(model: &str, day: u32, latencies: &[f64]) -> Measurement {
    static TEMPLATE: std::sync::LazyLock<Measurement> = std::sync::LazyLock::new(|| {
        serde_json::from_str(include_str!(
            "../../tests/fixtures/records/invented_measurement.json"
        ))
        .unwrap()
    });
    let mut measurement = TEMPLATE.clone();
    measurement.id = format!("{model}-{:016x}", fastrand::u64(..));
    measurement.model.id = model.to_owned();
    measurement.date = format!("2026-03-{day:02}");
    measurement.finished_at = Some(format!("2026-03-{day:02}T10:00:00.000Z"));
    let sample = |(round, &latency)| Sample {
        round,
        figures: [(Metric::LatencyP50Ms, latency)].into(),
        ..Sample::default()
    };
    measurement.samples = (0..).zip(latencies).map(sample).collect();
    measurement
}
