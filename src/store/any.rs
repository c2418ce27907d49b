//! A JSON file whose kind is not known beforehand.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde::de::IgnoredAny;

use super::document::{Record, not_json, read_bytes, read_stream};
use super::layout::{CARD_FILE, MEASUREMENT_FILE};
use super::{CrossRuntimeRows, Problem, Unreadable};
use crate::catalogue::{Card, RunFile};
use crate::record::Measurement;

/// A valid record of any kind.
#[derive(Debug)]
pub enum Document {
    RunFile(RunFile),
    Card(Box<Card>),
    Measurement(Box<Measurement>),
    CrossRuntime(CrossRuntimeRows),
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    RunFile,
    Card,
    Measurement,
    CrossRuntime,
}

/// Each kind's keys, and how many of them identify it. An invalid file may lack some, and other
/// files, such as the site's index, have one of them.
const KEYS: [(Kind, usize, &str); 4] = [
    (Kind::CrossRuntime, 2, "format_version rows"),
    (
        Kind::Measurement,
        3,
        "format_version id sitting origin samples audit",
    ),
    (Kind::Card, 3, "schema_version model artifacts conversion"),
    (
        Kind::RunFile,
        4,
        "schema_version model_id results artifact device",
    ),
];

impl Kind {
    pub(super) fn by_name(path: &Path) -> Option<Self> {
        match path.file_name()?.to_str()? {
            CARD_FILE => Some(Self::Card),
            MEASUREMENT_FILE => Some(Self::Measurement),
            name => (name.contains("__") && name.ends_with(".json")).then_some(Self::RunFile),
        }
    }

    fn by_keys(bytes: &[u8]) -> Result<Self, Problem> {
        let Ok(keys) = serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(bytes) else {
            serde_json::from_slice::<IgnoredAny>(bytes).map_err(|error| not_json(bytes, &error))?;
            return Err(Problem::NotARecord);
        };
        let present = |names: &str| names.split(' ').filter(|&it| keys.contains_key(it)).count();
        let found = KEYS.iter().find(|(_, min, names)| present(names) >= *min);
        found.map(|&(kind, ..)| kind).ok_or(Problem::NotARecord)
    }

    pub(super) fn parse(self, bytes: &[u8]) -> Result<Document, Problem> {
        Ok(match self {
            Self::RunFile => Document::RunFile(Record::parse(bytes)?),
            Self::Card => Document::Card(Box::new(Record::parse(bytes)?)),
            Self::Measurement => Document::Measurement(Box::new(Record::parse(bytes)?)),
            Self::CrossRuntime => Document::CrossRuntime(Record::parse(bytes)?),
        })
    }
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, Unreadable> {
        let parse = |bytes: Vec<u8>| match Kind::by_name(path).map(|kind| kind.parse(&bytes)) {
            Some(Ok(document)) => Ok(document),
            Some(Err(problem)) => Kind::by_keys(&bytes).map_err(|_| problem)?.parse(&bytes),
            None => Kind::by_keys(&bytes)?.parse(&bytes),
        };
        read_bytes(path)
            .and_then(parse)
            .map_err(|problem| problem.at(path))
    }

    pub fn from_reader(input: impl Read) -> Result<Self, Problem> {
        let bytes = read_stream(input, 0)?;
        Kind::by_keys(&bytes)?.parse(&bytes)
    }
}
