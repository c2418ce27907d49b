//! The objects that `audit --json` prints for what others have kept.

use serde_json::{Value, json};

use super::kept::Reading;
use crate::parse::{Facts, Program};
use crate::record::published::{self, Run};
use crate::record::{Accelerator, Audit, Verdict};

/// Some published fall-backs carry the CPU's speed.
const SPEEDS: [&str; 4] = [
    "latency_p50_ms",
    "prefill_tokens_per_s",
    "decode_tokens_per_s",
    "ttft_ms",
];

/// What the log does not say is null, even where a published run could not be.
pub fn of_process(facts: &Facts, reading: &Reading) -> Value {
    let audit = &reading.audit;
    let accelerator = reading.accelerator().map(Accelerator::name);
    let mut object = published::log_json(
        audit,
        &reading.conditions,
        &reading.figures,
        reading.runtime,
    );
    object["runner"] = json!(facts.program.map(Program::name));
    object["artifact"] = json!(facts.stated.artifact());
    object["accelerator"] = json!(accelerator);
    object["conditions"]["accelerator"] = json!(accelerator);
    object["env"]["runtime_version"] = json!(facts.stated.runtime_version);
    // An excerpt may show no outcome, and a crash no stage.
    if audit.verdict() == Verdict::NoResult {
        object["runs"] = Value::Null;
        object["loads"] = json!(facts.loaded);
    }
    object
}

pub fn of_published(model_id: &str, device: &str, run: &Run, audit: &Audit) -> Value {
    let mut object = published::run_json(run, audit);
    if audit.verdict() == Verdict::FellBack {
        for speed in SPEEDS {
            object[speed] = Value::Null;
        }
    }
    object["delegated_ops"] = json!(audit.delegated_ops);
    object["total_ops"] = json!(audit.total_ops);
    object["model_id"] = json!(model_id);
    object["device"] = json!(device);
    object
}
