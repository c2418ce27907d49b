//! `index.json`: the current results, for programs.

use serde_json::{Value, json};

use super::address;
use super::device::Device;
use super::model::Model;
use super::site::Site;
use crate::result::{CellResult, Source};

const FORMAT_VERSION: u32 = 1;

pub fn index(site: &Site) -> Value {
    let device = |device: &Device| json!({"id": device.slug, "name": device.name, "soc": device.soc, "page": address::device(device.slug)});
    let model = |model: &Model| {
        let mut object = json!({
            "id": model.id,
            "page": address::model(model.id),
            "card": model.card.map(|_| address::card(model.id)),
            "markdown_card": address::markdown_card(model.id),
        });
        // Inside `json!`, a list of values would be copied.
        object["results"] = model.current.iter().copied().map(result).collect();
        object
    };
    let mut index = json!({"format_version": FORMAT_VERSION, "unreadable": site.unreadable});
    index["devices"] = site.devices.iter().map(device).collect();
    index["models"] = site.models.iter().map(model).collect();
    index
}

fn result(result: &CellResult) -> Value {
    let setup = &result.setup;
    let audit = &result.audit;
    json!({
        "page": result.page(),
        "measurement": result.measurement().map(|measurement| &measurement.id),
        "device": result.device.slug,
        "accelerator": result.backend,
        "date": result.date,
        "verdict": result.verdict(),
        "output_check": audit.output_check(),
        "output_check_reason": audit.output_check_reason,
        "output_match": audit.output_check().output_match(),
        "failure_class": audit.failure_class,
        "delegated_ops": audit.delegated_ops,
        "total_ops": audit.total_ops,
        "expected_failure": result.expected_failure(),
        "broken_budgets": result.broken_budgets(),
        "disclaimers": result.disclaimers(),
        "conditions": result.conditions,
        "env": {
            "device": recorded_name(result),
            "soc": result.device.soc,
            "os_build": result.device.os_build,
            "runtime": setup.runtime,
            "runtime_version": setup.version,
            "vendor_sdk": setup.vendor_sdk,
            "setup": setup.engine.as_ref().or(setup.machine_label.as_ref()),
        },
        "estimates": result.verdict().works().then_some(&result.figures),
        "quality": audit.quality,
    })
}

/// The device's name as its record has it. The pages may have changed it, to tell devices apart.
fn recorded_name(result: &CellResult) -> &str {
    match &result.source {
        Source::Measurement(measurement) => measurement.device.name_or_slug(),
        Source::PublishedRun(run) => &run.env.device,
        Source::Benchmark(_) | Source::BrowserRun(_) => result.device_name(),
    }
}
