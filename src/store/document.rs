//! A JSON file whose kind is not known beforehand.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde::de::IgnoredAny;

use super::layout::{CARD_FILE, MEASUREMENT_FILE};
use super::record::{Record, read_bytes, read_stream};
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
pub(super) enum RecordKind {
    RunFile,
    Card,
    Measurement,
    CrossRuntime,
}

impl RecordKind {
    pub(super) fn by_name(path: &Path) -> Option<Self> {
        match path.file_name()?.to_str()? {
            CARD_FILE => Some(Self::Card),
            MEASUREMENT_FILE => Some(Self::Measurement),
            name => (name.contains("__") && name.ends_with(".json")).then_some(Self::RunFile),
        }
    }

    /// An invalid record may lack some of its keys, and other files, such as the site's index,
    /// have a few of them. So a minimum number of each kind's keys identifies it.
    fn by_keys(bytes: &[u8]) -> Result<Self, Problem> {
        let Ok(keys) = serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(bytes) else {
            serde_json::from_slice::<IgnoredAny>(bytes)
                .map_err(|error| Problem::not_json(bytes, &error))?;
            return Err(Problem::NotARecord);
        };
        let has =
            |min, names: &str| names.split(' ').filter(|&it| keys.contains_key(it)).count() >= min;
        if has(2, "format_version rows") {
            Ok(Self::CrossRuntime)
        } else if has(3, "format_version id sitting origin samples audit") {
            Ok(Self::Measurement)
        } else if has(3, "schema_version model artifacts conversion") {
            Ok(Self::Card)
        } else if has(4, "schema_version model_id results artifact device") {
            Ok(Self::RunFile)
        } else {
            Err(Problem::NotARecord)
        }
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
        let parse = |bytes: Vec<u8>| {
            let by_keys = || RecordKind::by_keys(&bytes);
            match RecordKind::by_name(path).map(|kind| kind.parse(&bytes)) {
                Some(Ok(document)) => Ok(document),
                Some(Err(problem)) => by_keys().map_err(|_| problem)?.parse(&bytes),
                None => by_keys()?.parse(&bytes),
            }
        };
        read_bytes(path).and_then(parse).map_err(|it| it.at(path))
    }

    pub fn from_reader(input: impl Read) -> Result<Self, Problem> {
        let bytes = read_stream(input, 0)?;
        RecordKind::by_keys(&bytes)?.parse(&bytes)
    }
}
