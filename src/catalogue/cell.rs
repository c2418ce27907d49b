//! The objects that `run --json` and `audit --json` print: a published run, and what it leaves out.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Run, estimates};
use crate::record::{
    Audit, Conditions, DeviceInfo, EngineInfo, FORMAT_VERSION, Measurement, Metric, ModelInfo,
    Origin, Provenance, Runtime, Sample,
};

/// The object for a measured cell.
pub fn cell_json(measurement: &Measurement) -> Value {
    let mut object = run_json(&Run::from(measurement), &measurement.audit);
    extend(
        &mut object,
        json!({
            "model_id": measurement.model.id,
            "artifact": measurement.model.artifact,
            "artifact_sha256": measurement.model.sha256,
            "device": measurement.device.slug,
            "stand_in": measurement.device.stand_in,
            "measurement": measurement.id,
            "sitting": measurement.sitting,
            "engine": measurement.engine,
            "conditions": measurement.conditions,
            "estimates": estimates(measurement),
            "sustained": measurement.sustained,
            "expected_failure": measurement.expected_failure,
            "broken_budgets": measurement.broken_budgets,
        }),
    );
    object
}

/// The object for one process of a log, which tells neither its date nor its device.
pub fn log_json(
    audit: &Audit,
    conditions: &Conditions,
    figures: &BTreeMap<Metric, f64>,
    runtime: Option<Runtime>,
) -> Value {
    let unplaced = Measurement {
        format_version: FORMAT_VERSION,
        pairing: None,
        id: String::new(),
        sitting: None,
        date: String::new(),
        finished_at: None,
        imported_at: None,
        origin: Origin::ImportedLog,
        provenance: Provenance::Measured,
        model: ModelInfo::default(),
        device: DeviceInfo::default(),
        engine: EngineInfo {
            name: String::new(),
            sha256: None,
            runtime: Runtime::Litert,
            runtime_version: String::new(),
            runtime_sha256: None,
            vendor_sdk: None,
            browser: None,
        },
        conditions: conditions.clone(),
        samples: vec![Sample {
            figures: figures.clone(),
            ..Sample::default()
        }],
        sustained: None,
        audit: audit.clone(),
        expected_failure: None,
        broken_budgets: Vec::new(),
        command: None,
    };
    let mut object = run_json(&Run::from(&unplaced), audit);
    extend(&mut object, json!({"date": null, "conditions": conditions}));
    extend(
        &mut object["env"],
        json!({"device": null, "runtime": runtime, "runtime_version": null}),
    );
    object
}

/// The object for a published run, with what an audit of it found.
pub fn run_json(run: &Run, audit: &Audit) -> Value {
    // A run may leave these out; here every key is always there.
    let mut object = json!({
        "failure_class": null,
        "error": null,
        "delegated_ops": null,
        "total_ops": null,
        "signature": null,
        "metrics": {},
    });
    extend(&mut object, json!(run));
    extend(
        &mut object,
        json!({
            "subgraphs": audit.subgraphs,
            "causes": audit.causes,
            "first_divergence": audit.parity.as_ref().map(|parity| &parity.first_divergence),
            "gpu_adapter": audit.gpu_adapter,
            "placement": audit.placement,
            "parity": audit.parity,
            "generation": audit.generation,
            "profile": audit.profile,
            "caveats": audit.caveats,
            "advice": audit.advice,
        }),
    );
    object
}

fn extend(object: &mut Value, more: Value) {
    if let (Value::Object(object), Value::Object(more)) = (object, more) {
        object.extend(more);
    }
}
