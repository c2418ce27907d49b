//! Whether two figures were measured alike.

use serde::Serialize;

use crate::record::published::json_name;
use crate::record::{Measurement, Origin};

/// A condition on which two measurements disagree. `None` is the default, or unknown.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub field: &'static str,
    pub base: Option<String>,
    pub new: Option<String>,
}

impl std::fmt::Display for Difference {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [base, new] = [&self.base, &self.new].map(|side| side.as_deref().unwrap_or("not set"));
        write!(formatter, "{} differs: {base} against {new}", self.field)
    }
}

/// Everything that must agree, by name.
pub type Key = [(&'static str, Option<String>); 15];

pub fn key(measurement: &Measurement) -> Key {
    let Measurement {
        conditions,
        device,
        audit,
        engine,
        ..
    } = measurement;
    let (is_live, gpu) = (measurement.origin == Origin::Live, &audit.gpu_adapter);
    let count = |count: Option<u32>| count.map(|count| count.to_string());
    [
        ("device", Some(device.slug.clone())),
        ("accelerator", Some(conditions.accelerator.to_string())),
        ("signature", conditions.signature.clone()),
        ("prefill_tokens", count(conditions.prefill_tokens)),
        ("decode_tokens", count(conditions.decode_tokens)),
        ("context_length", count(conditions.context_length)),
        ("threads", count(conditions.threads)),
        ("affinity", conditions.affinity.clone()),
        ("precision", conditions.precision.map(json_name)),
        ("cache", conditions.cache.map(json_name)),
        (
            "engine",
            Some(engine.name.clone()).filter(|name| !name.is_empty()),
        ),
        // Every host is `host`, and a rig answers to a phone's name.
        ("soc", device.soc.clone().filter(|_| is_live)),
        ("stand_in", Some(device.stand_in.to_string())),
        (
            "software_gpu",
            gpu.as_ref().map(|gpu| gpu.software.to_string()),
        ),
        // A software GPU's name holds its compiler's version.
        (
            "gpu",
            gpu.as_ref()
                .filter(|gpu| is_live && !gpu.software)
                .map(|gpu| gpu.name.clone()),
        ),
    ]
}

/// What an imported or failed run does not state is unknown, and so no difference.
pub fn differences(base: &Measurement, new: &Measurement) -> Vec<Difference> {
    let states_all = |side: &Measurement| side.origin == Origin::Live && side.audit.runs;
    let fields = key(base).into_iter().zip(key(new));
    let all = fields.map(|((field, base), (_, new))| Difference { field, base, new });
    all.filter(|difference| match (&difference.base, &difference.new) {
        (Some(base), Some(new)) => base != new,
        (None, Some(_)) => states_all(base),
        (Some(_), None) => states_all(new),
        (None, None) => false,
    })
    .collect()
}
