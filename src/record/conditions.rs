//! Everything that must agree before two figures may be compared.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::UnknownFields;
use super::display::counted;

/// What was asked of the device. `None` is the runtime's default, or unknown in an imported log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conditions {
    pub accelerator: Accelerator,
    /// `None` for a model with one signature, and for language models.
    pub signature: Option<String>,
    /// The prompt's length.
    pub prefill_tokens: Option<u32>,
    /// The tokens asked for; the samples say how many came.
    pub decode_tokens: Option<u32>,
    pub context_length: Option<u32>,
    /// The tokens that are in the context before the timed prompt. `None` is an empty context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub depth: Option<u32>,
    /// A picture in the prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Attachment>,
    /// A recording in the prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audio: Option<Attachment>,
    /// Whether speculative decoding is on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speculative: Option<bool>,
    pub threads: Option<u32>,
    /// A CPU mask in hexadecimal, as `taskset` takes it.
    pub affinity: Option<String>,
    pub precision: Option<Precision>,
    pub cache: Option<CacheState>,
    /// The shapes of the inputs that did not keep the shape in the model file, by input name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub shapes: BTreeMap<String, Vec<usize>>,
    /// The interface through which the runtime reached the GPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu_api: Option<GpuApi>,
    /// The NPU's power mode, in its vendor's word: `burst`, `turbo_boost`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub npu_power_mode: Option<String>,
    /// Conditions from a later release. They keep a cell apart from others, as the known ones do.
    #[serde(flatten)]
    pub unknown: UnknownFields,
}

/// A file that is part of a language model's prompt.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Attachment {
    /// The file's name, without its folder.
    pub name: String,
    pub sha256: String,
}

impl Conditions {
    /// The conditions without those that a run only observes, and that older records lack.
    pub(crate) fn requested(&self) -> Self {
        Self {
            gpu_api: None,
            npu_power_mode: None,
            ..self.clone()
        }
    }

    /// Conditions of which only the accelerator is known.
    pub fn on(accelerator: Accelerator) -> Self {
        Self {
            accelerator,
            signature: None,
            prefill_tokens: None,
            decode_tokens: None,
            context_length: None,
            depth: None,
            image: None,
            audio: None,
            speculative: None,
            threads: None,
            affinity: None,
            precision: None,
            cache: None,
            shapes: BTreeMap::new(),
            gpu_api: None,
            npu_power_mode: None,
            unknown: UnknownFields::default(),
        }
    }
}

impl Conditions {
    /// The work that was timed: `signature decode`, `128 + 32 tokens` or `audio=1x1280`.
    pub fn workload(&self) -> Option<String> {
        let tokens = match (self.prefill_tokens, self.decode_tokens) {
            (Some(prefill), Some(decode)) => Some(format!("{prefill} + {decode} tokens")),
            (Some(prefill), None) => Some(format!("{prefill} prompt tokens")),
            (None, Some(decode)) => Some(format!("{decode} decoded tokens")),
            (None, None) => None,
        };
        let signature = self.signature.as_ref();
        let signature = signature.map(|name| format!("signature {name}"));
        let depth = self.depth.map(|tokens| format!("depth {tokens}"));
        let image = self.image.as_ref().map(|it| format!("image {}", it.name));
        let audio = self.audio.as_ref().map(|it| format!("audio {}", it.name));
        let shapes = shapes_in_words(&self.shapes);
        let parts = [signature, tokens, depth, image, audio, shapes];
        let parts = Vec::from_iter(parts.into_iter().flatten());
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    /// `context 1024`
    pub(crate) fn context(&self) -> Option<String> {
        self.context_length.map(|size| format!("context {size}"))
    }

    /// `speculative decoding on`, if that was chosen either way.
    pub(crate) fn speculation(&self) -> Option<String> {
        (self.speculative).map(|is_on| format!("speculative decoding {}", on_or_off(is_on)))
    }

    /// One phrase for each known condition except the accelerator.
    pub fn phrases(&self) -> Vec<String> {
        let cache = self.cache.map(|cache| match cache {
            CacheState::Disabled => "no cache",
            CacheState::Warm => "warm cache",
        });
        let affinity = self.affinity.as_ref();
        let power_mode = self.npu_power_mode.as_ref();
        let phrases = [
            self.workload(),
            self.context(),
            self.speculation(),
            self.threads.map(|count| counted(count as usize, "thread")),
            affinity.map(|mask| format!("CPU mask {mask}")),
            self.precision.map(|precision| precision.name().to_owned()),
            cache.map(String::from),
            self.gpu_api.map(|api| api.label().to_owned()),
            power_mode.map(|mode| format!("{mode} power mode")),
            self.unknown.in_words(),
        ];
        phrases.into_iter().flatten().collect()
    }
}

/// A switch as `--speculative` takes it.
pub(crate) fn on_or_off(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}

/// Input shapes as `--shape` takes them: `audio=1x1280 mask=1x8`.
pub(crate) fn shapes_in_words(shapes: &BTreeMap<String, Vec<usize>>) -> Option<String> {
    let inputs = shapes.iter().map(|(name, sizes)| {
        let sizes = Vec::from_iter(sizes.iter().map(usize::to_string));
        format!("{name}={}", sizes.join("x"))
    });
    (!shapes.is_empty()).then(|| Vec::from_iter(inputs).join(" "))
}

/// Where the model was asked to run.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Accelerator {
    #[serde(alias = "CPU")]
    Cpu,
    #[serde(alias = "GPU")]
    Gpu,
    #[serde(alias = "NPU")]
    Npu,
    /// Imported logs only, like the two that follow.
    Nnapi,
    Hexagon,
    External,
}

impl Accelerator {
    /// Every accelerator.
    pub const ALL: [Self; 6] = [
        Self::Cpu,
        Self::Gpu,
        Self::Npu,
        Self::Nnapi,
        Self::Hexagon,
        Self::External,
    ];

    /// The accelerator behind a published backend's name, such as `gpu` or `gpu_mldrift`.
    pub(crate) fn of_backend(backend: &str) -> Self {
        match backend.split('_').next().unwrap_or_default() {
            "wasm" => Self::Cpu,
            "webgpu" => Self::Gpu,
            kind => super::variant_named(kind).unwrap_or(Self::External),
        }
    }

    /// The name used in records and on the command line.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl std::fmt::Display for Accelerator {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self.name())
    }
}

/// The GPU's arithmetic.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Precision {
    #[serde(alias = "FP16")]
    Fp16,
    #[serde(alias = "FP32")]
    Fp32,
}

impl Precision {
    /// The name used in records and on the command line.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The state of the runtime's weight and program caches during the timed launches.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CacheState {
    Disabled,
    Warm,
}

/// The interface through which a runtime reaches the GPU.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum GpuApi {
    OpenCl,
    OpenGl,
    WebGpu,
    Metal,
}

impl GpuApi {
    /// The interface's own name: `OpenCL`.
    pub fn label(self) -> &'static str {
        match self {
            Self::OpenCl => "OpenCL",
            Self::OpenGl => "OpenGL",
            Self::WebGpu => "WebGPU",
            Self::Metal => "Metal",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_conditions_have_a_phrase() {
        let mut conditions = Conditions::on(Accelerator::Gpu);
        assert!(conditions.phrases().is_empty());
        conditions.prefill_tokens = Some(128);
        conditions.decode_tokens = Some(32);
        conditions.threads = Some(1);
        conditions.precision = Some(Precision::Fp16);
        assert_eq!(
            conditions.phrases(),
            ["128 + 32 tokens", "1 thread", "fp16"]
        );
    }
}
