//! The public items of `bench::record`, as a user of the library names them.

use bench::record::display::{self, Better};
use bench::record::published::{self, Card, Run, RunFile};
use bench::record::{Measurement, Metric};

use super::*;

const MEASUREMENT: &str = "tests/fixtures/records/store-0.1.0/measurements/20261225T130049Z-ad354f0c8bea-conv_f32-cpu-4e18e11e/measurement.json";

/// The example at the top of the module's documentation, which includes the same file.
#[test]
fn the_documented_example_runs() -> Result<(), Box<dyn std::error::Error>> {
    let path = project(MEASUREMENT);
    include!("../../../src/record/example.rs");
    Ok(())
}

#[test]
fn the_published_format_keeps_its_released_paths() {
    let measurement: Measurement = serde_json::from_value(read(project(MEASUREMENT))).unwrap();
    let (run, audit) = (Run::from(&measurement), &measurement.audit);
    let median = published::estimates(&measurement)[&Metric::LatencyP50Ms].median;
    let figures = [(Metric::LatencyP50Ms, median)].into();
    for object in [
        published::cell_json(&measurement),
        published::run_json(&run, audit),
        published::log_json(audit, &measurement.conditions, &figures, None),
    ] {
        assert_eq!(object["latency_p50_ms"], json!(run.latency_p50_ms));
        assert_eq!(object.get("quality"), Some(&Value::Null));
    }
    assert_eq!(published::device_label(&measurement), *run.env.device);
    assert_eq!(
        (Metric::HEADLINES[0].better(), &*display::number(1.0)),
        (Some(Better::Higher), "1.00")
    );

    let card: Card = serde_json::from_value(invented("card")).unwrap();
    let file: RunFile = card.run_files().next().unwrap();
    assert_eq!(
        file.as_measurement(&file.results[0]).verdict(),
        file.results[0].verdict()
    );
}
