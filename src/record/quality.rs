//! How close a model's outputs are to a reference, and how good they are on real data.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The quality of a cell's outputs. What does not apply is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Quality {
    /// How many input samples were run.
    pub samples: Option<u64>,
    /// What the outputs were compared with: `cpu`, or the file name of a model or of golden outputs.
    pub reference: Option<String>,
    /// The share of the labelled samples whose top class is the label.
    pub accuracy: Option<f64>,
    /// The output whose top class was scored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scored_output: Option<String>,
    /// The 95% interval of the accuracy.
    pub accuracy_interval: Option<(f64, f64)>,
    /// The reference's accuracy on the same samples.
    pub reference_accuracy: Option<f64>,
    /// A language model's perplexity on the text of `--text`.
    pub perplexity: Option<f64>,
    /// The reference's perplexity on the same text.
    pub reference_perplexity: Option<f64>,
    /// A language model's KL divergence from the reference, in nats, as the mean over the tokens.
    pub kl_divergence: Option<f64>,
    /// The 95% interval of that mean.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kl_interval: Option<(f64, f64)>,
    /// The share of the tokens at which the most likely next token is the reference's.
    pub top_token_agreement: Option<f64>,
    /// The 95% interval of that share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_token_interval: Option<(f64, f64)>,
    /// The tokens behind the KL divergence and the agreement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compared_tokens: Option<u64>,
    pub outputs: Vec<OutputQuality>,
    /// The user's inputs or text. `None` for seeded inputs.
    pub data: Option<DataDigest>,
    /// Set on the new side of `--against`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<BaseAgreement>,
}

/// How far the new side of `--against` agrees with the base, on the same inputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BaseAgreement {
    /// The base's file name, or its runtime version.
    pub name: String,
    pub not_compared_because: Option<String>,
    /// Why the outputs fail the comparison, if they do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub breach: Option<String>,
    /// They were compared, and differ no more than rounding or quantisation usually makes them.
    pub is_within_rounding: bool,
    pub outputs: Vec<OutputQuality>,
    /// The base's accuracy.
    pub accuracy: Option<f64>,
    /// The labelled samples that only the base gets right.
    pub samples_lost: u64,
    /// The labelled samples that only the new side gets right.
    pub samples_gained: u64,
    /// The base's perplexity.
    pub perplexity: Option<f64>,
    /// A language model's KL divergence from the base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kl_divergence: Option<f64>,
    /// The share of the tokens at which the most likely next token is the base's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_token_agreement: Option<f64>,
    /// The share of a language model's replies that are the base's, word for word.
    pub same_replies: Option<f64>,
}

/// One named output against the reference's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OutputQuality {
    pub name: String,
    /// The cosine similarity, as the mean over the samples.
    pub cosine: Option<f64>,
    /// The signal-to-noise ratio in decibels. `None` if the outputs are identical.
    pub sqnr_db: Option<f64>,
    pub max_abs_diff: Option<f64>,
    /// For a row of scores, the share of the samples whose top class is the reference's.
    pub top1_agreement: Option<f64>,
}

/// Identifies input data without holding any of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DataDigest {
    pub sha256: String,
    pub size_bytes: u64,
}
