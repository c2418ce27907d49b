//! One file per runner program: the files it needs, its command line, and how to read what it left.

mod builtin;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};

use crate::device::{Device, Payload};
use crate::parse::Reading;
use crate::plan::Cell;
use crate::plan::profile::Profile;
use crate::record::{Conditions, EngineInfo, Exit};
use crate::runner::wire::Effort;
use crate::transport::Cancel;

const NAMES: [&str; 1] = [builtin::NAME];

/// A program that can run one cell on one device.
pub trait Engine {
    fn info(&self) -> &EngineInfo;

    /// Staged together in one folder before each launch.
    fn files(&self) -> &[Payload];

    /// Whether it can save a graph's outputs, answer prompts and work without a break.
    fn is_builtin(&self) -> bool {
        false
    }

    fn invocation(&self, request: &Request) -> Result<Invocation>;

    /// An error is the lab's: the program itself could not start.
    fn read(&self, capture: &Capture) -> Result<Reading>;
}

/// One launch. Paths are the device's.
pub struct Request<'a> {
    pub cell: &'a Cell,
    /// The cell's, unless a check needs others.
    pub conditions: &'a Conditions,
    pub effort: Effort,
    pub model: &'a str,
    /// Holds [`Engine::files`].
    pub engine_dir: &'a str,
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
    pub device: &'a Device,
    pub profile: &'a Profile,
    pub cancel: &'a Cancel,
    /// Told what is being downloaded, the bytes received and the bytes expected.
    pub progress: &'a dyn Fn(&str, u64, u64),
}

pub fn check_name(name: Option<&str>) -> Result<()> {
    match name {
        Some(name) if !NAMES.contains(&name) => bail!(
            "there is no engine {name:?}; choose from {}",
            NAMES.join(", ")
        ),
        _ => Ok(()),
    }
}

/// The engine for a cell, with its files on this computer. Nothing is pushed yet.
pub fn choose(need: &Need) -> Result<Box<dyn Engine>> {
    Ok(Box::new(builtin::Builtin::prepare(need)?))
}
