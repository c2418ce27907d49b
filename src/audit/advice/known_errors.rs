//! Looks an error up in `known_errors.toml`.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::record::Accelerator;

#[derive(Deserialize)]
struct File {
    error: Vec<KnownError>,
}

#[derive(Deserialize)]
struct KnownError {
    pattern: String,
    remedy: String,
    #[serde(default)]
    gpu: bool,
    #[cfg(test)]
    example: String,
}

static KNOWN_ERRORS: LazyLock<Vec<(Regex, KnownError)>> = LazyLock::new(|| {
    let file: File = toml::from_str(include_str!("known_errors.toml")).expect("a test reads it");
    let compile = |known: KnownError| {
        // Unicode classes would make the table ten times as slow to compile.
        let ascii = known.pattern.replace(r"\w", "[[:word:]]");
        let ascii = ascii.replace(r"\d", "[0-9]");
        (Regex::new(&ascii).expect("a test uses it"), known)
    };
    file.error.into_iter().map(compile).collect()
});

/// `accelerator` is the one that was asked for, if that is known.
pub fn remedy(error: &str, accelerator: Option<Accelerator>) -> Option<String> {
    let is_on_npu = matches!(
        accelerator,
        Some(Accelerator::Npu | Accelerator::Nnapi | Accelerator::Hexagon)
    );
    let mut rows = (KNOWN_ERRORS.iter()).filter(|(_, known)| !(known.gpu && is_on_npu));
    rows.find_map(|(pattern, known)| {
        let mut text = String::new();
        pattern.captures(error)?.expand(&known.remedy, &mut text);
        Some(text)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::offline;
    use crate::parse;

    /// The advice for a pasted line, as `bench audit` gives it.
    fn advice(line: &str, accelerator: Option<Accelerator>) -> Option<String> {
        let facts = parse::read_log(line.as_bytes()).next()?.ok()?;
        offline::of_process(&facts, accelerator, None)
            .ok()?
            .audit
            .advice
    }

    #[test]
    fn each_example_is_read_on_its_own_and_gets_the_remedy_of_its_row() {
        let mut missed = Vec::new();
        for (pattern, known) in KNOWN_ERRORS.iter() {
            let mut expected = String::new();
            let found = pattern.captures(&known.example).expect(&known.example);
            found.expand(&known.remedy, &mut expected);
            // These two lines fail no run, and explain something only for their accelerator.
            let asked = match &known.example {
                line if line.contains("could not be loaded") => Some(Accelerator::Gpu),
                line if line.contains("compiler plugins") => Some(Accelerator::Npu),
                _ => None,
            };
            let given = advice(&known.example, asked).unwrap_or_default();
            if !given.contains(&expected) {
                missed.push(format!("{}: {given}", known.example));
            }
        }
        assert!(missed.is_empty(), "{missed:#?}");
    }

    #[test]
    fn no_remedy_for_an_npu_names_the_gpu() {
        for (_, known) in KNOWN_ERRORS.iter() {
            let given = remedy(&known.example, Some(Accelerator::Npu)).unwrap_or_default();
            assert!(!given.contains("GPU") && !given.contains("fp32"), "{given}");
        }
    }
}
