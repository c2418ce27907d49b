//! A log whose lines are wrapped in JSON, as Android Studio, Docker and log services save them.

use std::fmt::Write;

use serde_json::{Deserializer, Value};

/// The fields that hold a log's text.
const TEXT_FIELDS: [&str; 8] = [
    "message",
    "msg",
    "log",
    "textPayload",
    "exception",
    "stack",
    "stacktrace",
    "stack_trace",
];

/// The lines in one JSON object, or in one object for each line. Empty if the text is not JSON.
pub fn unwrap_json_log(bytes: &[u8]) -> String {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let mut lines = String::new();
    // A log that is cut short keeps its whole entries.
    for value in Deserializer::from_str(&text)
        .into_iter()
        .map_while(Result::ok)
    {
        add_lines(&value, &mut lines);
    }
    lines
}

fn add_lines(value: &Value, lines: &mut String) {
    match value {
        Value::Array(entries) => entries.iter().for_each(|entry| add_lines(entry, lines)),
        Value::Object(fields) => {
            let prefix = logcat_prefix(&value["header"]).unwrap_or_default();
            let texts = TEXT_FIELDS.iter().filter_map(|name| value[name].as_str());
            for line in texts.flat_map(str::lines) {
                let _ = writeln!(lines, "{prefix}{line}");
            }
            fields.values().for_each(|field| add_lines(field, lines));
        }
        _ => {}
    }
}

/// Android Studio's header in logcat's own form, which tells the runtime from other apps.
fn logcat_prefix(header: &Value) -> Option<String> {
    let level = header["logLevel"].as_str()?.get(..1)?;
    let tag = header["tag"].as_str()?;
    Some(format!("{level}/{tag}({}): ", header["pid"].as_u64()?))
}
