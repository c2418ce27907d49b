//! LiteRT's `benchmark_model`.

use super::flags::Flags;
use super::spec::{GPU_LIBRARIES, Origin, Published, Spec};
use super::tflite_benchmark::{HELP, shared_flags};
use crate::device::Platform;
use crate::engine::{interface::LaunchRequest, npu::Npu, published::litert_folder};
use crate::parse::Program;
use crate::record::{Accelerator, Precision};

/// A numbered release, since `latest` moves and the program never states its version.
const VERSION: &str = "2.1.6";

pub const SPEC: Spec = Spec {
    program: Program::LitertBenchmarkModel,
    help: HELP,
    origin: Origin::Published(published),
    how_to_get: "build //litert/tools:benchmark_model in google-ai-edge/LiteRT with Bazel",
    conditions: Ok,
    flags,
    replies: None,
};

fn published(platform: Platform, version: Option<&str>) -> Option<Published> {
    let version = version.unwrap_or(VERSION);
    (platform == Platform::ANDROID_ARM64).then(|| Published {
        folder: litert_folder(version),
        file: "benchmark_model",
        version: Some(version.into()),
        libraries: &["libLiteRt.so"],
        gpu_libraries: &GPU_LIBRARIES[..4],
    })
}

fn flags(request: &LaunchRequest, npu: Option<&Npu>, flags: &mut Flags) {
    let conditions = request.conditions;
    match conditions.accelerator {
        Accelerator::Gpu => flags.need("--use_gpu", true),
        Accelerator::Npu => flags.need("--use_npu", true),
        _ => {}
    }
    flags.need_some("--gpu-precision", conditions.precision.map(Precision::name));
    if let Some(npu) = npu {
        flags.need("--dispatch_library_path", request.engine_dir);
        if npu.compiles_on_device {
            flags.need("--compiler_plugin_library_path", request.engine_dir);
        }
        if let Some(flag) = &npu.vendor.generation_flag {
            flags.need(flag, format!("version{}", npu.generation));
        }
    }
    match (conditions.accelerator, request.cache_dir) {
        (Accelerator::Cpu, _) | (_, None) => {}
        (Accelerator::Gpu, Some(cache)) => {
            flags.offer_cache("--gpu_serialization_dir", cache);
            flags.offer_cache("--gpu_model_cache_key", "model");
        }
        (_, Some(cache)) => flags.offer_cache("--compiler_cache_path", cache),
    }
    shared_flags(request, flags);
}
