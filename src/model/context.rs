//! How many tokens a language model can hold.

use super::{Dim, Model, Signature};

/// What a model says about its context. If the graph and the metadata disagree, the graph wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Context {
    /// The positions in the KV cache.
    pub cache: Option<u32>,
    /// The runtime shrinks the cache to the `max_num_tokens` that it is given.
    pub resizable: bool,
    /// `max_num_tokens` in the bundle's metadata.
    pub declared: Option<u32>,
}

impl Context {
    pub(super) fn of(model: &Model) -> Self {
        if !model.format().is_litert() {
            return Self {
                declared: model.declared_context,
                ..Self::default()
            };
        }
        let mut signatures = model.signatures().iter();
        let width = signatures.find_map(|signature| cache_width(model, signature));
        let (cache, resizable) = match width {
            Some(Dim::Fixed(width)) => match u32::try_from(*width) {
                Ok(width) if is_placeholder(width) => (Some(usable_part(width)), true),
                width => (width.ok().filter(|width| *width > 0), false),
            },
            Some(_) => (None, true),
            None => (None, false),
        };
        Self {
            cache,
            resizable,
            declared: model.declared_context,
        }
    }

    pub fn length(self) -> Option<u32> {
        self.cache.or(self.declared)
    }

    /// The context lengths that the model allows, in words. `None` if it does not say.
    pub fn allowed_lengths(self) -> Option<String> {
        Some(match (self.length(), self.resizable) {
            (None, false) => return None,
            (None, true) => "any context length, and its cache grows as it fills".to_owned(),
            (Some(most), true) => format!(
                "a context of up to {most} tokens, and its cache shrinks to the length that is asked for"
            ),
            (Some(most), false) => format!(
                "a context of up to {most} tokens, but its cache always has that size, so a shorter one saves no memory"
            ),
        })
    }

    /// A length that the file stores, as the runtime uses it.
    pub fn at_run_time(stored: u32) -> u32 {
        if is_placeholder(stored) {
            usable_part(stored)
        } else {
            stored
        }
    }
}

/// Keys and values are laid out in several ways, but the attention mask always ends with the
/// cache's length. With sliding windows there are several masks, and the widest counts.
fn cache_width<'a>(model: &'a Model, signature: &Signature) -> Option<&'a Dim> {
    let graph = model.graph_of(signature);
    let is_main_model = (graph.model_type.as_deref()).is_none_or(|job| job.contains("decode"));
    let shapes_of = |word: &'static str| {
        let ports = signature.inputs.iter();
        ports
            .filter(move |port| port.name.contains(word))
            .map(|port| &graph.tensors[port.tensor].shape)
    };
    if !is_main_model || shapes_of("cache").next().is_none() {
        return None;
    }
    shapes_of("mask")
        .filter_map(|shape| shape.last())
        .max_by_key(|width| width.size())
}

/// Converters write a prime above 10 where the runtime is to fill in the real length.
fn is_placeholder(width: u32) -> bool {
    width > 10 && (2..=width.isqrt()).all(|divisor| !width.is_multiple_of(divisor))
}

/// What the runtime makes of a placeholder when asked for all that it can hold.
fn usable_part(placeholder: u32) -> u32 {
    const STEP: u32 = 256;
    if placeholder > STEP {
        placeholder / STEP * STEP
    } else {
        1 << placeholder.ilog2()
    }
}
