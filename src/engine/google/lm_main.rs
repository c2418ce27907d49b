//! `litert_lm_main`, which times one real prompt and reads almost none of the flags that it lists.

use super::flags::Flags;
use super::spec::{Origin, Replies, Spec};
use crate::engine::{interface::LaunchRequest, npu::Npu};
use crate::parse::Program;
use crate::record::{Conditions, Precision};

const PROMPT: &str = "Explain in three sentences why the sky is blue.";

pub const SPEC: Spec = Spec {
    program: Program::LitertLmMain,
    help: &["--helpfull"],
    origin: Origin::Source,
    how_to_get: "build //runtime/engine:litert_lm_main in google-ai-edge/LiteRT-LM with Bazel",
    conditions,
    flags,
    replies: Some(Replies::OnStdout),
};

/// The token counts come from the prompt and the reply, and are recorded as figures.
fn conditions(asked: Conditions) -> Result<Conditions, &'static str> {
    if asked.precision == Some(Precision::Fp32) {
        return Err("cannot be set to fp32");
    }
    Ok(Conditions {
        affinity: asked.affinity,
        ..Conditions::on(asked.accelerator)
    })
}

fn flags(request: &LaunchRequest, _: Option<&Npu>, flags: &mut Flags) {
    flags.need("--model_path", request.model);
    flags.need("--backend", request.conditions.accelerator);
    flags.need("--input_prompt", PROMPT);
}
