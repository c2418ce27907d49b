//! The flags that set the work which is timed.

use std::num::NonZeroU32;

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
            threads: self.threads.clone(),
            precision: self.precision.clone(),
        }
    }
}
