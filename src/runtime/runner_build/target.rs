//! The platforms that the runner can be built for.

use clap::ValueEnum;

/// A platform for which Google publishes the runtime.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Target {
    #[value(name = "android-arm64", alias = "android")]
    AndroidArm64,
    #[value(name = "android-x86_64")]
    AndroidX86_64,
    #[value(name = "linux-arm64")]
    LinuxArm64,
    #[value(name = "linux-x86_64")]
    LinuxX86_64,
    #[value(name = "macos-arm64", alias = "macos")]
    MacosArm64,
}

impl Target {
    /// The Android target for a device's platform. Only these need no linker but Rust's own.
    pub fn android(platform: &str) -> Option<Self> {
        let target = Self::from_str(platform, false).ok();
        target.filter(|target| target.is_android())
    }

    pub fn is_android(self) -> bool {
        matches!(self, Self::AndroidArm64 | Self::AndroidX86_64)
    }

    /// As a device's platform prints.
    pub fn platform(self) -> &'static str {
        match self {
            Self::AndroidArm64 => "android-arm64",
            Self::AndroidX86_64 => "android-x86_64",
            Self::LinuxArm64 => "linux-arm64",
            Self::LinuxX86_64 => "linux-x86_64",
            Self::MacosArm64 => "macos-arm64",
        }
    }

    /// As Rust names it.
    pub fn triple(self) -> &'static str {
        match self {
            Self::AndroidArm64 => "aarch64-linux-android",
            Self::AndroidX86_64 => "x86_64-linux-android",
            Self::LinuxArm64 => "aarch64-unknown-linux-gnu",
            Self::LinuxX86_64 => "x86_64-unknown-linux-gnu",
            Self::MacosArm64 => "aarch64-apple-darwin",
        }
    }
}
