//! `litert_lm_advanced_main`

use super::flags::Flags;
use super::spec::{GPU_LIBRARIES, Origin, Published, Replies, Spec};
use crate::device::Platform;
use crate::engine::{interface::LaunchRequest, npu::Npu};
use crate::parse::Program;
use crate::record::Precision;

pub const SPEC: Spec = Spec {
    program: Program::LitertLmAdvancedMain,
    help: &["--helpfull"],
    origin: Origin::Published(published),
    how_to_get: "build //runtime/engine:litert_lm_advanced_main in google-ai-edge/LiteRT-LM with Bazel",
    conditions: Ok,
    flags,
    replies: Some(Replies::InLog),
};

/// Only `latest` is published.
fn published(platform: Platform, version: Option<&str>) -> Option<Published> {
    (platform == Platform::ANDROID_ARM64).then(|| Published {
        folder: "litert/binaries/latest/android_arm64/litert_lm".into(),
        file: "litert_lm_advanced_main",
        version: version.map(String::from),
        libraries: &["libGemmaModelConstraintProvider.so", "libLiteRt.so"],
        gpu_libraries: &GPU_LIBRARIES,
    })
}

fn flags(request: &LaunchRequest, npu: Option<&Npu>, flags: &mut Flags) {
    let conditions = request.conditions;
    flags.need("--model_path", request.model);
    flags.need("--backend", conditions.accelerator);
    flags.need("--benchmark", true);
    flags.need_some("--benchmark_prefill_tokens", conditions.prefill_tokens);
    flags.need_some("--benchmark_decode_tokens", conditions.decode_tokens);
    flags.need_some("--max_num_tokens", conditions.context_length);
    flags.need_some("--num_cpu_threads", conditions.threads);
    if conditions.precision == Some(Precision::Fp32) {
        flags.need("--force_f32", true);
    }
    if request.cache_dir.is_none() {
        flags.need("--disable_cache", true);
    }
    flags.need_some("--litert_dispatch_lib_dir", npu.map(|_| request.engine_dir));
    // Old builds abort if token counts are set in asynchronous mode.
    flags.offer("--async", false);
    flags.offer("--report_peak_memory_footprint", true);
    let result = format!("{}/metrics.pb", request.scratch);
    flags.offer_result("--metric_proto_file_path", result);
}
