//! The flags that say how the outputs are checked.

use std::path::PathBuf;

use crate::audit::budget::Budget;
use crate::plan::CheckChoices;

#[derive(Debug, clap::Args)]
pub struct CheckFlags {
    /// A model, such as the float original, or golden outputs to compare with [default: the model on the CPU]
    #[arg(long, value_name = "MODEL|FILE.npz", help_heading = "Quality")]
    reference: Option<String>,
    /// Measure a language model's perplexity and KL divergence on this text
    #[arg(long, value_name = "FILE", help_heading = "Quality")]
    text: Option<PathBuf>,
    /// Write each cell's outputs to an .npz file in this folder
    #[arg(long, value_name = "DIR", help_heading = "Quality")]
    save_outputs: Option<PathBuf>,
    /// Exit 1 if an output's cosine to the reference is lower, such as 0.999
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    #[arg(help_heading = "Quality")]
    min_cosine: Option<f64>,
    /// Exit 1 if an output's signal-to-noise ratio to the reference is lower, in decibels, such as 30
    #[arg(long, value_name = "DB", allow_negative_numbers = true)]
    #[arg(help_heading = "Quality")]
    min_sqnr: Option<f64>,
    /// Exit 1 if fewer samples have the reference's top class, or fewer tokens its top token, such as 0.99 or 99%
    #[arg(long, value_name = "SHARE", value_parser = share, help_heading = "Quality")]
    min_agreement: Option<f64>,
    /// Exit 1 if the accuracy on the labels is lower, such as 0.9 or 90%
    #[arg(long, value_name = "SHARE", value_parser = share, help_heading = "Quality")]
    min_accuracy: Option<f64>,
    /// Exit 1 if the perplexity on --text is higher
    #[arg(long, value_name = "X", help_heading = "Quality")]
    max_perplexity: Option<f64>,
    /// Exit 1 if a language model's KL divergence from the reference is higher, such as 0.05
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    #[arg(help_heading = "Quality")]
    max_kl: Option<f64>,
    /// Exit 1 if a language model's time to the first token is longer
    #[arg(long, value_name = "MS", value_parser = positive, help_heading = "Budget")]
    max_ttft_ms: Option<f64>,
    /// Exit 1 if a language model decodes more slowly
    #[arg(long, value_name = "RATE", value_parser = positive, help_heading = "Budget")]
    min_decode_tokens_per_s: Option<f64>,
    /// Exit 1 if the peak memory is higher, in MiB
    #[arg(long, value_name = "MIB", value_parser = positive, help_heading = "Budget")]
    max_peak_mem_mb: Option<f64>,
    /// With --against, pass a new model whose outputs are unrelated to the old one's
    #[arg(long, requires = "against", help_heading = "Quality")]
    allow_output_change: bool,
    /// Check only the outputs, and not each node. A graph is then `unsettled` at best
    #[arg(long, help_heading = "Quality")]
    no_search: bool,
    /// Do not judge a language model's replies, as one with random weights needs. Its graphs are still checked
    #[arg(long, help_heading = "Quality")]
    no_reply_check: bool,
    /// Give no verdict on the output
    #[arg(long, help_heading = "Quality")]
    no_check: bool,
}

impl CheckFlags {
    pub fn choices(&self) -> CheckChoices {
        CheckChoices {
            reference: self.reference.clone(),
            text: self.text.clone(),
            save_outputs: self.save_outputs.clone(),
            limits: Budget {
                min_cosine: self.min_cosine,
                min_sqnr: self.min_sqnr,
                min_agreement: self.min_agreement,
                min_accuracy: self.min_accuracy,
                max_perplexity: self.max_perplexity,
                max_kl: self.max_kl,
                max_ttft_ms: self.max_ttft_ms,
                min_decode_tokens_per_s: self.min_decode_tokens_per_s,
                max_peak_mem_mb: self.max_peak_mem_mb,
                ..Budget::default()
            },
            allows_output_change: self.allow_output_change,
            skips_nodes: self.no_search,
            skips_replies: self.no_reply_check,
            skips_verdict: self.no_check,
            is_compared_later: false,
            is_bundle_section: false,
        }
    }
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

fn positive(text: &str) -> Result<f64, &'static str> {
    match text.trim().parse::<f64>() {
        Ok(value) if value > 0.0 && value.is_finite() => Ok(value),
        _ => Err("write a number above 0"),
    }
}
