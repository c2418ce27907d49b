//! The platforms that the runner can be built for.

use strum::{EnumString, IntoStaticStr, VariantArray};

/// A platform for which Google publishes the runtime.
#[derive(Clone, Copy, Debug, PartialEq, EnumString, IntoStaticStr, VariantArray)]
pub enum RunnerPlatform {
    #[strum(serialize = "android-arm64")]
    AndroidArm64,
    #[strum(serialize = "android-x86_64")]
    AndroidX86_64,
    #[strum(serialize = "linux-arm64")]
    LinuxArm64,
    #[strum(serialize = "linux-x86_64")]
    LinuxX86_64,
    #[strum(serialize = "macos-arm64")]
    MacosArm64,
}

impl RunnerPlatform {
    /// The Android target for a device's platform. Only these need no linker but Rust's own.
    pub fn android(platform: &str) -> Option<Self> {
        let target = platform.parse::<Self>().ok();
        target.filter(|target| target.is_android())
    }

    pub fn is_android(self) -> bool {
        matches!(self, Self::AndroidArm64 | Self::AndroidX86_64)
    }

    /// As a device's platform prints.
    pub fn platform(self) -> &'static str {
        self.into()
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
