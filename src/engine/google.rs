//! What the engines for Google's programs share. Each program's own file fills in a [`Spec`].

use anyhow::{Result, anyhow, ensure};

use super::flags::Flags;
use super::npu::Npu;
use super::obtain::{self, Obtained, Published};
use super::{Capabilities, Capture, Engine, Invocation, Need, Request};
use crate::device::Platform;
use crate::parse::{self, Facts, Program, Reading};
use crate::plan::{Cell, HostFile};
use crate::record::{Conditions, EngineInfo, Evidence, Exit, Runtime};
use crate::runtime::builds;
use crate::transport::Fault;

/// Starts a command after linking `$1` as `$2`.
const WITH_LINK: &str = r#"ln -sf "$1" "$2" && shift 2 && exec "$@""#;
/// A loader's last words on a program that it cannot start.
const CANNOT_START: [&str; 2] = [
    "CANNOT LINK EXECUTABLE",
    "error while loading shared libraries",
];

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
    /// The conditions under which it would run the cell, or why it cannot.
    pub fn conditions_for(&self, cell: &Cell) -> Result<Conditions> {
        let name = self.program.name();
        ensure!(
            cell.subject.is_language_model() == (self.program.runtime() == Some(Runtime::LitertLm)),
            "{name} cannot run {}; `--engine google` chooses a program for each format",
            cell.subject.info.artifact
        );
        ensure!(
            cell.subject.inputs.is_empty(),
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

pub struct Google {
    spec: &'static Spec,
    info: EngineInfo,
    conditions: Conditions,
    /// A program of this computer's that is started where it is.
    installed: Option<String>,
    files: Vec<HostFile>,
    npu: Option<Npu>,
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
            vendor_sdk: npu.as_ref().map(|npu| npu.vendor_sdk.clone()),
            browser: None,
        };
        Ok(Self {
            spec,
            info,
            conditions,
            installed,
            files,
            npu,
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
            .trouble
            .telling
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
            let run_failed = facts.trouble.step >= Some(parse::Step::Invoke);
            (facts.figures, facts.figure_lines) = (result.figures, result.figure_lines);
            (facts.loaded, facts.produced_output) = (Some(true), Some(!run_failed));
        }
        Ok(Reading {
            facts,
            ..Reading::default()
        })
    }
}

/// For a program that prints nothing but its own lines.
pub fn read_log(capture: &Capture) -> Result<Facts> {
    Ok(parse::read_launch(std::fs::File::open(capture.log)?)?)
}
