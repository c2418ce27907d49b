//! The classic `benchmark_model`, and the flags that LiteRT's shares with it.

use super::flags::Flags;
use super::published::Published;
use super::spec::{Job, Spec, read_log};
use crate::device::{Arch, Os, Platform};
use crate::parse::Program;
use crate::record::{Accelerator, Precision};
use crate::runner::wire::Effort;

/// Some builds lack `--help`, but all list their flags when one has a bad value.
pub const HELP: &[&str] = &["--help", "--num_runs=help"];
/// Enough for a median, however slow the model.
const MIN_RUNS: u32 = 5;

pub const SPEC: Spec = Spec {
    program: Program::TfliteBenchmarkModel,
    help: HELP,
    published,
    otherwise: "build //tflite/tools/benchmark:benchmark_model in google-ai-edge/LiteRT with Bazel",
    conditions: |asked| match asked.accelerator {
        Accelerator::Npu => Err("cannot reach an NPU through LiteRT's dispatch"),
        _ => Ok(asked),
    },
    flags,
    read: read_log,
    caches_beside_model: false,
    prints_replies: false,
};

/// Only the latest nightly build is published.
fn published(platform: Platform, version: Option<&str>) -> Option<Published> {
    Some(Published {
        folder: "tensorflow-nightly-public/prod/tensorflow/release/lite/tools/nightly/latest"
            .into(),
        file: match (platform.os, platform.arch) {
            (Os::Android, Arch::Arm64) => "android_aarch64_benchmark_model",
            (Os::Linux, Arch::Arm64) => "linux_aarch64_benchmark_model",
            (Os::Linux, Arch::X86_64) => "linux_x86-64_benchmark_model",
            _ => return None,
        },
        version: version.map(String::from),
        libraries: &[],
        gpu_libraries: &[],
    })
}

fn flags(job: &Job, flags: &mut Flags) -> Option<String> {
    let (conditions, cache) = (job.request.conditions, job.request.cache_dir);
    if conditions.accelerator == Accelerator::Gpu {
        flags.need("--use_gpu", true);
        let may_lose = conditions
            .precision
            .map(|precision| precision == Precision::Fp16);
        flags.need_some("--gpu_precision_loss_allowed", may_lose);
        if let Some(cache) = cache {
            flags.offer_cache("--delegate_serialize_dir", cache);
            flags.offer_cache("--delegate_serialize_token", "model");
        }
    } else {
        // XNNPACK is the default, but only when asked for does the program say how much it took.
        flags.need("--use_xnnpack", true);
        if let Some(cache) = cache {
            flags.offer_cache(
                "--xnnpack_weight_cache_file_path",
                format!("{cache}/weights"),
            );
        }
    }
    shared_flags(job, flags)
}

/// A phase ends when both its count and its minimum time are reached.
pub fn shared_flags(job: &Job, flags: &mut Flags) -> Option<String> {
    let (request, conditions) = (job.request, job.request.conditions);
    let (runs, seconds) = match request.effort {
        Effort::Once | Effort::Profiled => (1, 0.0),
        Effort::Timed { seconds } | Effort::Sustained { seconds } => (MIN_RUNS, seconds),
    };
    flags.need("--graph", job.model);
    flags.need_some("--signature_to_run_for", conditions.signature.as_ref());
    flags.need_some("--num_threads", conditions.threads);
    flags.need("--warmup_runs", 1);
    flags.need("--warmup_min_secs", seconds / 2.0);
    flags.need("--num_runs", runs);
    flags.need("--min_secs", seconds);
    flags.offer("--report_peak_memory_footprint", true);
    let result = format!("{}/result.pb", request.scratch);
    flags.offer("--result_file_path", &result).then_some(result)
}
