//! Gets the built-in runner for a device, building it on first use where that needs only Rust.

use std::path::PathBuf;
use std::sync::Mutex;

use super::interface::Need;
use crate::fault::Fault;
use crate::runtime::runner_build::{self, RunnerPlatform};
use crate::transport::lock;

pub const LOST_WITHOUT_RUNNER: &str = "Until then Google's programs are used, which only time a model: its outputs are not checked, and there is no search for a wrong node, no input data, --profile or --sustained";

/// The runner's path on this computer.
pub fn runner(need: &Need) -> Result<PathBuf, Fault> {
    let platform = need.device.platform.to_string();
    if let Some(runner) = runner_build::find(&platform, need.profile.is_host()) {
        return Ok(runner);
    }
    let target = RunnerPlatform::android(&platform).ok_or_else(|| {
        Fault::Unusable(format!(
            "there is no built-in runner for {platform}: build one with `bench runtime build --target {platform}`, or give a released one to `bench runtime add --target {platform}`"
        ))
    })?;
    let built = runner_build::build(target, None, need.cancel, need.build_progress);
    need.cancel.check()?;
    built.map_err(|error| Fault::Unusable(format!("{:#}", anyhow::Error::from(error))))
}

/// Whether there is a runner for the device. If not, tells the user why, once for each platform.
pub fn has_runner(need: &Need) -> Result<bool, Fault> {
    static PLATFORMS_WITHOUT: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let platform = need.device.platform.to_string();
    if lock(&PLATFORMS_WITHOUT).contains(&platform) {
        return Ok(false);
    }
    match runner(need) {
        Err(Fault::Unusable(reason)) => {
            lock(&PLATFORMS_WITHOUT).push(platform);
            (need.note)(&format!("{reason}.\n  {LOST_WITHOUT_RUNNER}."));
            Ok(false)
        }
        found => found.map(|_| true),
    }
}
