//! The published format's kinds of field. Each refuses, while it is read, what the format forbids.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::record::{Accelerator, Measurement};

macro_rules! checked_text {
    ($name:ident, $wanted:literal, $schema:tt, $accepts:expr) => {
        #[doc = concat!("Holds ", $wanted, ".")]
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(pub(super) String);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                let accepts: fn(&[u8]) -> bool = $accepts;
                if accepts(text.as_bytes()) {
                    return Ok(Self(text));
                }
                let shown: String = text.chars().take(80).collect();
                Err(format!("{shown:?} is not {}", $wanted))
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                text.to_owned().try_into()
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(&self.0)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

checked_text!(
    Text,
    "text of at least one character",
    {"type": "string", "minLength": 1},
    |text| !text.is_empty()
);
checked_text!(
    ModelId,
    "a model id: a lower-case letter or digit, then also `.`, `_` or `-`",
    {"type": "string", "pattern": "^[a-z0-9][a-z0-9._-]*$"},
    |text| is_name(text, b"._-")
);
checked_text!(
    DeviceSlug,
    "a device name: a lower-case letter or digit, then also `.` or `-`",
    {"type": "string", "pattern": "^[a-z0-9][a-z0-9.-]*$"},
    |text| is_name(text, b".-")
);
checked_text!(
    Backend,
    "an accelerator name: a lower-case letter, then also digits or `_`",
    {"type": "string", "pattern": "^[a-z][a-z0-9_]*$"},
    |text| is_name(text, b"_") && text[0].is_ascii_lowercase()
);
checked_text!(
    Sha256,
    "a sha256 of 64 lower-case hexadecimal digits",
    {"type": "string", "pattern": "^[0-9a-f]{64}$"},
    |text| text.len() == 64 && text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
);
checked_text!(
    Date,
    "a date written YYYY-MM-DD",
    {"type": "string", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}$"},
    |text| match text {
        [a, b, c, d, b'-', e, f, b'-', g, h] => [a, b, c, d, e, f, g, h].into_iter().all(u8::is_ascii_digit),
        _ => false,
    }
);

fn is_name(text: &[u8], punctuation: &[u8]) -> bool {
    let plain = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    let allowed = |byte: &u8| plain(byte) || punctuation.contains(byte);
    text.first().is_some_and(plain) && text.iter().all(allowed)
}

impl ModelId {
    /// A measurement's model id, which the store checks whenever it reads or writes one.
    pub(crate) fn of(measurement: &Measurement) -> Self {
        Self(measurement.model.id.clone())
    }

    /// The id for a model called `name`: `Gemma 3 (1B)` gives `gemma-3-1b`.
    pub fn from_name(name: &str) -> Option<Self> {
        let is_foreign = |letter: char| !letter.is_ascii_alphanumeric() && !"._-".contains(letter);
        let words = name.split(is_foreign).filter(|word| !word.is_empty());
        let id = Vec::from_iter(words).join("-").to_ascii_lowercase();
        id.trim_matches(['.', '_', '-']).parse().ok()
    }
}

impl From<Accelerator> for Backend {
    fn from(accelerator: Accelerator) -> Self {
        Self(accelerator.name().to_owned())
    }
}

impl Date {
    /// A measurement's date, which the store checks whenever it reads or writes one.
    pub(crate) fn of(measurement: &Measurement) -> Self {
        Self(measurement.date.clone())
    }
}

impl Text {
    /// The placeholder for a field that the format does not allow to be null.
    pub const UNKNOWN: &str = "unknown";

    /// `text`, or [`Self::UNKNOWN`] if it is empty.
    pub fn or_unknown(text: &str) -> Self {
        Self(if text.is_empty() { Self::UNKNOWN } else { text }.to_owned())
    }
}

/// A field that may be null or left out. It reads as an `Option`, and remembers which it was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Option<T>", into = "Option<T>")]
#[serde(bound(serialize = "T: Clone + Serialize"))]
#[schemars(inline)]
pub struct Optional<T> {
    value: Option<T>,
    left_out: bool,
}

impl<T> Optional<T> {
    pub(super) fn is_left_out(&self) -> bool {
        self.left_out
    }
}

impl<T> Default for Optional<T> {
    fn default() -> Self {
        Self {
            value: None,
            left_out: true,
        }
    }
}

impl<T> From<Option<T>> for Optional<T> {
    fn from(value: Option<T>) -> Self {
        Self {
            value,
            left_out: false,
        }
    }
}

impl<T> From<Optional<T>> for Option<T> {
    fn from(field: Optional<T>) -> Self {
        field.value
    }
}

impl<T> Deref for Optional<T> {
    type Target = Option<T>;

    fn deref(&self) -> &Option<T> {
        &self.value
    }
}

/// May be null, but not left out.
pub(super) fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    Option::deserialize(input)
}

/// May be left out, but not null.
pub(super) fn not_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

pub(super) fn not_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    let items = Vec::deserialize(input)?;
    if items.is_empty() {
        return Err(D::Error::custom("the list must not be empty"));
    }
    Ok(items)
}

fn number<'de, D: Deserializer<'de>>(
    input: D,
    wanted: &str,
    accepts: fn(f64) -> bool,
) -> Result<Option<f64>, D::Error> {
    match Option::deserialize(input)? {
        Some(value) if !accepts(value) => Err(D::Error::custom(format!("{value} is not {wanted}"))),
        value => Ok(value),
    }
}

fn present<T, E: Error>(value: Option<T>) -> Result<T, E> {
    value.ok_or_else(|| E::custom("null is not a number"))
}

pub(super) fn positive<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    let wanted = "above zero; an unknown figure is null";
    number(input, wanted, |value| value > 0.0)
}

pub(super) fn not_negative<'de, D: Deserializer<'de>>(input: D) -> Result<Optional<f64>, D::Error> {
    number(input, "zero or more", |value| value >= 0.0).map(Optional::from)
}

pub(super) fn size<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    present(*not_negative(input)?)
}

pub(super) fn percentage<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    let accepts = |value| (0.0..=100.0).contains(&value);
    present(number(input, "from 0 to 100", accepts)?)
}

/// JSON Schema takes `109.0` for an integer, and data frames write it so.
fn is_count(value: f64) -> bool {
    value.fract() == 0.0 && (0.0..=9e15).contains(&value)
}

pub(super) fn count<'de, D: Deserializer<'de>>(input: D) -> Result<Optional<u64>, D::Error> {
    let value = number(input, "a whole number, zero or more", is_count)?;
    Ok(value.map(|value| value as u64).into())
}

pub(super) fn required_count<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    present(*count(input)?)
}

pub(super) fn counts<'de, D: Deserializer<'de>, K: Deserialize<'de> + Ord>(
    input: D,
) -> Result<BTreeMap<K, u64>, D::Error> {
    #[derive(Deserialize)]
    struct Count(#[serde(deserialize_with = "required_count")] u64);
    let counts = BTreeMap::<K, Count>::deserialize(input)?.into_iter();
    Ok(counts.map(|(key, Count(count))| (key, count)).collect())
}

pub(super) fn positive_count<'de, D: Deserializer<'de>, T: From<Option<u64>>>(
    input: D,
) -> Result<T, D::Error> {
    let accepts = |value| is_count(value) && value > 0.0;
    let value = number(input, "a whole number above zero", accepts)?;
    Ok(value.map(|value| value as u64).into())
}
