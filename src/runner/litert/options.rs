//! A job's settings in LiteRT's terms: TOML, under an identifier for each accelerator.

use std::path::Path;

use crate::runner::wire::{Backend, Effort, Job, Task};

/// The mode in which Google's `benchmark_model` runs a vendor's NPU. The default is slower.
pub struct PowerMode {
    dispatch_library: &'static str,
    identifier: &'static str,
    toml: &'static str,
    pub name: &'static str,
}

const POWER_MODES: [PowerMode; 3] = [
    PowerMode {
        dispatch_library: "libLiteRtDispatch_Qualcomm.so",
        identifier: "qualcomm",
        toml: "htp_performance_mode = 2\n",
        name: "burst",
    },
    PowerMode {
        dispatch_library: "libLiteRtDispatch_MediaTek.so",
        identifier: "mediatek",
        toml: "performance_mode = 3\n",
        name: "turbo_boost",
    },
    PowerMode {
        dispatch_library: "libLiteRtDispatch_GoogleTensor.so",
        identifier: "google_tensor",
        toml: "performance_mode = 5\n",
        name: "burst",
    },
];

pub fn npu_power_mode(job: &Job) -> Option<&'static PowerMode> {
    let folder = Path::new(job.npu_library_dir.as_ref()?);
    let mode = (POWER_MODES.iter()).find(|mode| folder.join(mode.dispatch_library).exists())?;
    let key_of = |line: &str| line.split(' ').next().map(str::to_owned);
    let mut own_lines = job.npu_options.iter().flat_map(|own| own.lines.lines());
    let is_overridden = own_lines.any(|line| key_of(line) == key_of(mode.toml));
    (!is_overridden).then_some(mode)
}

/// (identifier, TOML) pairs.
pub fn of(job: &Job) -> Vec<(&str, String)> {
    let mut cpu = String::new();
    let mut gpu = String::new();
    if let Some(threads) = job.threads {
        cpu += &format!("num_threads = {threads}\n");
    }
    if let Some(fp32) = job.fp32 {
        gpu += &format!("precision = {}\n", if fp32 { 2 } else { 1 });
    }
    if let Some(folder) = &job.cache_dir {
        let weights = serde_json::Value::from(format!("{folder}/weights.xnnpack_cache"));
        let folder = serde_json::Value::from(folder.as_str());
        cpu += &format!("weight_cache_file_path = {weights}\n");
        gpu += &format!("serialization_dir = {folder}\nmodel_cache_key = \"model\"\n");
        gpu += "serialize_program_cache = true\n";
    }
    let is_of_bundle = match &job.task {
        Task::Graph(task) => task.is_bundle_section,
        Task::Language(_) => true,
    };
    if is_of_bundle {
        // LiteRT-LM's engine sets these, and they change which kernels the GPU uses.
        gpu += "enable_infinite_float_capping = true\nenable_constant_tensors_sharing = true\n";
    }
    let mut options = vec![("xnnpack", cpu)];
    if job.backend == Backend::Gpu {
        options.push(("gpu_options", gpu));
    }
    options.extend(npu(job));
    if job.effort == Effort::Profiled {
        options.push((
            "runtime_options_string",
            "enable_profiling = true\n".to_owned(),
        ));
    }
    options.retain(|(_, toml)| !toml.is_empty());
    options
}

/// LiteRT reads only the first entry that has a vendor's identifier.
fn npu(job: &Job) -> Option<(&str, String)> {
    let mode = npu_power_mode(job);
    let Some(own) = &job.npu_options else {
        return mode.map(|mode| (mode.identifier, mode.toml.to_owned()));
    };
    let mode_line = mode.map_or("", |mode| mode.toml);
    Some((&own.identifier, format!("{mode_line}{}", own.lines)))
}
