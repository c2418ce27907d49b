//! Chooses prompts that make the runtime use each signature of a bundle's main model.

use crate::model::{Context, Dim, Model, Signature};
use crate::runner::wire::Probe;

pub const DECODE: &str = "decode";
/// Prose, dialogue, sums and code, long enough to fill a prefill signature of 1,024 tokens.
pub const OWN_TEXT: &str = include_str!("text.txt");

const SCORED_TOKENS: u32 = 32;
/// With nothing to compare, a probe shows only whether its scores are finite.
const UNCOMPARED_SCORED_TOKENS: u32 = 4;
const FEWEST_SCORED_TOKENS: u32 = 8;
/// The runtime stops a little before the context is full.
const SPARE_TOKENS: u32 = 2;
/// The prompt for a prefill signature that takes any length.
const ANY_LENGTH: u32 = 64;

/// `decode` first, and then the prefill signatures from the shortest up. The runtime uses a prefill
/// signature for a prompt that is longer than the next shorter one, so a small context leaves some out.
pub fn probes(model: &Model, context: u32, is_compared: bool) -> Vec<Probe> {
    let scored_tokens = if is_compared {
        SCORED_TOKENS
    } else {
        UNCOMPARED_SCORED_TOKENS
    };
    let room = context.saturating_sub(SPARE_TOKENS);
    let probe = |signature: &str, prompt_tokens| Probe {
        signature: signature.to_owned(),
        prompt_tokens,
        scored_tokens: scored_tokens.min(room - prompt_tokens),
    };
    let Some(longest_prompt) = room.checked_sub(FEWEST_SCORED_TOKENS) else {
        return Vec::new();
    };
    let mut probes = vec![probe(DECODE, 0)];
    let mut shorter = 1;
    for (length, name) in prefills(model) {
        let prompt_tokens = length.min(longest_prompt);
        if prompt_tokens > shorter {
            probes.push(probe(name, prompt_tokens));
        }
        shorter = length;
    }
    probes
}

/// The length and the name of each prefill signature, from the shortest up.
pub fn prefills(model: &Model) -> Vec<(u32, &str)> {
    let mut prefills = Vec::new();
    for signature in main_signatures(model) {
        if signature.name.starts_with("prefill") {
            let length = fixed_length(model, signature).unwrap_or(ANY_LENGTH);
            prefills.push((length, signature.name.as_str()));
        }
    }
    prefills.sort_unstable();
    prefills
}

fn fixed_length(model: &Model, signature: &Signature) -> Option<u32> {
    let positions = signature.inputs.iter().find(|it| it.name.contains("pos"))?;
    let shape = &model.graph_of(signature).tensors[positions.tensor].shape;
    match shape.first()? {
        Dim::Fixed(length) => Some(Context::at_run_time(u32::try_from(*length).ok()?)),
        _ => None,
    }
}

/// Whether `decode` passes on anything besides the keys and values of attention.
pub fn keeps_state(model: &Model) -> bool {
    let mut decode = main_signatures(model).filter(|signature| signature.name == DECODE);
    decode.any(|signature| {
        let is_passed_on = |name: &str| signature.outputs.iter().any(|port| port.name == name);
        let is_attention = |name: &str| name.contains("_k_") || name.contains("_v_");
        let mut names = signature.inputs.iter().map(|port| port.name.as_str());
        names.any(|name| is_passed_on(name) && !is_attention(name))
    })
}

pub fn main_signatures(model: &Model) -> impl Iterator<Item = &Signature> {
    model.signatures().iter().filter(|signature| {
        let job = model.graph_of(signature).model_type.as_deref();
        job.is_none_or(|job| job.ends_with("prefill_decode"))
    })
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn each_prefill_signature_that_the_context_can_reach_has_a_probe() {
        let path = "examples/models/tiny_llama.litertlm";
        let model = Model::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
        let tokens = |context| {
            let probes = probes(&model, context, true).into_iter();
            Vec::from_iter(probes.map(|probe| (probe.prompt_tokens, probe.scored_tokens)))
        };
        assert_eq!(tokens(1024), [(0, 32), (8, 32), (32, 32), (128, 32)]);
        assert_eq!(tokens(64), [(0, 32), (8, 32), (32, 30), (54, 8)]);
        assert_eq!(tokens(32), [(0, 30), (8, 22), (22, 8)]);
        assert_eq!(tokens(4), []);
        assert!(!keeps_state(&model));
    }
}
