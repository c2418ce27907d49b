//! `litert_lm_advanced_main`

use super::flags::Flags;
use super::published::{GPU_LIBRARIES, Published};
use super::spec::{Job, Spec};
use crate::device::{Arch, Os, Platform};
use crate::parse::{Program, live_reply};
use crate::record::Precision;

pub const SPEC: Spec = Spec {
    program: Program::LitertLmAdvancedMain,
    help: &["--helpfull"],
    published,
    otherwise: "build //runtime/engine:litert_lm_advanced_main in google-ai-edge/LiteRT-LM with Bazel",
    conditions: Ok,
    flags,
    read: |capture| {
        Ok(live_reply::read(
            &std::fs::read(capture.log)?,
            None,
            capture.exit,
        )?)
    },
    caches_beside_model: true,
    prints_replies: true,
};

/// Only `latest` is published.
fn published(platform: Platform, version: Option<&str>) -> Option<Published> {
    ((platform.os, platform.arch) == (Os::Android, Arch::Arm64)).then(|| Published {
        folder: "litert/binaries/latest/android_arm64/litert_lm".into(),
        file: "litert_lm_advanced_main",
        version: version.map(String::from),
        libraries: &["libGemmaModelConstraintProvider.so", "libLiteRt.so"],
        gpu_libraries: &GPU_LIBRARIES,
    })
}

fn flags(job: &Job, flags: &mut Flags) -> Option<String> {
    let (request, conditions) = (job.request, job.request.conditions);
    flags.need("--model_path", job.model);
    flags.need("--backend", conditions.accelerator);
    flags.need("--benchmark", true);
    flags.need_some("--benchmark_prefill_tokens", conditions.prefill_tokens);
    flags.need_some("--benchmark_decode_tokens", conditions.decode_tokens);
    flags.need_some("--max_num_tokens", conditions.context_length);
    flags.need_some("--num_cpu_threads", conditions.threads);
    flags.need_some(
        "--force_f32",
        (conditions.precision == Some(Precision::Fp32)).then_some(true),
    );
    flags.need_some(
        "--disable_cache",
        request.cache_dir.is_none().then_some(true),
    );
    flags.need_some(
        "--litert_dispatch_lib_dir",
        job.npu.map(|_| request.engine_dir),
    );
    // Old builds abort if token counts are set in asynchronous mode.
    flags.offer("--async", false);
    flags.offer("--report_peak_memory_footprint", true);
    let result = format!("{}/metrics.pb", request.scratch);
    flags
        .offer("--metric_proto_file_path", &result)
        .then_some(result)
}
