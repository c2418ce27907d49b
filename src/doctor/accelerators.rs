//! Whether a device's GPU and NPU can be used.

use super::finding::{Finding, Level};
use crate::device::{Identity, Os};
use crate::engine::Npu;
use crate::plan::profile::Profile;
use crate::record::Accelerator;
use crate::runtime::builds;

/// In the names of Android's drivers that draw on the CPU, or in an emulator's host.
const EMULATED_DRIVERS: [&str; 4] = ["swiftshader", "pastel", "emulation", "ranchu"];

pub fn gpu(device: &Identity) -> Finding {
    if let Some(reason) = device.lacks(Accelerator::Gpu) {
        return Level::Note.because(reason);
    }
    let found = |keys: &[&str]| device.properties.first(keys).unwrap_or_default();
    match device.platform.os {
        Os::Android => android_gpu(device),
        Os::Macos => Level::Ok.because("every Apple silicon Mac has one"),
        Os::Linux => Level::Ok.because(format!(
            "WebGPU, on the Vulkan driver {}",
            found(&["bench.vulkan_chosen_driver", "bench.vulkan_driver"])
        )),
    }
}

/// The runtime tries OpenCL, and then WebGPU on Vulkan.
fn android_gpu(device: &Identity) -> Finding {
    let property = |key| device.properties.get(key);
    let name = (device.properties).first(&["bench.gpu_model", "ro.hardware.egl"]);
    let name = name.map(|name| format!("{name}: ")).unwrap_or_default();
    match (property("bench.opencl"), property("bench.android_vulkan")) {
        (Some(library), _) => Level::Ok.because(format!("{name}OpenCL, through {library}")),
        (None, Some(driver)) if EMULATED_DRIVERS.iter().any(|word| driver.contains(word)) => {
            Level::Note.because(format!(
                "it has only an emulated GPU ({driver}), whose speed says nothing about a phone's"
            ))
        }
        (None, Some(driver)) => Level::Note.because(format!(
            "{name}it has no libOpenCL.so, so the runtime will use WebGPU on {driver}; such results are not compared with OpenCL's, and have no --profile"
        )),
        (None, None) => Level::Note.because(
            "no GPU driver was found: it has neither libOpenCL.so nor a Vulkan driver. Both are part of the vendor's system image, so measure the GPU on another phone",
        ),
    }
}

pub fn npu(profile: &Profile, device: &Identity) -> Finding {
    let is_used = profile.accelerators.contains(&Accelerator::Npu);
    match describe_npu(profile, device) {
        Ok(Some(state)) => Level::Ok.because(state),
        Ok(None) => Level::Note.because(device.lacks(Accelerator::Npu).unwrap_or_else(|| {
            "no set-up is known for its SoC; set `soc` under [npu] in the profile".into()
        })),
        Err(error) if is_used => Level::Fail.because(format!("{error:#}")),
        Err(error) => Level::Note.because(format!("{error:#}")),
    }
}

/// `None` if the device has no NPU that we know.
fn describe_npu(profile: &Profile, device: &Identity) -> anyhow::Result<Option<String>> {
    let version = builds::versions()[0];
    let platform = device.platform.to_string();
    let mut builds = builds::all().iter();
    let build = builds.find(|build| build.version == version && build.platform == platform);
    let runtime = build.map(builds::Build::path).filter(|path| path.exists());
    let find = |to_compile| {
        let npu = Npu::find(&profile.npu, device, to_compile)?;
        if let Some(npu) = &npu {
            npu.check_for_runner(&profile.npu, version, runtime.as_deref())?;
        }
        anyhow::Ok(npu)
    };
    let Some(npu) = find(None)? else {
        return Ok(None);
    };
    let state = format!("{} has what a precompiled model needs", npu.vendor_sdk());
    if npu.vendor.plugin.is_none() {
        return Ok(Some(state));
    }
    Ok(Some(match find(Some("a model")) {
        Ok(_) => format!("{state}, and can compile one on the device"),
        Err(error) => format!("{state}, but cannot compile one on the device: {error:#}"),
    }))
}
