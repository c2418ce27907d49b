//! Keeps `schemas/` equal to what the types say. `UPDATE_SCHEMAS=1 cargo test schemas` rewrites it.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use crate::catalogue::{Card, RunFile};
use crate::cli::FixJson;
use crate::compare::Comparison;
use crate::export::CellJson;
use crate::plan::profile::Profile;
use crate::plan::suite::Suite;
use crate::record::Measurement;
use crate::store::CrossRuntimeRows;

fn text<T: JsonSchema>(settings: SchemaSettings) -> String {
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value();
    schema.sort_all_objects();
    format!("{schema:#}\n")
}

#[test]
fn the_schemas_are_current() {
    let as_read = SchemaSettings::draft2020_12;
    // In the published format, every key that we always write is required, even if it may be null.
    let as_written = || as_read().for_serialize();
    for (name, current) in [
        ("measurement", text::<Measurement>(as_read())),
        ("run-file", text::<RunFile>(as_written())),
        ("card", text::<Card>(as_written())),
        ("cross-runtime", text::<CrossRuntimeRows>(as_written())),
        ("cell", text::<CellJson>(as_written())),
        ("comparison", text::<Comparison>(as_written())),
        ("fix", text::<FixJson>(as_written())),
        ("suite", text::<Suite>(as_read())),
        ("profile", text::<Profile>(as_read())),
    ] {
        let path = format!("{}/schemas/{name}.schema.json", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&path, &current).unwrap();
        }
        let is_current = std::fs::read_to_string(&path).is_ok_and(|stored| stored == current);
        assert!(
            is_current,
            "{path} is stale; run `UPDATE_SCHEMAS=1 cargo test schemas`"
        );
    }
}
