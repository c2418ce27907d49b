//! The engine that runs any of Google's programs. Each program has a file with its [`Spec`].

mod flags;
mod litert_benchmark;
mod lm_advanced;
mod lm_command;
mod lm_main;
mod obtain;
mod spec;
mod tflite_benchmark;

use std::cell::Cell;
use std::fs;

use anyhow::{Result, bail};

pub use spec::Spec;

use super::binary::one_of_each_name;
use super::interface::{Capabilities, Capture, Engine, Invocation, LaunchRequest, Need};
use super::npu::Npu;
use crate::fault::Fault;
use crate::files::HostFile;
use crate::parse::{self, Facts, Reading, live_reply};
use crate::plan::{self};
use crate::record::{CacheState, Conditions, EngineInfo, Exit, Runtime};
use flags::Flags;
use spec::{Origin, Replies};

/// Stands for the [`usual_program`] of each format.
pub const NAME: &str = "google";
pub const PROGRAMS: [&Spec; 5] = [
    &lm_advanced::SPEC,
    &lm_main::SPEC,
    &lm_command::SPEC,
    &litert_benchmark::SPEC,
    &tflite_benchmark::SPEC,
];
/// Starts a command after linking `$1` as `$2`.
const WITH_LINK: &str = r#"ln -sf "$1" "$2" && shift 2 && exec "$@""#;
/// What a loader prints when it cannot start a program.
const CANNOT_START: [&str; 2] = [
    "CANNOT LINK EXECUTABLE",
    "error while loading shared libraries",
];

pub fn usual_program(cell: &plan::Cell) -> &'static Spec {
    if cell.subject.is_language_model() {
        &lm_advanced::SPEC
    } else {
        &litert_benchmark::SPEC
    }
}

pub struct Google {
    spec: &'static Spec,
    info: EngineInfo,
    conditions: Conditions,
    /// The path of an [`Origin::Installed`] program.
    installed: Option<String>,
    files: Vec<HostFile>,
    npu: Option<Npu>,
    /// This build turned out to have no flag for the cache that a launch wanted.
    lacks_cache: Cell<bool>,
}

impl Google {
    pub fn prepare(spec: &'static Spec, need: &Need) -> Result<Self> {
        let npu = Npu::prepare(need, spec.published_for(need).map(|build| build.folder))?;
        let conditions = spec.conditions_for(need.cell)?;
        let program = obtain::obtain(spec, need)?;
        let sha256 = program.file.sha256.clone();
        let (installed, staged) = match spec.origin {
            Origin::Installed => (Some(program.file.path.display().to_string()), None),
            _ => (None, Some(program.file)),
        };
        let npu_files = npu.iter().flat_map(|npu| npu.files.clone());
        let files = program.libraries.into_iter().chain(staged).chain(npu_files);
        Ok(Self {
            spec,
            info: EngineInfo {
                name: spec.name().to_owned(),
                runtime: spec.runtime(),
                runtime_version: (program.version).unwrap_or(format!("sha256-{sha256:.12}")),
                sha256: Some(sha256),
                runtime_sha256: None,
                vendor_sdk: npu.as_ref().map(Npu::vendor_sdk),
                browser: None,
            },
            conditions,
            installed,
            files: one_of_each_name(files),
            npu,
            lacks_cache: Cell::default(),
        })
    }

    fn command(&self, engine_dir: &str, args: Vec<String>) -> Invocation {
        let staged = format!("{engine_dir}/{}", self.spec.name());
        let library_path = ("LD_LIBRARY_PATH".to_owned(), engine_dir.to_owned());
        Invocation {
            program: self.installed.clone().unwrap_or(staged),
            args,
            env: Vec::from_iter(self.installed.is_none().then_some(library_path)),
            ..Invocation::default()
        }
    }

    fn read_log(&self, capture: &Capture) -> Result<Facts> {
        let stdout = match self.spec.replies {
            None => return Ok(parse::read_launch(fs::File::open(capture.log)?)?),
            Some(Replies::InLog) => None,
            Some(Replies::OnStdout) => Some(fs::read(capture.stdout)?),
        };
        let log = fs::read(capture.log)?;
        Ok(live_reply::read(&log, stdout.as_deref(), capture.exit)?)
    }
}

impl Engine for Google {
    fn info(&self) -> &EngineInfo {
        &self.info
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            caches: true,
            ..Capabilities::default()
        }
    }

    fn files(&self) -> &[HostFile] {
        &self.files
    }

    fn conditions(&self) -> Option<&Conditions> {
        Some(&self.conditions)
    }

    fn help(&self, engine_dir: &str) -> Option<Invocation> {
        let args = self.spec.help.iter().map(|arg| arg.to_string());
        Some(self.command(engine_dir, args.collect()))
    }

    fn invocation(&self, request: &LaunchRequest) -> Result<Invocation> {
        let name = self.spec.name();
        let engine_dir = request.engine_dir;
        // LiteRT-LM writes its caches beside the model, so it is given a link in a folder of ours.
        let folder = request.cache_dir.unwrap_or(request.scratch);
        let is_linked = self.spec.runtime() == Runtime::LitertLm;
        let link = is_linked.then(|| format!("{folder}/model.litertlm"));
        let linked = LaunchRequest {
            model: link.as_deref().unwrap_or(request.model),
            task: request.task.clone(),
            ..*request
        };
        let mut flags = Flags::new(request.help);
        (self.spec.flags)(&linked, self.npu.as_ref(), &mut flags);
        flags.check(name)?;
        self.lacks_cache.set(flags.lacks_cache);

        let mut invocation = self.command(engine_dir, flags.args);
        invocation.result = flags.result;
        invocation.keeps_stdout_apart = self.spec.replies.is_some();
        (invocation.env).extend(self.npu.iter().flat_map(|npu| npu.environment(engine_dir)));
        if let Some(link) = link {
            let program = std::mem::replace(&mut invocation.program, "sh".into());
            let wrapper = ["-c", WITH_LINK, name, request.model, &link, &program];
            invocation.args.splice(..0, wrapper.map(String::from));
        }
        Ok(invocation)
    }

    fn read(&self, capture: &Capture) -> Result<Reading> {
        let mut facts = self.read_log(capture)?;
        facts.program = Some(self.spec.program);
        facts.runtime = Some(self.info.runtime);
        facts.exit = Some(capture.exit);
        let loader_error = (facts.errors.best_line.as_ref())
            .filter(|line| CANNOT_START.iter().any(|words| line.text.contains(words)));
        if let Some(line) = loader_error.or(facts.ignored_flags.as_ref()) {
            let reason = format!("{} did not run as asked: {}", self.info.name, line.text);
            bail!(Fault::Unusable(reason));
        }
        if let Some(file) = capture.result.filter(|_| capture.exit == Exit::Code(0))
            && let Some(result) = parse::read_result_file(&fs::read(file)?)
        {
            let run_failed = facts.errors.step >= Some(parse::RunnerStep::Invoke);
            facts.figures = result.figures;
            facts.figure_lines = result.figure_lines;
            facts.loaded = Some(true);
            facts.produced_output = Some(!run_failed);
        }
        if self.lacks_cache.get() {
            facts.stated.cache = Some(CacheState::Disabled);
        }
        let mut reading = Reading {
            facts,
            ..Reading::default()
        };
        // Only `benchmark_model` sets a power mode, and only LiteRT's can reach an NPU.
        if let Some(npu) = (self.npu.as_ref()).filter(|_| self.info.runtime == Runtime::Litert) {
            reading.report.npu_power_mode = npu.vendor.benchmark_power_mode.clone();
        }
        Ok(reading)
    }
}
