//! Android's `getprop`: one `[key]: [value]` a line.

use std::collections::BTreeMap;

/// A device's properties. An empty value counts as absent, as it does on Android.
#[derive(Clone, Debug, Default)]
pub struct Properties(BTreeMap<String, String>);

impl Properties {
    pub fn parse(text: &str) -> Self {
        let pairs = text.lines().filter_map(|line| {
            let (key, value) = line
                .trim()
                .strip_prefix('[')?
                .strip_suffix(']')?
                .split_once("]: [")?;
            let value = value.trim_matches(|letter: char| letter.is_whitespace() || letter == '\0');
            (!value.is_empty()).then(|| (key.to_owned(), value.to_owned()))
        });
        Self(pairs.collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// The value of the first of `keys` that has a known one.
    pub fn first(&self, keys: &[&str]) -> Option<&str> {
        keys.iter()
            .filter_map(|key| self.get(key))
            .find(|value| !value.eq_ignore_ascii_case("unknown"))
    }

    /// The SoC's part number, or before Android 12 the platform's name, which may be a code name.
    pub fn soc_id(&self) -> Option<&str> {
        self.first(&["ro.soc.model", "ro.board.platform"])
    }
}
