//! The kinds of JSON record: how each is read, checked and written.

use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::layout::{MAX_NAME_BYTES, is_plain_name};
use super::problem::{MAX_MIB, Problem, Unreadable};
use crate::catalogue::{Benchmark, Card, Date, DeviceSlug, ModelId, RunFile, Sha256};
use crate::record::{FORMAT_VERSION, Measurement, UnknownFields};

/// Other runtimes' figures for one model, as one import brought them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CrossRuntimeRows {
    pub format_version: u32,
    pub model_id: ModelId,
    pub rows: Vec<Benchmark>,
    /// An import writes the table again, and must not lose these.
    #[serde(flatten)]
    unknown: UnknownFields,
}

impl CrossRuntimeRows {
    pub fn new(model_id: ModelId, rows: Vec<Benchmark>) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            model_id,
            rows,
            unknown: UnknownFields::default(),
        }
    }
}

/// A kind of JSON file in the store.
pub(super) trait Record: Serialize + DeserializeOwned {
    const KIND: &str;
    const VERSION_KEY: &str;
    const NEWEST: &[u32];

    /// Checks the rules that reading does not enforce.
    fn check(&self) -> Result<(), Problem> {
        Ok(())
    }

    fn read(path: &Path) -> Result<Self, Unreadable> {
        let record = read_bytes(path).and_then(|bytes| Self::parse(&bytes));
        record.map_err(|problem| problem.at(path))
    }

    fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        let record = serde_json::from_slice::<Self>(bytes).map_err(|_| diagnose::<Self>(bytes));
        record.and_then(|record| record.check().map(|()| record))
    }

    /// Sorted keys, an indent of two spaces and a final newline.
    fn json(&self) -> Vec<u8> {
        let mut value = serde_json::json!(self);
        value.sort_all_objects();
        let mut json = serde_json::to_vec_pretty(&value).expect("any `Value` can be written");
        json.push(b'\n');
        json
    }

    /// [`Self::json`], unless we could not read it back.
    fn checked_json(&self, path: &Path) -> Result<Vec<u8>, Unreadable> {
        let json = self.json();
        let read_back = within_limit(json.len() as u64).and_then(|()| Self::parse(&json));
        read_back.map(|_| json).map_err(|problem| problem.at(path))
    }
}

fn within_limit(bytes: u64) -> Result<(), Problem> {
    let fits = bytes <= MAX_MIB << 20;
    fits.then_some(()).ok_or(Problem::TooLarge)
}

pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>, Problem> {
    let file = std::fs::File::open(path).map_err(Problem::Io)?;
    let size = file.metadata().map_err(Problem::Io)?.len();
    within_limit(size)?;
    read_stream(file, size as usize)
}

pub(super) fn read_stream(input: impl Read, expected: usize) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::with_capacity(expected + 1);
    let mut input = input.take((MAX_MIB << 20) + 1);
    input.read_to_end(&mut bytes).map_err(Problem::Io)?;
    within_limit(bytes.len() as u64).map(|()| bytes)
}

/// Reads a refused file again, slowly, to say where it goes wrong.
fn diagnose<T: Record>(bytes: &[u8]) -> Problem {
    let value: Value = match serde_json::from_slice(bytes) {
        Ok(value) => value,
        Err(error) => return Problem::not_json(bytes, &error),
    };
    let version = &value[T::VERSION_KEY];
    let version = version.as_str().map_or(version.to_string(), str::to_owned);
    if let Err(newer) = refuse_newer::<T>(version) {
        return newer;
    }
    let mut input = serde_json::Deserializer::from_slice(bytes);
    match serde_path_to_error::deserialize::<_, T>(&mut input) {
        Err(error) => Problem::invalid(
            error.path().to_string().trim_start_matches('.'),
            error.inner(),
        ),
        Ok(_) => Problem::invalid("", format!("not a {}", T::KIND)),
    }
}

fn refuse_newer<T: Record>(found: String) -> Result<(), Problem> {
    // A data frame writes version 1 as `1.0`.
    let plain = found.trim_end_matches(".0");
    let parts: Result<Vec<u32>, _> = plain.split('.').map(str::parse).collect();
    if !parts.is_ok_and(|parts| parts.as_slice() > T::NEWEST) {
        return Ok(());
    }
    let newest: Vec<String> = T::NEWEST.iter().map(u32::to_string).collect();
    Err(Problem::Newer {
        kind: T::KIND,
        found,
        newest: newest.join("."),
    })
}

fn refuse_flaw(flaw: Option<(String, &str)>) -> Result<(), Problem> {
    flaw.map_or(Ok(()), |(at, cause)| Err(Problem::invalid(&at, cause)))
}

impl Record for RunFile {
    const KIND: &str = "run file";
    const VERSION_KEY: &str = "schema_version";
    const NEWEST: &[u32] = &[1, 0];
}

impl Record for Card {
    const KIND: &str = "card";
    const VERSION_KEY: &str = "schema_version";
    const NEWEST: &[u32] = &[1, 2];

    fn check(&self) -> Result<(), Problem> {
        refuse_flaw(self.flaw())
    }
}

impl Record for CrossRuntimeRows {
    const KIND: &str = "table of other runtimes";
    const VERSION_KEY: &str = "format_version";
    const NEWEST: &[u32] = &[FORMAT_VERSION];

    fn check(&self) -> Result<(), Problem> {
        refuse_newer::<Self>(self.format_version.to_string())?;
        refuse_flaw(Benchmark::first_flaw("rows", &self.rows, true))
    }
}

impl Record for Measurement {
    const KIND: &str = "measurement";
    const VERSION_KEY: &str = "format_version";
    const NEWEST: &[u32] = &[FORMAT_VERSION];

    /// These fields become names of files, or fields that the published format restricts.
    fn check(&self) -> Result<(), Problem> {
        refuse_newer::<Self>(self.format_version.to_string())?;
        parses::<Date>("date", &self.date)?;
        parses::<ModelId>("model.id", &self.model.id)?;
        parses::<DeviceSlug>("device.slug", &self.device.slug)?;
        if let Some(sha256) = &self.model.sha256 {
            parses::<Sha256>("model.sha256", sha256)?;
        }
        if self.engine.runtime_version.len() > MAX_NAME_BYTES {
            let cause = "too long to name a folder of the store";
            return Err(Problem::invalid("engine.runtime_version", cause));
        }
        let bad_name = |at, name: &str| {
            Problem::invalid(at, format!("{name:?} cannot name a file of the store"))
        };
        let names_a_file = |at, name: &str| {
            if is_plain_name(name) {
                Ok(())
            } else {
                Err(bad_name(at, name))
            }
        };
        for log in self.samples.iter().flat_map(|sample| &sample.log) {
            names_a_file("samples", log)?;
        }
        for log in self.audit.evidence.iter().flat_map(|line| &line.log) {
            names_a_file("audit.evidence", log)?;
        }
        // In the evidence of a run, a space ends the id.
        if self.id.contains(' ') || !is_plain_name(&self.id) {
            return Err(bad_name("id", &self.id));
        }
        let run_file = format!("{}__{}", self.model.id, self.device.slug);
        names_a_file("model.id", &run_file)
    }
}

fn parses<T: FromStr<Err = String>>(at: &str, text: &str) -> Result<T, Problem> {
    text.parse().map_err(|cause| Problem::invalid(at, cause))
}
