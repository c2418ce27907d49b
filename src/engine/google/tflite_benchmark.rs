//! The classic `benchmark_model`, and the flags that LiteRT's shares with it.

use super::flags::Flags;
use super::spec::{Origin, Published, Spec};
use crate::device::{Arch, Os, Platform};
use crate::engine::{interface::LaunchRequest, npu::Npu};
use crate::parse::Program;
use crate::record::{Accelerator, Precision};
use crate::runner::wire::Effort;

/// Some builds lack `--help`, but all list their flags when one has a bad value.
pub const HELP: &[&str] = &["--help", "--num_runs=help"];
/// Only the latest nightly build is published.
const FOLDER: &str = "tensorflow-nightly-public/prod/tensorflow/release/lite/tools/nightly/latest";
/// Enough for a median, however slow the model.
const MIN_RUNS: u32 = 5;

pub const SPEC: Spec = Spec {
    program: Program::TfliteBenchmarkModel,
    help: HELP,
    origin: Origin::Published(published),
    how_to_get: "build //tflite/tools/benchmark:benchmark_model in google-ai-edge/LiteRT with Bazel",
    conditions: |asked| match asked.accelerator {
        Accelerator::Npu => Err("cannot reach an NPU through LiteRT's dispatch"),
        _ => Ok(asked),
    },
    flags,
    replies: None,
};

fn published(platform: Platform, version: Option<&str>) -> Option<Published> {
    Some(Published {
        folder: FOLDER.into(),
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

fn flags(request: &LaunchRequest, _: Option<&Npu>, flags: &mut Flags) {
    let conditions = request.conditions;
    if conditions.accelerator == Accelerator::Gpu {
        flags.need("--use_gpu", true);
        let is_fp16 = conditions.precision.map(|asked| asked == Precision::Fp16);
        flags.need_some("--gpu_precision_loss_allowed", is_fp16);
        if let Some(cache) = request.cache_dir {
            flags.offer_cache("--delegate_serialize_dir", cache);
            flags.offer_cache("--delegate_serialize_token", "model");
        }
    } else {
        // XNNPACK is the default, but the program counts its nodes only when it is asked for.
        flags.need("--use_xnnpack", true);
    }
    shared_flags(request, flags);
}

/// The warm-up and the timed runs each end when both their count and their minimum time are reached.
pub fn shared_flags(request: &LaunchRequest, flags: &mut Flags) {
    let conditions = request.conditions;
    if let (Accelerator::Cpu, Some(cache)) = (conditions.accelerator, request.cache_dir) {
        let file = format!("{cache}/weights");
        flags.offer_cache("--xnnpack_weight_cache_file_path", file);
    }
    let (runs, seconds) = match request.effort {
        Effort::Once | Effort::Profiled => (1, 0.0),
        Effort::Timed { seconds } | Effort::Sustained { seconds } => (MIN_RUNS, seconds),
    };
    flags.need("--graph", request.model);
    flags.need_some("--signature_to_run_for", conditions.signature.as_ref());
    flags.need_some("--num_threads", conditions.threads);
    flags.need("--warmup_runs", 1);
    flags.need("--warmup_min_secs", seconds / 2.0);
    flags.need("--num_runs", runs);
    flags.need("--min_secs", seconds);
    flags.offer("--report_peak_memory_footprint", true);
    let result = format!("{}/result.pb", request.scratch);
    flags.offer_result("--result_file_path", result);
}
