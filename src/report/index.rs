//! `index.json`: the current results, for programs.

use serde_json::{Value, json};

use super::address;
use super::entry::Entry;
use super::subjects::{Device, Model};

const FORMAT_VERSION: u32 = 1;

pub fn index(models: &[Model], devices: &[Device], unreadable: &[String]) -> Value {
    let device = |device: &Device| json!({"id": device.slug, "name": device.name, "soc": device.soc, "page": address::device(device.slug)});
    let model = |model: &Model| {
        json!({
            "id": model.id,
            "page": address::model(model.id),
            "card": model.card.map(|_| address::card(model.id)),
            "markdown_card": address::markdown_card(model.id),
            "results": Value::from_iter(model.current.iter().map(|entry| result(entry))),
        })
    };
    let mut index = json!({"format_version": FORMAT_VERSION, "unreadable": unreadable});
    index["devices"] = devices.iter().map(device).collect();
    index["models"] = models.iter().map(model).collect();
    index
}

fn result(entry: &Entry) -> Value {
    let environment = &entry.environment;
    json!({
        "page": entry.page,
        "measurement": entry.measurement.map(|measurement| &measurement.id),
        "device": entry.device,
        "accelerator": entry.backend,
        "date": entry.date,
        "verdict": entry.verdict,
        "failure_class": entry.audit.failure_class,
        "delegated_ops": entry.audit.delegated_ops,
        "total_ops": entry.audit.total_ops,
        "disclaimers": entry.disclaimers,
        "conditions": entry.conditions,
        "env": {
            "device": environment.device_name,
            "soc": environment.soc,
            "os_build": environment.os,
            "runtime": environment.runtime,
            "runtime_version": environment.version,
            "vendor_sdk": environment.vendor_sdk,
            "setup": environment.setup,
        },
        "estimates": entry.verdict.works().then_some(&entry.figures),
    })
}
