//! The description of one of Google's programs, which its own file fills in.

use anyhow::{Result, anyhow, ensure};

use super::flags::Flags;
use crate::device::Platform;
use crate::engine::interface::{LaunchRequest, Need};
use crate::engine::npu::Npu;
use crate::model::Format;
use crate::parse::Program;
use crate::plan::Cell;
use crate::record::{Conditions, Runtime};
use crate::runtime::builds;

/// The accelerators that a build may load, in the order in which it tries them, and the sampler.
pub const GPU_LIBRARIES: [&str; 5] = [
    "libLiteRtGpuAccelerator.so",
    "libLiteRtClGlAccelerator.so",
    "libLiteRtOpenClAccelerator.so",
    "libLiteRtWebGpuAccelerator.so",
    "libLiteRtTopKOpenClSampler.so",
];

pub struct Spec {
    pub program: Program,
    /// The arguments that make it list its flags.
    pub help: &'static [&'static str],
    pub origin: Origin,
    /// How the user can get it if bench cannot.
    pub how_to_get: &'static str,
    /// The conditions under which it would really run, or why it cannot run these.
    pub conditions: fn(Conditions) -> Result<Conditions, &'static str>,
    /// Adds the flags for one launch.
    pub flags: fn(&LaunchRequest, Option<&Npu>, &mut Flags),
    /// Where it prints the model's replies, if it does.
    pub replies: Option<Replies>,
}

/// Where a program comes from, unless the profile gives its `path`.
pub enum Origin {
    /// Google's build for a platform and a version, if there is one.
    Published(fn(Platform, Option<&str>) -> Option<Published>),
    /// A command on this computer's PATH. It is started where it is.
    Installed,
    /// The user must build it.
    Source,
}

/// A program in Google's buckets.
pub struct Published {
    pub folder: String,
    pub file: &'static str,
    pub version: Option<String>,
    /// Each may be absent, since some builds have it linked in.
    pub libraries: &'static [&'static str],
    pub gpu_libraries: &'static [&'static str],
}

pub enum Replies {
    InLog,
    OnStdout,
}

impl Spec {
    pub fn name(&self) -> &'static str {
        self.program.name()
    }

    pub fn runtime(&self) -> Runtime {
        self.program.runtime().unwrap_or(Runtime::Litert)
    }

    /// Google's build of the version that the device's profile asks for.
    pub fn published_for(&self, need: &Need) -> Option<Published> {
        let source = need.profile.programs.get(self.name());
        let version = source.and_then(|source| source.version.as_deref());
        match self.origin {
            Origin::Published(build_for) => build_for(need.device.platform, version),
            Origin::Installed | Origin::Source => None,
        }
    }

    /// The conditions under which it would run the cell, or why it cannot.
    pub fn conditions_for(&self, cell: &Cell) -> Result<Conditions> {
        let name = self.name();
        let artifact = &cell.subject.info.artifact;
        ensure!(
            cell.subject.model.format() != Format::Onnx,
            "Google's programs cannot run {artifact}; choose --engine builtin or browser"
        );
        ensure!(
            cell.subject.is_language_model() == (self.runtime() == Runtime::LitertLm),
            "{name} cannot run {artifact}; `--engine google` chooses a program for each format"
        );
        ensure!(
            cell.subject.case(&cell.conditions).digest.is_none(),
            "{name} makes up its inputs; only the built-in runner takes files"
        );
        ensure!(
            cell.runtime_version == builds::versions()[0],
            "a runtime version chooses the built-in runner's library, and {name} has its own; set `version` under [programs.{name}] in the device's profile"
        );
        (self.conditions)(cell.conditions.clone())
            .map_err(|why| anyhow!("{name} {why}; choose another --engine"))
    }
}
