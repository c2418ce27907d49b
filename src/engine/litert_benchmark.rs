//! LiteRT's `benchmark_model`.

use super::flags::Flags;
use super::published::{GPU_LIBRARIES, Published, litert_folder};
use super::spec::{Job, Spec, read_log};
use super::tflite_benchmark::{HELP, shared_flags};
use crate::device::{Arch, Os, Platform};
use crate::parse::Program;
use crate::record::Accelerator;
use crate::record::published::json_name;

/// A numbered release, since `latest` moves and the program never states its version.
const VERSION: &str = "2.1.6";

pub const SPEC: Spec = Spec {
    program: Program::LitertBenchmarkModel,
    help: HELP,
    published,
    otherwise: "build //litert/tools:benchmark_model in google-ai-edge/LiteRT with Bazel",
    conditions: Ok,
    flags,
    read: read_log,
    caches_beside_model: false,
    prints_replies: false,
};

fn published(platform: Platform, version: Option<&str>) -> Option<Published> {
    let version = version.unwrap_or(VERSION);
    ((platform.os, platform.arch) == (Os::Android, Arch::Arm64)).then(|| Published {
        folder: litert_folder(version),
        file: "benchmark_model",
        version: Some(version.into()),
        libraries: &["libLiteRt.so"],
        gpu_libraries: &GPU_LIBRARIES[..4],
    })
}

fn flags(job: &Job, flags: &mut Flags) -> Option<String> {
    let (request, conditions) = (job.request, job.request.conditions);
    flags.need_some(
        "--use_gpu",
        (conditions.accelerator == Accelerator::Gpu).then_some(true),
    );
    flags.need_some(
        "--use_npu",
        (conditions.accelerator == Accelerator::Npu).then_some(true),
    );
    flags.need_some("--gpu-precision", conditions.precision.map(json_name));
    if let Some(npu) = job.npu {
        flags.need("--dispatch_library_path", request.engine_dir);
        flags.need_some(
            "--compiler_plugin_library_path",
            npu.compiles_on_device.then_some(request.engine_dir),
        );
        let neuropilot = npu
            .mediatek_generation()
            .map(|generation| format!("version{generation}"));
        flags.need_some("--mediatek_nerun_pilot_version", neuropilot);
    }
    if let Some(cache) = request.cache_dir {
        match conditions.accelerator {
            Accelerator::Cpu => flags.offer_cache(
                "--xnnpack_weight_cache_file_path",
                format!("{cache}/weights"),
            ),
            Accelerator::Gpu => {
                flags.offer_cache("--gpu_serialization_dir", cache);
                flags.offer_cache("--gpu_model_cache_key", "model");
            }
            _ => flags.offer_cache("--compiler_cache_path", cache),
        }
    }
    shared_flags(job, flags)
}
