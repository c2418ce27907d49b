//! `litert_lm_main`, which times one real prompt and reads almost none of the flags that it lists.

use super::flags::Flags;
use super::spec::{Job, Spec};
use crate::parse::{Program, live_reply};
use crate::record::{Conditions, Precision};

const PROMPT: &str = "Explain in three sentences why the sky is blue.";

pub const SPEC: Spec = Spec {
    program: Program::LitertLmMain,
    help: &["--helpfull"],
    published: |_, _| None,
    otherwise: "build //runtime/engine:litert_lm_main in google-ai-edge/LiteRT-LM with Bazel",
    conditions,
    flags,
    read: |capture| {
        let (log, stdout) = (std::fs::read(capture.log)?, std::fs::read(capture.stdout)?);
        Ok(live_reply::read(&log, Some(&stdout), capture.exit)?)
    },
    caches_beside_model: true,
    prints_replies: true,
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

fn flags(job: &Job, flags: &mut Flags) -> Option<String> {
    flags.need("--model_path", job.model);
    flags.need("--backend", job.request.conditions.accelerator);
    flags.need("--input_prompt", PROMPT);
    None
}
