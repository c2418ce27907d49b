//! What a device is and has, as it reports them.

use crate::parse::getprop::Properties;
use crate::plan::profile::{Profile, Route, slug};
use crate::record::{Accelerator, DeviceInfo};
use crate::transport::Fault;

pub const PROBE: &str = include_str!("probe.sh");

/// Which builds a device runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Platform {
    pub os: Os,
    pub arch: Arch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Os {
    Android,
    Linux,
    Macos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    Arm64,
    X86_64,
}

/// The answers to [`PROBE`].
#[derive(Debug)]
pub struct Identity {
    pub platform: Platform,
    pub info: DeviceInfo,
    pub properties: Properties,
    /// Serials, user and host names and home folders, which must not be published.
    pub private_words: Vec<String>,
}

impl std::fmt::Display for Platform {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&format!("{:?}-{:?}", self.os, self.arch).to_lowercase())
    }
}

impl Identity {
    pub fn read(answers: &str, profile: &Profile, serial: Option<&str>) -> Result<Self, Fault> {
        let properties = Properties::parse(answers);
        let uname: Vec<_> = properties
            .get("bench.uname")
            .unwrap_or_default()
            .split(' ')
            .collect();
        let [kernel, host_name, release, machine] = uname[..] else {
            return Err(unsupported("a device without `uname`"));
        };
        let os = match kernel {
            // Without Android's linker, a device behind adb is a Linux board.
            "Linux" if properties.get("bench.linker64").is_some() => Os::Android,
            "Linux" => Os::Linux,
            "Darwin" => Os::Macos,
            other => return Err(unsupported(other)),
        };
        let arch = match (machine, properties.get("ro.product.cpu.abi")) {
            (_, Some(abi @ ("armeabi-v7a" | "x86"))) => return Err(unsupported(abi)),
            ("aarch64" | "arm64", _) => Arch::Arm64,
            ("x86_64", _) => Arch::X86_64,
            (other, _) => return Err(unsupported(other)),
        };
        let model = properties.first(&["ro.product.model", "bench.model", "bench.product"]);
        let name = name(&properties, model).unwrap_or_else(|| format!("{kernel} {machine}"));
        let info = DeviceInfo {
            slug: if profile.is_bare_serial {
                slug(&name)
            } else {
                profile.name.clone()
            },
            name,
            soc: soc(&properties),
            os_build: Some(os_build(&properties, kernel, release)),
            stand_in: is_emulated(&properties) || !profile.describes(model.unwrap_or_default()),
        };
        let of_the_device = [
            "ro.serialno",
            "ro.boot.serialno",
            "bench.user",
            "bench.home",
        ]
        .map(|key| properties.get(key));
        // Every phone's user is "shell" and its name "localhost": nobody's secret, and common words in a log.
        let is_private = |word: &&str| !["shell", "localhost", "/", "/data"].contains(word);
        let host_name = (profile.transport != Route::Adb).then_some(host_name);
        let words = of_the_device
            .into_iter()
            .chain([serial, host_name, profile.ssh.as_deref()]);
        let private_words = words
            .flatten()
            .filter(is_private)
            .map(str::to_owned)
            .collect();
        Ok(Self {
            platform: Platform { os, arch },
            info,
            properties,
            private_words,
        })
    }

    /// Why the device cannot run anything on `accelerator`. Android may hide a GPU's driver from
    /// the shell, so there only a launch can show that the GPU is missing.
    pub fn lacks(&self, accelerator: Accelerator) -> Option<String> {
        let has = |what: &str| self.properties.get(&format!("bench.{what}")).is_some();
        let reason = match (accelerator, self.platform.os) {
            (Accelerator::Cpu, _) | (Accelerator::Gpu, Os::Android | Os::Macos) => return None,
            (Accelerator::Gpu, Os::Linux) => match has("vulkan_chosen") {
                true if !has("vulkan_chosen_driver") => {
                    "the Vulkan driver that VK_ICD_FILENAMES or VK_DRIVER_FILES names does not exist"
                }
                false if !has("gpu_node") => {
                    "there is no GPU (for a software one, name its Vulkan driver in VK_ICD_FILENAMES)"
                }
                false if !has("vulkan_driver") => {
                    "its GPU has no Vulkan driver (Debian: apt install mesa-vulkan-drivers)"
                }
                _ if !has("vulkan_loader") => {
                    "libvulkan.so.1 is missing (Debian: apt install libvulkan1)"
                }
                _ => return None,
            },
            (Accelerator::Npu, _) if has("npu") => return None,
            (Accelerator::Npu, _) => "no NPU driver was found",
            _ => "bench cannot run on it",
        };
        Some(reason.to_owned())
    }
}

fn unsupported(what: &str) -> Fault {
    Fault::Unusable(format!(
        "{what} is not supported: the runtime needs 64-bit Android, Linux or macOS"
    ))
}

fn name(properties: &Properties, model: Option<&str>) -> Option<String> {
    let Some(model) = model else {
        return properties.get("bench.cpu").map(str::to_owned);
    };
    Some(
        match (
            properties.get("ro.product.marketname"),
            properties.first(&["ro.product.manufacturer"]),
        ) {
            (Some(market), _) if market != model => format!("{market} ({model})"),
            (_, Some(maker)) if !model.to_lowercase().starts_with(&maker.to_lowercase()) => {
                format!("{maker} {model}")
            }
            _ => model.to_owned(),
        },
    )
}

