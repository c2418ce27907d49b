//! The command that repeats a measurement, without the folders of the computer that made it.

use super::Method;
use crate::engine::Engine;
use crate::plan::Cell;
use crate::record::published::json_name;
use crate::transport::quote;

pub fn repeating(cell: &Cell, device: &str, engine: &dyn Engine, method: &Method) -> String {
    let Cell {
        subject,
        conditions,
        ..
    } = cell;
    let count = |count: Option<u32>| count.map(|count| count.to_string());
    let (is_builtin, engine) = (engine.is_builtin(), engine.info());
    let flags = [
        ("device", Some(device.to_owned())),
        ("accelerator", Some(conditions.accelerator.to_string())),
        ("model-id", subject.entry.id.clone()),
        ("signature", conditions.signature.clone()),
        ("prefill-tokens", count(conditions.prefill_tokens)),
        ("decode-tokens", count(conditions.decode_tokens)),
        ("context-length", count(conditions.context_length)),
        ("threads", count(conditions.threads)),
        ("precision", conditions.precision.map(json_name)),
        ("engine", Some(engine.name.clone()).filter(|_| !is_builtin)),
        (
            "runtime-version",
            Some(engine.runtime_version.clone()).filter(|_| is_builtin),
        ),
        ("repeats", count(Some(method.repeats))),
        (
            "sustained",
            method
                .sustained
                .map(|time| format!("{}s", time.as_secs_f64())),
        ),
    ];
    let inputs = subject
        .inputs
        .iter()
        .map(|(name, file)| ("input", Some(format!("{name}={}", file.name))));
    // A URL may hold a secret.
    let model = if subject.entry.path.starts_with("hf://") {
        &subject.entry.path
    } else {
        &subject.info.artifact
    };
    let mut command = format!("bench run {}", quote(model));
    for (flag, value) in flags.into_iter().chain(inputs) {
        if let Some(value) = value {
            command += &format!(" --{flag} {}", quote(&value));
        }
    }
    if !subject.is_checked() {
        command += " --no-check";
    }
    command
}
