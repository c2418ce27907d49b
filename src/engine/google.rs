//! The engine that runs any of Google's programs, by its [`Spec`].

use std::cell::Cell;

use anyhow::Result;

use super::flags::Flags;
use super::interface::{Capabilities, Capture, Engine, Invocation, Need, Request};
use super::npu::Npu;
use super::obtain::{self, Obtained};
use super::spec::{Job, Spec};
use crate::parse::{self, Program, Reading};
use crate::plan::HostFile;
use crate::record::{CacheState, Conditions, EngineInfo, Evidence, Exit, Runtime};
use crate::transport::Fault;

/// Starts a command after linking `$1` as `$2`.
const WITH_LINK: &str = r#"ln -sf "$1" "$2" && shift 2 && exec "$@""#;
/// What a loader prints when it cannot start a program.
const CANNOT_START: [&str; 2] = [
    "CANNOT LINK EXECUTABLE",
    "error while loading shared libraries",
];

pub struct Google {
    spec: &'static Spec,
    info: EngineInfo,
    conditions: Conditions,
    /// A program of this computer's that is started where it is.
    installed: Option<String>,
    files: Vec<HostFile>,
    npu: Option<Npu>,
    /// This build turned out to have no flag for the cache that a launch wanted.
    lacks_cache: Cell<bool>,
}

impl Google {
    pub fn prepare(spec: &'static Spec, need: &Need, npu: Option<Npu>) -> Result<Self> {
        let (name, cell) = (spec.program.name(), need.cell);
        let runtime = spec.program.runtime().unwrap_or(Runtime::Litert);
        let conditions = spec.conditions_for(cell)?;
        let Obtained {
            installed,
            mut files,
            sha256,
            version,
        } = obtain::obtain(spec, need)?;
        let from_npu = npu.iter().flat_map(|npu| &npu.files);
        files.retain(|file| from_npu.clone().all(|own| own.name != file.name));
        files.extend(from_npu.cloned());
        let info = EngineInfo {
            name: name.to_owned(),
            runtime,
            runtime_version: version.unwrap_or_else(|| format!("sha256-{}", &sha256[..12])),
            sha256: Some(sha256),
            runtime_sha256: None,
            vendor_sdk: npu.as_ref().map(Npu::vendor_sdk),
            browser: None,
        };
        Ok(Self {
            spec,
            info,
            conditions,
            installed,
            files,
            npu,
            lacks_cache: Cell::default(),
        })
    }

    fn start(&self, engine_dir: &str, args: Vec<String>) -> Invocation {
        let library_path = ("LD_LIBRARY_PATH".to_owned(), engine_dir.to_owned());
        Invocation {
            program: self
                .installed
                .clone()
                .unwrap_or_else(|| format!("{engine_dir}/{}", self.info.name)),
            args,
            env: Vec::from_iter(self.installed.is_none().then_some(library_path)),
            ..Invocation::default()
        }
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
        Some(self.start(
            engine_dir,
            self.spec.help.iter().map(|arg| arg.to_string()).collect(),
        ))
    }

    fn invocation(&self, request: &Request) -> Result<Invocation> {
        let name = &self.info.name;
        let folder = request.cache_dir.unwrap_or(request.scratch);
        let link = self
            .spec
            .caches_beside_model
            .then(|| format!("{folder}/model.litertlm"));
        let mut flags = Flags::new(request.help);
        let job = Job {
            request,
            model: link.as_deref().unwrap_or(request.model),
            npu: self.npu.as_ref(),
        };
        let result = (self.spec.flags)(&job, &mut flags);
        self.lacks_cache.set(flags.lacks_cache);
        if !flags.missing.is_empty() {
            let said = request
                .help
                .lines()
                .rfind(|line| !line.trim().is_empty())
                .unwrap_or("it printed nothing");
            let fault = if flags.args.iter().any(|arg| arg.starts_with("--")) {
                format!(
                    "this {name} does not list {} in its help, and would ignore what it does not know; use a newer build",
                    flags.missing.join(", ")
                )
            } else {
                format!(
                    "{name} does not start on this device ({said}); give a build for it, with its `libraries`, under [programs.{name}] in the device's profile"
                )
            };
            return Err(Fault::Unusable(fault).into());
        }
        let mut invocation = Invocation {
            result,
            keeps_stdout_apart: self.spec.prints_replies,
            ..self.start(request.engine_dir, flags.args)
        };
        if let Some(link) = link {
            let program = std::mem::replace(&mut invocation.program, "sh".into());
            let wrapper = ["-c", WITH_LINK, name, request.model, &link, &program];
            invocation.args.splice(..0, wrapper.map(String::from));
        }
        if let Some(npu) = &self.npu {
            npu.set_environment(&mut invocation, request.engine_dir);
        }
        Ok(invocation)
    }

    fn read(&self, capture: &Capture) -> Result<Reading> {
        let mut facts = (self.spec.read)(capture)?;
        (facts.program, facts.runtime, facts.exit) = (
            Some(self.spec.program),
            Some(self.info.runtime),
            Some(capture.exit),
        );
        let is_loaders =
            |line: &&Evidence| CANNOT_START.iter().any(|words| line.text.contains(words));
        if let Some(line) = facts
            .errors
            .best_line
            .as_ref()
            .filter(is_loaders)
            .or(facts.ignored_flags.as_ref())
        {
            return Err(Fault::Unusable(format!(
                "{} did not run as asked: {}",
                self.info.name, line.text
            ))
            .into());
        }
        let result = capture
            .result
            .filter(|_| capture.exit == Exit::Code(0))
            .map(std::fs::read)
            .transpose()?;
        if let Some(result) = result.as_deref().and_then(parse::read_result_file) {
            let run_failed = facts.errors.step >= Some(parse::Step::Invoke);
            (facts.figures, facts.figure_lines) = (result.figures, result.figure_lines);
            (facts.loaded, facts.produced_output) = (Some(true), Some(!run_failed));
        }
        if self.lacks_cache.get() {
            facts.stated.cache = Some(CacheState::Disabled);
        }
        let mut reading = Reading {
            facts,
            ..Reading::default()
        };
        if self.spec.program == Program::LitertBenchmarkModel {
            reading.report.npu_power_mode = self.npu.as_ref().and_then(Npu::benchmark_power_mode);
        }
        Ok(reading)
    }
}
