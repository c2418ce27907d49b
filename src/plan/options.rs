//! The flags that choose cells, shared by `bench run` and `bench plan`.

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::record::{Accelerator, Precision};

/// What to measure. A list of values is a sweep: every combination is a cell.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Options {
    /// .tflite or .litertlm files, hf://repo/file@revision or URLs. With none, the suite is run
    #[arg(value_name = "MODEL")]
    pub models: Vec<String>,
    /// A profile's name, `host`, or an adb serial
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        default_value = "host"
    )]
    pub device: Vec<String>,
    /// cpu, gpu or npu [default: what the device has]
    #[arg(
        long,
        value_name = "A",
        value_delimiter = ',',
        ignore_case = true,
        hide_possible_values = true,
        value_parser = PossibleValuesParser::new(["cpu", "gpu", "npu"])
            .try_map(|name| Accelerator::from_str(&name, true))
    )]
    pub accelerator: Vec<Accelerator>,
    /// The suite [default: bench.toml]. With it, MODEL picks entries by id or path
    #[arg(long, value_name = "FILE")]
    pub suite: Option<PathBuf>,
    /// The model's name in the records [default: from its file name]
    #[arg(long, value_name = "ID")]
    pub model_id: Option<String>,
    /// Measure this older model, or this runtime version, in turn with the new one, and compare them
    #[arg(long, value_name = "MODEL|VERSION")]
    pub against: Option<String>,
    /// Only the I-th of N shares of the work, counted from 1
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,

    /// Tokens in the prompt [default: 128]
    #[arg(
        long,
        value_name = "N",
        value_parser = count,
        value_delimiter = ',',
        help_heading = "Workload"
    )]
    pub prefill_tokens: Vec<NonZeroU32>,
    /// Tokens to decode [default: 32]
    #[arg(
        long,
        value_name = "N",
        value_parser = count,
        value_delimiter = ',',
        help_heading = "Workload"
    )]
    pub decode_tokens: Vec<NonZeroU32>,
    /// Tokens in the context [default: the model's own]
    #[arg(
        long,
        value_name = "N",
        value_parser = count,
        value_delimiter = ',',
        help_heading = "Workload"
    )]
    pub context_length: Vec<NonZeroU32>,
    /// CPU threads [default: the profile's, or else the runtime's]
    #[arg(
        long,
        value_name = "N",
        value_parser = count,
        value_delimiter = ',',
        help_heading = "Workload"
    )]
    pub threads: Vec<NonZeroU32>,
    /// The GPU's arithmetic [default: the runtime's]
    #[arg(
        long,
        alias = "gpu-precision",
        value_delimiter = ',',
        ignore_case = true,
        help_heading = "Workload"
    )]
    pub precision: Vec<Precision>,
    /// Signatures of a .tflite model [default: all]
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        help_heading = "Workload"
    )]
    pub signature: Vec<String>,
    /// A file of raw little-endian values for an input, in place of seeded ones
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file, help_heading = "Workload")]
    pub input: Vec<(String, PathBuf)>,
    /// Skip the output checks, as a model with random weights needs
    #[arg(long, help_heading = "Workload")]
    pub no_check: bool,

    /// builtin, browser, google, or one of Google's programs by name [default: builtin, where the device can run it]
    #[arg(long, value_name = "NAME", help_heading = "Runtime")]
    pub engine: Option<String>,
    /// One of those that `bench runtime` lists [default: the newest]
    #[arg(long, value_name = "VERSION", help_heading = "Runtime")]
    pub runtime_version: Option<String>,
    /// A litert-lm-api wheel or its library, in place of a download
    #[arg(
        long,
        value_name = "FILE",
        env = "BENCH_RUNTIME",
        help_heading = "Runtime"
    )]
    pub runtime: Option<PathBuf>,
}

pub fn count(text: &str) -> Result<NonZeroU32, &'static str> {
    text.trim()
        .parse()
        .or(Err("write a whole number from 1 up"))
}

fn named_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, file) = text
        .split_once('=')
        .ok_or("write the input's name, `=`, and the file")?;
    Ok((name.to_owned(), file.into()))
}

/// One share of the work.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    number: usize,
    count: usize,
}

impl Shard {
    /// Whether the job at `position` in the whole plan falls to this shard.
    pub fn takes(self, position: usize) -> bool {
        position % self.count == self.number - 1
    }
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(number, count)| Some((number.parse().ok()?, count.parse().ok()?)));
        match numbers {
            Some((number, count)) if (1..=count).contains(&number) => Ok(Self { number, count }),
            _ => Err("write it as I/N with I from 1 to N, such as 1/4"),
        }
    }
}
