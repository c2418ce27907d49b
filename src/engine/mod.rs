//! One file per runner program: the files it needs, its command line, and how to read what it left.

mod builtin;
mod flags;
mod google;
mod litert_benchmark;
mod lm_advanced;
mod lm_command;
mod lm_main;
mod npu;
mod obtain;
mod tflite_benchmark;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};

use crate::device::Identity;
use crate::parse::Reading;
use crate::plan::profile::Profile;
use crate::plan::{Cell, DevicePlan, HostFile};
use crate::record::{Conditions, EngineInfo, Exit};
use crate::runner::wire::Effort;
use crate::runtime::runner_build;
use crate::transport::Cancel;
use google::{Google, Spec};
pub use npu::Npu;

/// Stands for Google's usual program for each format.
const GOOGLE: &str = "google";
const PROGRAMS: [&Spec; 5] = [
    &lm_advanced::SPEC,
    &lm_main::SPEC,
    &lm_command::SPEC,
    &litert_benchmark::SPEC,
    &tflite_benchmark::SPEC,
];

/// A program that can run one cell on one device.
pub trait Engine {
    fn info(&self) -> &EngineInfo;

    /// Staged together in one folder before each launch.
    fn files(&self) -> &[HostFile];

    /// Whether it can save a graph's outputs, answer prompts and work without a break.
    fn is_builtin(&self) -> bool {
        false
    }

    /// The conditions under which it really runs, if it cannot keep all of the cell's.
    fn conditions(&self) -> Option<&Conditions> {
        None
    }

    /// The command that lists its flags, for [`Request::help`].
    fn help(&self, _engine_dir: &str) -> Option<Invocation> {
        None
    }

    fn invocation(&self, request: &Request) -> Result<Invocation>;

    /// An error is the lab's: the program itself could not start.
    fn read(&self, capture: &Capture) -> Result<Reading>;
}

/// One launch. Paths are the device's.
pub struct Request<'a> {
    /// The cell's, unless a check needs others.
    pub conditions: &'a Conditions,
    pub effort: Effort,
    pub model: &'a str,
    /// Holds [`Engine::files`].
    pub engine_dir: &'a str,
    /// What [`Engine::help`] printed.
    pub help: &'a str,
    /// Empty, and the launch's own.
    pub scratch: &'a str,
    /// Kept between a cell's launches. `None` turns the runtime's caches off.
    pub cache_dir: Option<&'a str>,
    /// The user's own inputs, by name.
    pub inputs: BTreeMap<String, String>,
    /// Where to save a graph's outputs.
    pub outputs: Option<String>,
    pub prompts: Vec<String>,
}

#[derive(Default)]
pub struct Invocation {
    pub program: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// Files to write first.
    pub writes: Vec<(String, Vec<u8>)>,
    /// A file in which the program states its result. It is kept, under its own extension.
    pub result: Option<String>,
    /// Standard output may hold a model's reply, which must never be read as a log.
    pub keeps_stdout_apart: bool,
}

/// What a launch left on this computer.
pub struct Capture<'a> {
    pub log: &'a Path,
    pub stdout: &'a Path,
    pub result: Option<&'a Path>,
    pub exit: Exit,
}

/// What an engine is chosen for.
pub struct Need<'a> {
    pub name: Option<&'a str>,
    pub cell: &'a Cell,
    pub device: &'a Identity,
    pub profile: &'a Profile,
    pub cancel: &'a Cancel,
    /// Told what is being downloaded, the bytes received and the bytes expected.
    pub progress: &'a dyn Fn(&str, u64, u64),
}

/// Finds, before any device is touched, a name that is no engine's and a cell that it cannot run.
pub fn check(plan: &DevicePlan) -> Result<()> {
    let name = plan.engine.as_deref();
    let programs = PROGRAMS.map(|spec| spec.program.name());
    let is_unknown = |name: &&str| !programs.contains(name);
    let named = name.filter(|name| ![builtin::NAME, GOOGLE].contains(name));
    if let Some(name) = named
        .into_iter()
        .chain(plan.profile.programs.keys().map(String::as_str))
        .find(is_unknown)
    {
        bail!(
            "there is no engine {name:?}; choose from {}, {GOOGLE}, {}",
            builtin::NAME,
            programs.join(", ")
        );
    }
    for cell in &plan.cells {
        if let Some(spec) = name.and_then(|name| program(name, cell)) {
            spec.conditions_for(cell)?;
        }
    }
    Ok(())
}

/// The engine for a cell, with its files on this computer. Nothing is pushed yet.
pub fn choose(need: &Need) -> Result<Box<dyn Engine>> {
    let npu = Npu::prepare(need)?;
    let has_runner =
        || runner_build::find(&need.device.platform.to_string(), need.profile.is_host()).is_some();
    let name = need
        .name
        .unwrap_or_else(|| if has_runner() { builtin::NAME } else { GOOGLE });
    Ok(match program(name, need.cell) {
        Some(spec) => Box::new(Google::prepare(spec, need, npu)?),
        None => Box::new(builtin::Builtin::prepare(need, npu)?),
    })
}

fn program(name: &str, cell: &Cell) -> Option<&'static Spec> {
    match name {
        GOOGLE if cell.subject.is_language_model() => Some(&lm_advanced::SPEC),
        GOOGLE => Some(&litert_benchmark::SPEC),
        _ => PROGRAMS
            .into_iter()
            .find(|spec| spec.program.name() == name),
    }
}
