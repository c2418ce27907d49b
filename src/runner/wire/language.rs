//! The task of running a language model, and what it gives.

use serde::{Deserialize, Serialize};

/// A `.litertlm` bundle.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LanguageTask {
    pub prefill_tokens: u32,
    pub decode_tokens: u32,
    pub context_length: Option<u32>,
    /// Answered greedily through the chat template, after the timed work.
    pub prompts: Vec<String>,
    /// A UTF-8 file to score, after the timed work and before the prompts.
    pub text: Option<String>,
}

/// How likely a language model finds a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TextScore {
    /// The tokens that were scored.
    pub tokens: u64,
    /// The sum of their natural logarithms of probability. `None` if it is not finite.
    pub log_probability: Option<f64>,
}
