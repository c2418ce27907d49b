//! What a device is and has, as it reports them.

use super::platform::{Os, Platform, unsupported};
use crate::fault::Fault;
use crate::parse::getprop::Properties;
use crate::plan::profile::{Profile, Route, slug};
use crate::record::{Accelerator, DeviceInfo};

pub const PROBE: &str = include_str!("probe.sh");
const PRIVATE_KEYS: [&str; 4] = [
    "ro.serialno",
    "ro.boot.serialno",
    "bench.user",
    "bench.home",
];
/// Every phone has this user, name or home. They are no secret, and are common words in a log.
const COMMON_WORDS: [&str; 4] = ["shell", "localhost", "/", "/data"];
const VIRTUAL_HARDWARE: [&str; 5] = ["goldfish", "ranchu", "cutf_cvm", "vbox86", "redroid"];

/// The answers to [`PROBE`].
#[derive(Debug)]
pub struct Identity {
    pub platform: Platform,
    pub info: DeviceInfo,
    pub properties: Properties,
    /// Serials, user and host names and home folders, which must not be published.
    pub private_words: Vec<String>,
}

impl Identity {
    pub fn read(answers: &str, profile: &Profile, serial: Option<&str>) -> Result<Self, Fault> {
        let properties = Properties::parse(answers);
        let uname = properties.get("bench.uname").unwrap_or_default();
        let [kernel, host_name, release, machine] = uname.split(' ').collect::<Vec<_>>()[..] else {
            return Err(unsupported("a device without `uname`"));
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
            is_mock: is_emulated(&properties) || !profile.describes(model.unwrap_or_default()),
        };
        let host_name = (profile.transport != Route::Adb).then_some(host_name);
        let words = (PRIVATE_KEYS.map(|key| properties.get(key)).into_iter()).chain([
            serial,
            host_name,
            profile.ssh.as_deref(),
        ]);
        let private_words = words.flatten().filter(|word| !COMMON_WORDS.contains(word));
        Ok(Self {
            platform: Platform::of(kernel, machine, &properties)?,
            info: profile.emulator.clone().unwrap_or(info),
            private_words: private_words.map(str::to_owned).collect(),
            properties,
        })
    }

    /// Why the device cannot run anything on `accelerator`. Android may hide a GPU's driver from
    /// the shell, so there only a launch can show that the GPU is missing.
    pub fn lacks(&self, accelerator: Accelerator) -> Option<String> {
        let has = |what: &str| self.properties.get(&format!("bench.{what}")).is_some();
        let reason = match (accelerator, self.platform.os) {
            (Accelerator::Cpu, _) | (Accelerator::Gpu, Os::Android | Os::Macos) => return None,
            (Accelerator::Gpu, Os::Linux) => missing_for_vulkan(has)?,
            (Accelerator::Npu, _) if has("npu") || self.info.is_npu_emulator() => return None,
            (Accelerator::Npu, _) => "no NPU driver was found",
            _ => "bench cannot run on it",
        };
        Some(reason.to_owned())
    }
}

/// `has` says whether the probe found the thing of that name.
fn missing_for_vulkan(has: impl Fn(&str) -> bool) -> Option<&'static str> {
    if has("vulkan_chosen") {
        if !has("vulkan_chosen_driver") {
            return Some(
                "the Vulkan driver that VK_ICD_FILENAMES or VK_DRIVER_FILES names does not exist",
            );
        }
    } else if !has("gpu_node") {
        return Some(
            "there is no GPU (for a software one, name its Vulkan driver in VK_ICD_FILENAMES)",
        );
    } else if !has("vulkan_driver") {
        return Some("its GPU has no Vulkan driver (Debian: apt install mesa-vulkan-drivers)");
    }
    (!has("vulkan_loader")).then_some("libvulkan.so.1 is missing (Debian: apt install libvulkan1)")
}

fn name(properties: &Properties, model: Option<&str>) -> Option<String> {
    let Some(model) = model else {
        return properties.get("bench.cpu").map(str::to_owned);
    };
    let market_name = properties.get("ro.product.marketname");
    let maker = properties.first(&["ro.product.manufacturer"]);
    Some(match (market_name, maker) {
        (Some(market), _) if market != model => format!("{market} ({model})"),
        (_, Some(maker)) if !model.to_lowercase().starts_with(&maker.to_lowercase()) => {
            format!("{maker} {model}")
        }
        _ => model.to_owned(),
    })
}

