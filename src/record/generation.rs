//! What a language model answered, and the verdict on each part of its bundle.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Accelerator, Divergence, OutputCheck};

/// A language model's greedy answers to real prompts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Generation {
    pub answers: Vec<Answer>,
    /// The first thing wrong with them.
    pub problem: Option<String>,
    /// What is wrong with the prompt that the chat template makes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template_fault: Option<TemplateFault>,
}

/// How a chat template fails a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TemplateFault {
    /// The runtime cannot render it.
    Fails,
    /// It prints the list of a message's parts, and not their text.
    PrintsJson,
    /// The prompt lacks the user's message.
    DropsMessage,
    /// It begins with the start token, which the runtime adds too.
    RepeatsStartToken,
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

/// One signature of one of a bundle's models.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SectionCheck {
    /// The model's job in the bundle: `prefill_decode`, `embedder`, `vision_encoder`, …
    pub section: String,
    pub signature: String,
    /// Where it ran. The runtime keeps some sections on the CPU, whatever is asked for.
    pub accelerator: Accelerator,
    /// The nodes that this accelerator's delegate took.
    pub delegated_ops: Option<u32>,
    pub total_ops: Option<u32>,
    pub output_check: OutputCheck,
    /// What that answer rests on. It completes a sentence that begins with the signature's name.
    pub reason: String,
    /// The first node whose result differs from that of the CPU's kernel.
    pub first_divergence: Option<Divergence>,
}

impl SectionCheck {
    /// The section that holds the `prefill` and `decode` signatures.
    pub const MAIN: &str = "prefill_decode";

    /// `prefill_32` for a signature of the main model, or else `vision_encoder (vision_64)`.
    pub fn label(&self) -> String {
        if self.section == Self::MAIN || self.section == self.signature {
            self.signature.clone()
        } else {
            format!("{} ({})", self.section, self.signature)
        }
    }
}
