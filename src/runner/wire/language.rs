//! The task of running a language model, and what it gives.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A `.litertlm` bundle.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LanguageTask {
    pub prefill_tokens: u32,
    pub decode_tokens: u32,
    pub context_length: Option<u32>,
    /// Tokens that are put into the context before each timed prompt.
    pub depth: Option<u32>,
    pub image: Option<Media>,
    pub audio: Option<Media>,
    /// `None` leaves speculative decoding to the runtime.
    pub speculative: Option<bool>,
    /// Answered greedily through the chat template, after the timed work.
    pub prompts: Vec<String>,
    /// A UTF-8 file to score, after the timed work and before the prompts.
    pub text: Option<String>,
    pub check: Option<BundleCheck>,
    /// Takes the place of all the work above.
    pub logits: Option<LogitsTask>,
}

/// A picture or a recording in the timed prompt.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Media {
    pub path: String,
    /// The bundle keeps this encoder off the job's accelerator.
    pub is_on_cpu: bool,
}

/// The untimed work that shows whether a bundle is right.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BundleCheck {
    /// The text that the probes are cut from.
    pub text: String,
    pub probes: Vec<Probe>,
    /// The model has a recurrent state, which the runtime carries from one session into the next.
    pub keeps_state: bool,
    /// The tokens of the task's text, or else of this one, are wanted for a comparison.
    pub wants_text_tokens: bool,
    /// Short texts whose every token is scored.
    pub passages: Vec<String>,
    /// Answered like the prompts, but the answers are not kept with the measurement.
    pub questions: Vec<String>,
    /// The file for the [`BundleFindings`].
    pub findings: String,
}

/// A prompt that makes the runtime choose one signature, and the tokens that are scored after it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    pub signature: String,
    /// 0 for the `decode` signature.
    pub prompt_tokens: u32,
    pub scored_tokens: u32,
}

/// What a [`BundleCheck`] found. It can hold the user's data, so it is never stored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BundleFindings {
    /// The token that the runtime puts before every text.
    pub start_token: Option<i32>,
    /// One for each probe that was tried. The error is the runtime's.
    pub probes: Vec<Result<ScoredTokens, String>>,
    pub passages: Vec<ScoredTokens>,
    /// The task's text as tokens, or else the check's.
    pub text_tokens: Vec<i32>,
    /// What the chat template made of each prompt. `None` where it failed.
    pub rendered: Vec<Option<String>>,
    /// The model got the start token from both the runtime and the template.
    pub repeats_start_token: bool,
    pub answers: Vec<String>,
}

/// Tokens, and the natural logarithm of the probability of each one but the first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScoredTokens {
    pub tokens: Vec<i32>,
    /// `None` if a score is not finite.
    pub scores: Option<Vec<f32>>,
}

impl ScoredTokens {
    pub fn new(tokens: Vec<i32>, scores: Vec<f32>) -> Self {
        let is_finite = scores.iter().all(|score| score.is_finite());
        let scores = is_finite.then_some(scores);
        Self { tokens, scores }
    }
}

/// How likely a language model finds a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TextScore {
    /// The tokens that were scored.
    pub tokens: u64,
    /// The sum of their natural logarithms of probability. `None` if it is not finite.
    pub log_probability: Option<f64>,
}

/// Runs a bundle's `decode` signature as a plain model, since the engine gives no logits.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogitsTask {
    /// Where in the bundle the model with the `decode` signature is.
    pub decoder: Range<u64>,
    /// Where the models are that turn a token into an input, by the name of that input.
    pub embedders: Vec<(String, Range<u64>)>,
    pub sliding_window: Option<u32>,
    /// Tokens that the engine has scored too, which shows whether we run the graph as it does.
    pub known_tokens: Vec<i32>,
    /// Each is decoded in an empty context.
    pub windows: Vec<Vec<i32>>,
    /// A file on the device with the reference's log-probabilities, row by row, as `f32`.
    pub reference_rows: String,
    /// This model is the reference, and writes that file unless it exists.
    pub is_reference: bool,
    /// The file for the [`LogitFindings`].
    pub findings: String,
}

/// What a [`LogitsTask`] found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LogitFindings {
    pub known: ScoredTokens,
    /// For each token that was predicted, the KL divergence from the reference.
    pub divergences: Vec<f64>,
    /// At how many of them the most likely token was the reference's.
    pub same_top_tokens: u64,
    /// The number of tokens after which the logits were not finite. The work ends there.
    pub not_finite_after: Option<u64>,
}