fn soc(properties: &Properties) -> Option<String> {
    let Some(id) = properties.soc_id() else {
        // The device tree's last "compatible" is the chip, as in "brcm,bcm2712".
        let chip = (properties.get("bench.chip")).and_then(|chip| chip.split_once(','));
        let part = chip.map(|(_, part)| part.to_uppercase());
        return part.or_else(|| properties.get("bench.cpu").map(str::to_owned));
    };
    Some(match properties.first(&["ro.soc.manufacturer"]) {
        Some("QTI") => format!("Qualcomm {id}"),
        Some(maker) => format!("{maker} {id}"),
        None => id.to_owned(),
    })
}

fn os_build(properties: &Properties, kernel: &str, release: &str) -> String {
    let keys = ["ro.build.version.release", "ro.build.id", "bench.system"];
    match keys.map(|key| properties.get(key)).into() {
        (Some(version), Some(build), _) => format!("Android {version} ({build})"),
        (Some(version), None, _) => format!("Android {version}"),
        (None, _, Some(system)) => format!("{system}, {kernel} {release}"),
        (None, _, None) => format!("{kernel} {release}"),
    }
}

/// An emulator, or a system that has Android's properties but is not Android.
fn is_emulated(properties: &Properties) -> bool {
    let lacks = |key| properties.get(key).is_none();
    let is_set = |key| properties.get(key) == Some("1");
    let hardware = properties.get("ro.hardware").unwrap_or_default();
    let is_virtual =
        is_set("ro.kernel.qemu") || is_set("ro.boot.qemu") || VIRTUAL_HARDWARE.contains(&hardware);
    let claims_android = !lacks("ro.build.version.sdk") || !lacks("ro.build.version.release");
    is_virtual || claims_android && (lacks("bench.linker64") || lacks("ro.build.fingerprint"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Invented answers, as `key=value` lines.
    fn identity(answers: &str, profile: &Profile) -> Identity {
        let line = |line: &str| format!("[{}]\n", line.trim().replacen('=', "]: [", 1));
        let answers: String = answers.lines().map(line).collect();
        Identity::read(&answers, profile, profile.serial.as_deref()).unwrap()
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
            is_mock: false,
        };
        assert_eq!(phone.info, expected);
        assert_eq!(phone.platform, Platform::ANDROID_ARM64);
        assert_eq!(phone.private_words, ["R5CX00AB", "10.0.0.2:5555"]);
        assert_eq!(phone.lacks(Accelerator::Gpu), None);
    }

    #[test]
    fn what_poses_as_a_device_is_a_stand_in() {
        let mut profile = Profile::default();
        let emulator = identity(&format!("{PHONE}\nro.boot.qemu=1"), &profile);
        assert!(emulator.info.is_mock);
        let board = identity(&PHONE.replace("bench.linker64", "other"), &profile);
        assert!(board.info.is_mock && board.platform.os == Os::Linux);
        profile.model = Some("Pixel 8a".into());
        assert!(identity(PHONE, &profile).info.is_mock);
    }

    #[test]
    fn a_gpu_on_linux_needs_a_loader_and_a_driver_that_has_something_to_drive() {
        let any = Profile::default();
        let lacks = |found: &str| {
            let lines = found.split(' ').map(|what| format!("\nbench.{what}=yes"));
            let answers = format!(
                "bench.uname=Linux pi 6.6 aarch64{}",
                String::from_iter(lines)
            );
            identity(&answers, &any).lacks(Accelerator::Gpu)
        };
        assert_eq!(lacks("vulkan_loader vulkan_driver gpu_node"), None);
        assert!(lacks("vulkan_loader vulkan_chosen vulkan_chosen_driver").is_none());
        for (found, reason) in [
            ("vulkan_loader vulkan_driver", "no GPU"),
            ("vulkan_loader gpu_node", "no Vulkan driver"),
            ("vulkan_driver gpu_node", "libvulkan"),
            (
                "vulkan_loader vulkan_driver gpu_node vulkan_chosen",
                "does not exist",
            ),
        ] {
            assert!(lacks(found).unwrap().contains(reason), "{found}");
        }
        let mac = identity("bench.uname=Darwin studio.local 24.4.0 arm64", &any);
        assert_eq!(mac.platform.os, Os::Macos);
        assert_eq!(mac.lacks(Accelerator::Gpu), None);
    }
}
