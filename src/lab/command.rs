//! The command that repeats one cell's measurement.
//!
//! It is what the user typed, narrowed to the cell. A new flag is therefore repeated without any
//! change here.

use std::path::Path;

use crate::plan::subject::{AUDIO, IMAGE};
use crate::plan::{Cell, DevicePlan};
use crate::record::{EngineInfo, on_or_off};
use crate::runtime::remote;
use crate::transport::quote;

/// A long flag without its dashes, and its value.
pub type Flag = (String, Option<String>);

/// These choose where results go, or which cells are measured, and change no result.
const NOT_REPEATED: [&str; 7] = [
    "records",
    "out",
    "save-outputs",
    "json",
    "verbose",
    "resume",
    "shard",
];

pub fn repeating(
    typed: &[Flag],
    device: &DevicePlan,
    cell: &Cell,
    engine: &EngineInfo,
    repeats: u32,
) -> String {
    // Both sides of a comparison are repeated by the command that names the new one.
    let is_new_side = |other: &&Cell| other.group == cell.group && !other.is_base;
    let new_side = device.cells.iter().find(is_new_side).unwrap_or(cell);
    let has_version = engine.runtime_version == cell.runtime_version;
    let version = has_version.then(|| new_side.runtime_version.to_owned());
    let conditions = &cell.conditions;
    let count = |count: Option<u32>| count.map(|count| count.to_string());
    let own = [
        ("accelerator", Some(conditions.accelerator.to_string())),
        ("signature", conditions.signature.clone()),
        ("prefill-tokens", count(conditions.prefill_tokens)),
        ("decode-tokens", count(conditions.decode_tokens)),
        ("context-length", count(conditions.context_length)),
        ("depth", count(conditions.depth)),
        (
            "speculative",
            conditions.speculative.map(|it| on_or_off(it).to_owned()),
        ),
        ("threads", count(conditions.threads)),
        (
            "precision",
            conditions.precision.map(|it| it.name().to_owned()),
        ),
        ("engine", Some(engine.name.clone())),
        ("runtime-version", version),
        ("repeats", count(Some(repeats))),
    ];
    let is_kept = |(name, _): &&Flag| {
        let is_replaced = ["device", IMAGE, AUDIO].contains(&name.as_str())
            || own.iter().any(|(own, _)| own == name);
        !is_replaced && !NOT_REPEATED.contains(&name.as_str())
    };

    let user = User::current();
    let model = user.shell_word(model_name(new_side, typed));
    let device = if device.profile.is_bare_serial {
        r#""$ANDROID_SERIAL""#.to_owned()
    } else {
        quote_if_needed(&device.profile.name)
    };
    let mut command = format!("bench run {model} --device {device}");
    for (name, value) in &own {
        if let Some(value) = value {
            command += &format!(" --{name} {}", quote_if_needed(value));
        }
    }
    for flag in [IMAGE, AUDIO] {
        if let Some(file) = cell.case().attachment(flag) {
            command += &format!(
                " --{flag} {}",
                user.shell_word(&file.path.to_string_lossy())
            );
        }
    }
    for (name, value) in typed.iter().filter(is_kept) {
        command += &format!(" --{name}");
        if let Some(value) = value {
            command += &format!(" {}", user.shell_word(value));
        }
    }
    command
}

/// The model's path or, with a suite, the name that picks its entry.
fn model_name<'a>(cell: &'a Cell, typed: &[Flag]) -> &'a str {
    let has_flag = |flag: &str| typed.iter().any(|(name, _)| name == flag);
    let entry = &cell.subject.entry;
    if !has_flag("suite") {
        return &entry.path;
    }
    // The suite does not know an id that came from the flag.
    if !has_flag("model-id")
        && let Some(id) = &entry.id
    {
        return id;
    }
    let stem = Path::new(&entry.path).file_stem();
    stem.and_then(|stem| stem.to_str()).unwrap_or(&entry.path)
}

/// Who ran the command, and where. None of this may be published.
struct User {
    name: Option<String>,
    home: Option<String>,
    working_folder: Option<String>,
}

impl User {
    fn current() -> Self {
        let folder = |path: &str| Some(path.trim_end_matches('/').to_owned());
        let working_folder = std::env::current_dir().ok();
        Self {
            name: std::env::var("USER").ok().filter(|name| !name.is_empty()),
            home: std::env::var("HOME").ok().and_then(|home| folder(&home)),
            working_folder: working_folder.and_then(|path| folder(path.to_str()?)),
        }
    }

    /// A value, a path or `NAME=PATH` as one word of a shell command. The shell puts back the parts
    /// that are taken out.
    fn shell_word(&self, value: &str) -> String {
        if value.contains("://") {
            return quote_if_needed(&remote::public(value));
        }
        let is_named = |at: &usize| !value[..*at].contains('/');
        let start = value.find('=').filter(is_named).map_or(0, |at| at + 1);
        let (name, path) = value.split_at(start);
        let inside = |folder: &Option<String>| {
            let folder = folder.as_deref().filter(|folder| !folder.is_empty())?;
            path.strip_prefix(folder)
                .filter(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let (root, rest) = match (inside(&self.working_folder), inside(&self.home)) {
            (Some(rest), _) => (".", rest),
            (None, Some(rest)) => (r#""$HOME""#, rest),
            (None, None) => ("", path),
        };
        let mut parts: Vec<_> = rest.split('/').map(quote_if_needed).collect();
        let is_in_a_home =
            root.is_empty() && (rest.starts_with("/home/") || rest.starts_with("/Users/"));
        for (position, part) in rest.split('/').enumerate() {
            let is_folder = position + 1 < parts.len();
            if is_folder && self.name.as_deref() == Some(part) {
                parts[position] = r#""$USER""#.to_owned();
            } else if is_folder && is_in_a_home && position == 2 {
                parts[position] = r#""$OTHER_USER""#.to_owned();
            }
        }
        format!("{}{root}{}", quote_if_needed(name), parts.join("/"))
    }
}

fn quote_if_needed(word: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-+/:@=,".contains(letter);
    if word.chars().all(is_plain) {
        word.to_owned()
    } else {
        quote(word)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_usable_and_name_nobody() {
        let user = User {
            name: Some("ana".into()),
            home: Some("/home/ana".into()),
            working_folder: Some("/home/ana/work".into()),
        };
        for (value, word) in [
            ("models/a.tflite", "models/a.tflite"),
            ("/home/ana/work/-a b.tflite", "./'-a b.tflite'"),
            ("x=/home/ana/workshop/x.bin", r#"x="$HOME"/workshop/x.bin"#),
            ("/mnt/ana/it's", r#"/mnt/"$USER"/'it'\''s'"#),
            ("/home/anabel/a", r#"/home/"$OTHER_USER"/a"#),
            ("https://ana:pw@a.example/m?key=1", "https://a.example/m"),
        ] {
            assert_eq!(user.shell_word(value), word);
        }
    }
}
