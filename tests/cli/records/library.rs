//! The public items of `bench::record`, as a user of the library names them.

use super::*;

const MEASUREMENT: &str = "tests/fixtures/records/store-0.1.0/measurements/20261225T130049Z-ad354f0c8bea-conv_f32-cpu-4e18e11e/measurement.json";

/// The example at the top of the module's documentation, which includes the same file.
#[test]
fn the_documented_example_runs() -> Result<(), Box<dyn std::error::Error>> {
    let path = project(MEASUREMENT);
    include!("../../../src/record/example.rs");
    Ok(())
}
