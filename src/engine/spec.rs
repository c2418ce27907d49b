//! The description of one of Google's programs, which its own file fills in.

use anyhow::{Result, anyhow, ensure};

use super::flags::Flags;
use super::interface::{Capture, Need, Request};
use super::npu::Npu;
use super::published::Published;
use crate::device::Platform;
use crate::parse::{self, Facts, Program};
use crate::plan::Cell;
use crate::record::{Conditions, Runtime};
use crate::runtime::builds;

pub struct Spec {
    pub program: Program,
    /// The arguments that make it list its flags.
    pub help: &'static [&'static str],
    /// Google's build for a platform and a version, if there is one.
    pub published: fn(Platform, Option<&str>) -> Option<Published>,
    /// Another way to get it.
    pub otherwise: &'static str,
    /// The conditions under which it would really run, or why it cannot run these.
    pub conditions: fn(Conditions) -> Result<Conditions, &'static str>,
    /// Adds the flags; gives the result file, if it will write one.
    pub flags: fn(&Job, &mut Flags) -> Option<String>,
    pub read: fn(&Capture) -> Result<Facts>,
    /// It writes caches beside the model, so it is given a link in a folder of ours.
    pub caches_beside_model: bool,
    pub prints_replies: bool,
}

impl Spec {
    /// Google's build of the version that the device's profile asks for.
    pub fn published_for(&self, need: &Need) -> Option<Published> {
        let source = need.profile.programs.get(self.program.name());
        let version = source.and_then(|source| source.version.as_deref());
        (self.published)(need.device.platform, version)
    }

    /// The conditions under which it would run the cell, or why it cannot.
    pub fn conditions_for(&self, cell: &Cell) -> Result<Conditions> {
        let name = self.program.name();
        ensure!(
            cell.subject.is_language_model() == (self.program.runtime() == Some(Runtime::LitertLm)),
            "{name} cannot run {}; `--engine google` chooses a program for each format",
            cell.subject.info.artifact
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

/// One launch, as a program's flags need it.
pub struct Job<'a> {
    pub request: &'a Request<'a>,
    pub model: &'a str,
    pub npu: Option<&'a Npu>,
}

/// For a program that prints nothing but its own lines.
pub fn read_log(capture: &Capture) -> Result<Facts> {
    Ok(parse::read_launch(std::fs::File::open(capture.log)?)?)
}
