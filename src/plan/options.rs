//! The flags that choose cells, shared by `bench run` and `bench plan`.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::home;
use crate::data::PixelRange;
use crate::record::{Accelerator, Precision};

// What to measure. A list of values is a sweep: every combination is a cell.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Options {
    /// .tflite, .litertlm or .onnx files, hf://repo/file@revision or URLs. With none, the suite is run
    #[arg(value_name = "MODEL")]
    pub models: Vec<String>,
    /// A profile's name, `host`, or an adb serial
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(default_value = "host")]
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
    /// Split the work into N shards, and do only the I-th, counted from 1
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,

    /// Tokens in the prompt [default: 128]
    #[arg(long, value_name = "N", value_parser = count, value_delimiter = ',')]
    #[arg(help_heading = "Workload")]
    pub prefill_tokens: Vec<NonZeroU32>,
    /// Tokens to decode [default: 32]
    #[arg(long, value_name = "N", value_parser = count, value_delimiter = ',')]
    #[arg(help_heading = "Workload")]
    pub decode_tokens: Vec<NonZeroU32>,
    /// Tokens in the context [default: the model's own]
    #[arg(long, value_name = "N", value_parser = count, value_delimiter = ',')]
    #[arg(help_heading = "Workload")]
    pub context_length: Vec<NonZeroU32>,
    /// CPU threads [default: the profile's, or else the runtime's]
    #[arg(long, value_name = "N", value_parser = count, value_delimiter = ',')]
    #[arg(help_heading = "Workload")]
    pub threads: Vec<NonZeroU32>,
    /// The GPU's arithmetic [default: the runtime's]
    #[arg(
        long,
        alias = "gpu-precision",
        value_delimiter = ',',
        ignore_case = true
    )]
    #[arg(help_heading = "Workload")]
    pub precision: Vec<Precision>,
    /// Signatures of a .tflite model [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(help_heading = "Workload")]
    pub signature: Vec<String>,
    /// Sizes for an input's open dimensions, such as ids=1x128,1x512
    #[arg(long, value_name = "NAME=SIZES", value_delimiter = ',')]
    #[arg(help_heading = "Workload")]
    pub shape: Vec<String>,

    /// An .npy file, a PNG or JPEG picture, or raw values for one input [default: seeded noise]
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file, help_heading = "Quality")]
    pub input: Vec<(String, PathBuf)>,
    /// Many samples: an .npz file with optional `labels`, or a folder whose sub-folders are the classes
    #[arg(long, value_name = "PATH", help_heading = "Quality")]
    pub data: Option<PathBuf>,
    /// How many seeded samples to check [default: 1]
    #[arg(long, value_name = "N", value_parser = count, conflicts_with = "data", help_heading = "Quality")]
    pub samples: Option<NonZeroU32>,
    /// The values that a picture's black and white become [default: 0,1, or a quantised input's range]
    #[arg(long, value_name = "BLACK,WHITE", allow_hyphen_values = true)]
    #[arg(help_heading = "Quality")]
    pub pixel_range: Option<PixelRange>,
    /// A model, such as the float original, or golden outputs to compare with [default: the model on the CPU]
    #[arg(long, value_name = "MODEL|FILE.npz", help_heading = "Quality")]
    pub reference: Option<String>,
    /// Measure a language model's perplexity on this text
    #[arg(long, value_name = "FILE", help_heading = "Quality")]
    pub text: Option<PathBuf>,
    /// Write each cell's outputs to an .npz file in this folder
    #[arg(long, value_name = "DIR", help_heading = "Quality")]
    pub save_outputs: Option<PathBuf>,
    /// Exit 1 if an output's cosine to the reference is lower, such as 0.999
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    #[arg(help_heading = "Quality")]
    pub min_cosine: Option<f64>,
    /// Exit 1 if fewer samples have the reference's top class, such as 0.99 or 99%
    #[arg(long, value_name = "SHARE", value_parser = share, help_heading = "Quality")]
    pub min_agreement: Option<f64>,
    /// Exit 1 if the accuracy on the labels is lower, such as 0.9 or 90%
    #[arg(long, value_name = "SHARE", value_parser = share, help_heading = "Quality")]
    pub min_accuracy: Option<f64>,
    /// Exit 1 if the perplexity on --text is higher
    #[arg(long, value_name = "X", help_heading = "Quality")]
    pub max_perplexity: Option<f64>,
    /// After a wrong output, do not search for the first wrong node, unless the verdict depends on it
    #[arg(long, help_heading = "Quality")]
    pub no_search: bool,
    /// Give no verdict on the output, as a language model with random weights needs
    #[arg(long, help_heading = "Quality")]
    pub no_check: bool,

    /// builtin, browser, google, or one of Google's programs; a list is a sweep [default: builtin, where the device can run it]
    #[arg(long, value_name = "NAME", help_heading = "Runtime")]
    pub engine: Option<String>,
    /// One of those that `bench runtime` lists [default: the newest]
    #[arg(long, value_name = "VERSION", help_heading = "Runtime")]
    pub runtime_version: Option<String>,
    /// A litert-lm-api wheel or its library, in place of a download
    #[arg(long, value_name = "FILE", env = "BENCH_RUNTIME")]
    #[arg(help_heading = "Runtime")]
    pub runtime: Option<PathBuf>,
}

pub fn count(text: &str) -> Result<NonZeroU32, &'static str> {
    let count = text.trim().parse();
    count.or(Err("write a whole number from 1 up"))
}

fn share(text: &str) -> Result<f64, &'static str> {
    let value = match text.trim().strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => text.trim().parse(),
    };
    value.or(Err(
        "write a share such as 0.95, or a percentage such as 95%",
    ))
}

/// The name may be left out for a model with one input, and is then empty.
fn named_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    match text.split_once('=') {
        _ if Path::new(text).is_file() => Ok((String::new(), text.into())),
        Some((name, file)) => Ok((name.to_owned(), home::expand(file.as_ref()))),
        None => Err("there is no such file; write the input's name, `=`, and the file"),
    }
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
