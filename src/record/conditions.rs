//! Everything that must agree before two figures may be compared.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
            threads: None,
            affinity: None,
            precision: None,
            cache: None,
            shapes: BTreeMap::new(),
            gpu_api: None,
            npu_power_mode: None,
        }
    }
}

/// Where the model was asked to run.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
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
        match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
            Self::Npu => "npu",
            Self::Nnapi => "nnapi",
            Self::Hexagon => "hexagon",
            Self::External => "external",
        }
    }
}

impl std::fmt::Display for Accelerator {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self.name())
    }
}

/// The GPU's arithmetic.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    #[serde(alias = "FP16")]
    Fp16,
    #[serde(alias = "FP32")]
    Fp32,
}

impl Precision {
    /// The name used in records and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fp16 => "fp16",
            Self::Fp32 => "fp32",
        }
    }
}

/// The state of the runtime's weight and program caches during the timed launches.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum CacheState {
    Disabled,
    Warm,
}

/// The interface through which a runtime reaches the GPU.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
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
