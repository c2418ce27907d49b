//! One JSON record: reading it strictly, saying what is wrong with it, and writing it.

use std::io::Read;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::layout::{MAX_NAME_BYTES, is_plain_name};
use crate::catalogue::{Benchmark, Card, Date, DeviceSlug, ModelId, RunFile, Sha256};
use crate::record::{FORMAT_VERSION, Measurement};

/// The catalogue's largest record has 0.25 MiB.
const MAX_MIB: u64 = 64;

/// A file that could not be used, and why.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct Unreadable {
    pub path: PathBuf,
    pub problem: Problem,
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("cannot be read: {0}")]
    Io(std::io::Error),
    #[error("larger than {MAX_MIB} MiB, the limit for a JSON record")]
    TooLarge,
    #[error("not valid JSON: {0}")]
    NotJson(String),
    #[error("a {kind} of version {found}, and this release reads up to {newest}; upgrade bench")]
    Newer {
        kind: &'static str,
        found: String,
        newest: String,
    },
    #[error("JSON, but neither a run file, a card nor a measurement")]
    NotARecord,
    #[error("{at}: {cause}")]
    Invalid { at: String, cause: String },
    #[error("{0}")]
    Misplaced(String),
}

impl Problem {
    pub fn at(self, path: &Path) -> Unreadable {
        Unreadable {
            path: path.to_owned(),
            problem: self,
        }
    }

    pub(super) fn invalid(at: &str, cause: impl ToString) -> Self {
        let dot = if at.is_empty() { "" } else { "." };
        Self::Invalid {
            at: format!("${dot}{at}"),
            cause: cause.to_string(),
        }
    }
}

/// Other runtimes' figures for one model, as one import brought them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CrossRuntimeRows {
    pub format_version: u32,
    pub model_id: ModelId,
    pub rows: Vec<Benchmark>,
}

impl CrossRuntimeRows {
    pub fn new(model_id: ModelId, rows: Vec<Benchmark>) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            model_id,
            rows,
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
        format!("{value:#}\n").into_bytes()
    }

    /// [`Self::json`], unless we could not read it back.
    fn checked_json(&self, path: &Path) -> Result<Vec<u8>, Unreadable> {
        let json = self.json();
        let read_back = within_limit(json.len() as u64).and_then(|()| Self::parse(&json));
        read_back.map(|_| json).map_err(|problem| problem.at(path))
    }
}

fn within_limit(bytes: u64) -> Result<(), Problem> {
    if bytes > MAX_MIB << 20 {
        Err(Problem::TooLarge)
    } else {
        Ok(())
    }
}

pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>, Problem> {
    let file = std::fs::File::open(path).map_err(Problem::Io)?;
    let size = file.metadata().map_err(Problem::Io)?.len();
    within_limit(size)?;
    read_stream(file, size as usize)
}

pub(super) fn read_stream(input: impl Read, expected: usize) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::with_capacity(expected + 1);
    input
        .take((MAX_MIB << 20) + 1)
        .read_to_end(&mut bytes)
        .map_err(Problem::Io)?;
    within_limit(bytes.len() as u64).map(|()| bytes)
}

pub(super) fn not_json(bytes: &[u8], error: &serde_json::Error) -> Problem {
    Problem::NotJson(match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, _)) => format!(
            "it begins with the byte-order mark of {}; save it as UTF-8 without one",
            encoding.name()
        ),
        None => error.to_string(),
    })
}

/// Reads a refused file again, slowly, to say where it goes wrong.
fn diagnose<T: Record>(bytes: &[u8]) -> Problem {
    let value: Value = match serde_json::from_slice(bytes) {
        Ok(value) => value,
        Err(error) => return not_json(bytes, &error),
    };
    let version = &value[T::VERSION_KEY];
    if let Err(newer) =
        refuse_newer::<T>(version.as_str().map_or(version.to_string(), str::to_owned))
    {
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
        self.flaw()
            .map_or(Ok(()), |(at, cause)| Err(Problem::invalid(&at, cause)))
    }
}

impl Record for CrossRuntimeRows {
    const KIND: &str = "table of other runtimes";
    const VERSION_KEY: &str = "format_version";
    const NEWEST: &[u32] = &[FORMAT_VERSION];

    fn check(&self) -> Result<(), Problem> {
        refuse_newer::<Self>(self.format_version.to_string())?;
        let flaw = self
            .rows
            .iter()
            .enumerate()
            .find_map(|(index, row)| Some((index, row.flaw(true)?)));
        flaw.map_or(Ok(()), |(index, (at, cause))| {
            Err(Problem::invalid(&format!("rows[{index}].{at}"), cause))
        })
    }
}

impl Record for Measurement {
    const KIND: &str = "measurement";
    const VERSION_KEY: &str = "format_version";
    const NEWEST: &[u32] = &[FORMAT_VERSION];

    /// These fields become names of files, or fields that the published format restricts.
    fn check(&self) -> Result<(), Problem> {
        fn parses<T: std::str::FromStr<Err = String>>(at: &str, text: &str) -> Result<(), Problem> {
            text.parse::<T>()
                .map(drop)
                .map_err(|cause| Problem::invalid(at, cause))
        }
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
        let run_file = format!("{}__{}", self.model.id, self.device.slug);
        let logs = self.samples.iter().map(|sample| ("samples", &sample.log));
        let logs = logs.chain(
            self.audit
                .evidence
                .iter()
                .map(|line| ("audit.evidence", &line.log)),
        );
        let mut names = (logs.filter_map(|(at, log)| Some((at, log.as_ref()?))))
            .chain([("id", &self.id), ("model.id", &run_file)]);
        match names
            .find(|(_, name)| !is_plain_name(name) || (name.contains(' ') && **name == self.id))
        {
            Some((at, name)) => Err(Problem::invalid(
                at,
                format!("{name:?} cannot name a file of the store"),
            )),
            None => Ok(()),
        }
    }
}
