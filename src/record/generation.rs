//! What a language model answered.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A language model's greedy answers to real prompts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Generation {
    pub answers: Vec<Answer>,
    /// The first thing wrong with them.
    pub problem: Option<String>,
}

/// One prompt, through the chat template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Answer {
    pub prompt: String,
    pub reply: Option<String>,
    /// What the suite says the reply must hold.
    pub expected: Option<String>,
    /// The CPU's reply, where another accelerator was measured.
    pub cpu_reply: Option<String>,
    /// What is wrong with the reply.
    pub problem: Option<String>,
}
