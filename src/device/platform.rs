//! Which builds a device runs.

use crate::fault::Fault;
use crate::parse::getprop::Properties;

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

impl Platform {
    pub const ANDROID_ARM64: Self = Self {
        os: Os::Android,
        arch: Arch::Arm64,
    };

    /// `kernel` and `machine` are as `uname` prints them.
    pub(super) fn of(kernel: &str, machine: &str, properties: &Properties) -> Result<Self, Fault> {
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
        Ok(Self { os, arch })
    }
}

impl std::fmt::Display for Platform {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&format!("{:?}-{:?}", self.os, self.arch).to_lowercase())
    }
}

pub fn unsupported(what: &str) -> Fault {
    Fault::Unusable(format!(
        "{what} is not supported: the runtime needs 64-bit Android, Linux or macOS"
    ))
}