fn soc(properties: &Properties) -> Option<String> {
    let Some(id) = properties.soc_id() else {
        // The device tree's last "compatible" is the chip, as in "brcm,bcm2712".
        let chip = properties
            .get("bench.chip")
            .and_then(|chip| chip.split_once(','));
        return chip
            .map(|(_, part)| part.to_uppercase())
            .or_else(|| properties.get("bench.cpu").map(str::to_owned));
    };
    Some(match properties.first(&["ro.soc.manufacturer"]) {
        Some("QTI") => format!("Qualcomm {id}"),
        Some(maker) => format!("{maker} {id}"),
        None => id.to_owned(),
    })
}

fn os_build(properties: &Properties, kernel: &str, release: &str) -> String {
    match (
        properties.get("ro.build.version.release"),
        properties.get("ro.build.id"),
        properties.get("bench.system"),
    ) {
        (Some(version), Some(build), _) => format!("Android {version} ({build})"),
        (Some(version), None, _) => format!("Android {version}"),
        (None, _, Some(system)) => format!("{system}, {kernel} {release}"),
        (None, _, None) => format!("{kernel} {release}"),
    }
}

/// An emulator, or a system that has Android's properties but is not Android.
fn is_emulated(properties: &Properties) -> bool {
    let lacks = |key| properties.get(key).is_none();
    let is_virtual = ["ro.kernel.qemu", "ro.boot.qemu"]
        .iter()
        .any(|key| properties.get(key) == Some("1"))
        || matches!(
            properties.get("ro.hardware"),
            Some("goldfish" | "ranchu" | "cutf_cvm" | "vbox86" | "redroid")
        );
    let claims_android = !lacks("ro.build.version.sdk") || !lacks("ro.build.version.release");
    is_virtual || claims_android && (lacks("bench.linker64") || lacks("ro.build.fingerprint"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Invented answers, as `key=value` lines.
    fn identity(answers: &str, profile: &Profile) -> Identity {
        let lines = answers
            .lines()
            .map(|line| format!("[{}]\n", line.trim().replacen('=', "]: [", 1)));
        Identity::read(
            &lines.collect::<String>(),
            profile,
            profile.serial.as_deref(),
        )
        .unwrap()
    }

    const PHONE: &str = "bench.uname=Linux localhost 6.12.0 aarch64
        bench.user=shell
        bench.linker64=/system/bin/linker64
        ro.serialno=R5CX00AB
        ro.product.manufacturer=samsung
        ro.product.model=SM-S942Q
        ro.soc.manufacturer=QTI
        ro.soc.model=SM8850
        ro.build.version.release=16
        ro.build.id=AB1C.000000.001
        ro.build.fingerprint=invented";

    #[test]
    fn a_phone_describes_itself_without_its_serial() {
        let phone = identity(PHONE, &Profile::of_serial("10.0.0.2:5555"));
        let expected = DeviceInfo {
            slug: "samsung-sm-s942q".into(),
            name: "samsung SM-S942Q".into(),
            soc: Some("Qualcomm SM8850".into()),
            os_build: Some("Android 16 (AB1C.000000.001)".into()),
            stand_in: false,
        };
        assert_eq!(phone.info, expected);
        assert_eq!(
            phone.platform,
            Platform {
                os: Os::Android,
                arch: Arch::Arm64
            }
        );
        assert_eq!(phone.private_words, ["R5CX00AB", "10.0.0.2:5555"]);
        assert_eq!(phone.lacks(Accelerator::Gpu), None);
    }

    #[test]
    fn what_poses_as_a_device_is_a_stand_in() {
        let any = Profile::default();
        assert!(
            identity(&format!("{PHONE}\nro.boot.qemu=1"), &any)
                .info
                .stand_in
        );
        let board = identity(&PHONE.replace("bench.linker64", "other"), &any);
        assert!(board.info.stand_in && board.platform.os == Os::Linux);
        assert!(
            identity(
                PHONE,
                &Profile {
                    model: Some("Pixel 8a".into()),
                    ..any
                }
            )
            .info
            .stand_in
        );
    }

    #[test]
    fn a_gpu_on_linux_needs_a_loader_and_a_driver_that_has_something_to_drive() {
        let lacks = |found: &str| {
            let found: String = found
                .split(' ')
                .map(|what| format!("\nbench.{what}=yes"))
                .collect();
            identity(
                &format!("bench.uname=Linux pi 6.6 aarch64{found}"),
                &Profile::default(),
            )
            .lacks(Accelerator::Gpu)
        };
        assert_eq!(lacks("vulkan_loader vulkan_driver gpu_node"), None);
        assert_eq!(
            lacks("vulkan_loader vulkan_chosen vulkan_chosen_driver"),
            None
        );
        assert!(
            lacks("vulkan_loader vulkan_driver")
                .unwrap()
                .contains("no GPU")
        );
        assert!(
            lacks("vulkan_loader gpu_node")
                .unwrap()
                .contains("no Vulkan driver")
        );
        assert!(
            lacks("vulkan_driver gpu_node")
                .unwrap()
                .contains("libvulkan")
        );
        assert!(
            lacks("vulkan_loader vulkan_driver gpu_node vulkan_chosen")
                .unwrap()
                .contains("does not exist")
        );
        let mac = identity(
            "bench.uname=Darwin studio.local 24.4.0 arm64",
            &Profile::default(),
        );
        assert_eq!(
            (mac.platform.os, mac.lacks(Accelerator::Gpu)),
            (Os::Macos, None)
        );
    }
}
