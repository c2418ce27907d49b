//! What a later release stored and this one does not know. It is kept, and shown by its stored name.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

const MAX_NAME_LENGTH: usize = 80;

/// The name of a figure or a runtime from a later release. The text is allocated once and never
/// freed, so that [`super::Metric`] and [`super::Runtime`] stay `Copy`.
pub(super) fn unknown_name<E: Error>(name: &str) -> Result<&'static str, E> {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    if !(1..=MAX_NAME_LENGTH).contains(&name.len()) || !name.chars().all(is_plain) {
        return Err(E::custom(format!(
            "a name has 1 to {MAX_NAME_LENGTH} letters, digits, `.`, `_` or `-`"
        )));
    }
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = names.get(name) {
        return Ok(known);
    }
    let name: &'static str = name.to_owned().leak();
    names.insert(name);
    Ok(name)
}

/// The fields of an object that this release does not know.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct UnknownFields(BTreeMap<String, Value>);

impl<'de> Deserialize<'de> for UnknownFields {
    /// A null says the same as a field that is left out.
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut fields = BTreeMap::<String, Value>::deserialize(input)?;
        fields.retain(|_, value| !value.is_null());
        Ok(Self(fields))
    }
}

impl UnknownFields {
    /// `batch 4, sampler top_k`, or `None` if there are no such fields.
    pub fn in_words(&self) -> Option<String> {
        let phrases = self.0.iter().map(|(name, value)| match value {
            Value::String(text) => format!("{name} {text}"),
            _ => format!("{name} {value}"),
        });
        (!self.is_empty()).then(|| Vec::from_iter(phrases).join(", "))
    }

    /// Whether this release knows every field.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Ord for UnknownFields {
    fn cmp(&self, other: &Self) -> Ordering {
        let as_text = |(name, value): (&String, &Value)| (name.clone(), value.to_string());
        self.0.iter().map(as_text).cmp(other.0.iter().map(as_text))
    }
}

impl PartialOrd for UnknownFields {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Reads a type that refuses unknown fields in a suite, where they are typing mistakes, from a
/// record, where they come from a later release.
pub(super) fn ignoring_unknown_fields<'de, D, T>(input: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + Serialize + DeserializeOwned,
{
    let known = serde_json::to_value(T::default()).map_err(D::Error::custom)?;
    let mut fields = Map::deserialize(input)?;
    fields.retain(|name, _| known.get(name).is_some());
    T::deserialize(Value::Object(fields)).map_err(D::Error::custom)
}
