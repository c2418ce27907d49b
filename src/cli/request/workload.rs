//! The flags that set the work which is timed.

use std::num::NonZeroU32;
use std::path::PathBuf;

use super::count;
use crate::plan::Sweep;
use crate::record::Precision;

#[derive(Debug, clap::Args)]
pub struct WorkloadFlags {
    /// Tokens in the prompt [default: 128]
    #[arg(long, value_name = "N", value_parser = count, value_delimiter = ',')]
    #[arg(help_heading = "Workload")]
    prefill_tokens: Vec<NonZeroU32>,
    /// Tokens to decode [default: 32]
    #[arg(long, value_name = "N", value_parser = count, value_delimiter = ',')]
    #[arg(help_heading = "Workload")]
    decode_tokens: Vec<NonZeroU32>,
    /// Tokens in the context [default: the model's own]
    #[arg(long, value_name = "N", value_parser = count, value_delimiter = ',')]
    #[arg(help_heading = "Workload")]
    context_length: Vec<NonZeroU32>,
    /// Tokens that are already in the context when the timed prompt begins [default: 0]
    #[arg(long, value_name = "N", value_delimiter = ',')]
    #[arg(help_heading = "Workload")]
    depth: Vec<u32>,
    /// A PNG or JPEG picture for the timed prompt
    #[arg(long, value_name = "FILE", help_heading = "Workload")]
    image: Vec<PathBuf>,
    /// A WAV, FLAC or MP3 recording for the timed prompt
    #[arg(long, value_name = "FILE", help_heading = "Workload")]
    audio: Vec<PathBuf>,
    /// Speculative decoding, for a bundle that has a drafter [default: the runtime's]
    #[arg(long, value_name = "on|off", value_parser = switch, value_delimiter = ',')]
    #[arg(help_heading = "Workload")]
    speculative: Vec<bool>,
    /// CPU threads [default: the profile's, or else the runtime's]
    #[arg(long, value_name = "N", value_parser = count, value_delimiter = ',')]
    #[arg(help_heading = "Workload")]
    threads: Vec<NonZeroU32>,
    /// The GPU's arithmetic [default: the runtime's]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    #[arg(help_heading = "Workload")]
    precision: Vec<Precision>,
}

impl WorkloadFlags {
    pub fn sweep(&self) -> Sweep {
        Sweep {
            prefill_tokens: self.prefill_tokens.clone(),
            decode_tokens: self.decode_tokens.clone(),
            context_length: self.context_length.clone(),
            depth: self.depth.clone(),
            speculative: self.speculative.clone(),
            images: files(&self.image),
            audio: files(&self.audio),
            threads: self.threads.clone(),
            precision: self.precision.clone(),
        }
    }
}

fn switch(text: &str) -> Result<bool, &'static str> {
    match text.trim().to_lowercase().as_str() {
        "on" => Ok(true),
        "off" => Ok(false),
        _ => Err("write on or off"),
    }
}

/// Commas separate the files of a sweep, unless they are part of a file's name.
fn files(values: &[PathBuf]) -> Vec<PathBuf> {
    let split = |value: &PathBuf| match value.to_str() {
        Some(list) if !value.exists() => list.split(',').map(PathBuf::from).collect(),
        _ => vec![value.clone()],
    };
    values.iter().flat_map(split).collect()
}
