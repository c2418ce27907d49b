//! What the lab asks of an engine, and what it gets back.

use std::path::Path;

use anyhow::Result;

use crate::device::{Device, Finished, Identity, Launch};
use crate::fault::Cancel;
use crate::fault::Fault;
use crate::files::HostFile;
use crate::parse::Reading;
use crate::plan::Cell;
use crate::plan::profile::Profile;
use crate::record::{Conditions, EngineInfo, Exit};
use crate::runner::wire::{Effort, Task};

/// A program that can run one cell on one device.
pub trait Engine {
    fn info(&self) -> &EngineInfo;

    fn capabilities(&self) -> Capabilities;

    /// The files that are staged together in one folder before each launch.
    fn files(&self) -> &[HostFile];

    /// The conditions under which it really runs, if it cannot keep all of the cell's.
    fn conditions(&self) -> Option<&Conditions> {
        None
    }

    /// The command that lists its flags, for [`LaunchRequest::help`].
    fn help(&self, _engine_dir: &str) -> Option<Invocation> {
        None
    }

    fn invocation(&self, request: &LaunchRequest) -> Result<Invocation>;

    /// Starts the program and waits until it ends.
    fn launch(
        &self,
        device: &Device,
        launch: &Launch,
        _: &LaunchRequest,
    ) -> Result<Finished, Fault> {
        device.launch(launch)
    }

    /// An error here is a lab fault: the program itself could not start.
    fn read(&self, capture: &Capture) -> Result<Reading>;
}

/// What an engine can do besides timing a model on inputs of its own.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capabilities {
    /// It saves a graph's outputs, and answers prompts.
    pub outputs: bool,
    /// It takes the user's input files, shapes and text.
    pub inputs: bool,
    /// It times each op.
    pub profile: bool,
    /// It runs the model for a long time without a pause, and records its speed over that time.
    pub sustained: bool,
    /// It keeps the runtime's caches in [`LaunchRequest::cache_dir`].
    pub caches: bool,
    /// It serves its files from this computer. Nothing is staged on the device, and every path in
    /// its requests and invocations is a path on this computer.
    pub files_on_host: bool,
    /// Logging the placement slows it down, so that is done in an untimed launch of its own.
    pub placement_launch: bool,
    /// It is an emulator, whose speed and memory mean nothing. No launch is timed or repeated.
    pub is_untimed: bool,
}

/// One launch. Paths are on the device.
pub struct LaunchRequest<'a> {
    /// The cell's conditions, unless a check needs others.
    pub conditions: &'a Conditions,
    pub effort: Effort,
    pub model: &'a str,
    /// The folder that holds [`Engine::files`].
    pub engine_dir: &'a str,
    /// What [`Engine::help`] printed.
    pub help: &'a str,
    /// An empty folder for this launch alone.
    pub scratch: &'a str,
    /// A folder that is kept between a cell's launches. `None` turns the runtime's caches off.
    pub cache_dir: Option<&'a str>,
    /// The inputs or prompts, and where the outputs go.
    pub task: Task,
    /// This is the launch that [`Capabilities::placement_launch`] asks for.
    pub logs_placement: bool,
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

/// The files of a finished launch, on this computer.
pub struct Capture<'a> {
    pub log: &'a Path,
    pub stdout: &'a Path,
    pub result: Option<&'a Path>,
    pub exit: Exit,
}

/// The cell and the device that an engine is needed for.
pub struct Need<'a> {
    pub name: Option<&'a str>,
    pub cell: &'a Cell,
    pub device: &'a Identity,
    pub profile: &'a Profile,
    pub cancel: &'a Cancel,
    /// Is called with what is being downloaded, the bytes received and the bytes expected.
    pub progress: &'a dyn Fn(&str, u64, u64),
    /// Is called with cargo's latest line while the runner is being built.
    pub build_progress: &'a dyn Fn(&str),
    /// Is called with something that the user should know about the choice.
    pub note: &'a dyn Fn(&str),
}
