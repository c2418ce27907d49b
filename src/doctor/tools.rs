//! Whether this computer has, or can get, the runtime and the runner for a device.

use super::finding::{Finding, Level};
use crate::device::Platform;
use crate::engine::LOST_WITHOUT_RUNNER;
use crate::plan::profile::Profile;
use crate::runtime::runner_build::{self, RunnerPlatform};
use crate::runtime::{builds, library};

pub fn runtime(platform: Platform) -> Finding {
    let platform = platform.to_string();
    let mut builds = builds::all().iter();
    let Some(build) = builds.find(|build| build.platform == platform) else {
        return Level::Fail.because(format!("Google publishes no runtime for {platform}"));
    };
    let has_pip = || {
        let pip = library::pip().arg("--version").output();
        pip.is_ok_and(|pip| pip.status.success())
    };
    let version = &build.version;
    if library::is_cached(build) {
        Level::Ok.because(format!("{version} is cached"))
    } else if has_pip() {
        Level::Ok.because(format!("{version} will be fetched with pip on first use"))
    } else {
        Level::Fail.because(format!(
            "{version} is not cached and there is no pip; install python3-pip, or give a wheel to `bench runtime add`"
        ))
    }
}

pub fn runner(profile: &Profile, platform: Platform) -> Finding {
    let platform = platform.to_string();
    if runner_build::find(&platform, profile.is_host()).is_some() {
        return Level::Ok.because("the built-in runner is ready");
    }
    match RunnerPlatform::android(&platform).map(runner_build::check_toolchain) {
        Some(Ok(())) => Level::Ok.because("the built-in runner will be built on first use"),
        Some(Err(error)) => Level::Note.because(format!("{error}. {LOST_WITHOUT_RUNNER}")),
        None => Level::Fail.because(format!(
            "no runner is built for this device; `bench runtime build --target {platform}` builds one"
        )),
    }
}
