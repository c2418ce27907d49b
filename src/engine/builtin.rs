//! Our own runner, around a runtime's library.

use anyhow::Result;

use super::binary::{Binary, one_of_each_name};
use super::interface::{Capabilities, Capture, Engine, Invocation, LaunchRequest, Need};
use super::npu::Npu;
use super::{obtain_runner, onnxruntime};
use crate::fault::Fault;
use crate::files::HostFile;
use crate::model::Format;
use crate::parse::{self, Reading};
use crate::record::{Accelerator, EngineInfo, Precision, Runtime};
use crate::runner::wire::{Backend, Job, RuntimeFamily, START_WORD};
use crate::runtime::{builds, library};

pub const NAME: &str = "builtin";
const PROGRAM: &str = "bench-runner";

pub struct Builtin {
    info: EngineInfo,
    files: Vec<HostFile>,
    library_name: String,
    npu: Option<Npu>,
}

impl Builtin {
    pub fn prepare(need: &Need) -> Result<Self> {
        let (runtime, npu) = match need.cell.subject.model.format() {
            Format::Onnx => (Runtime::Onnxruntime, None),
            Format::Litertlm => (Runtime::LitertLm, Npu::prepare(need, None)?),
            _ => (Runtime::Litert, Npu::prepare(need, None)?),
        };
        let program = HostFile {
            name: PROGRAM.to_owned(),
            executable: true,
            ..HostFile::of(&obtain_runner::runner(need)?)?
        };
        let library = match family_of(runtime) {
            RuntimeFamily::Litert => pinned_library(need, need.cell.runtime_version)?,
            RuntimeFamily::OnnxRuntime => match onnxruntime::own_library(need)? {
                Some(own) => own,
                None => pinned_library(need, builds::versions_of(RuntimeFamily::OnnxRuntime)[0])?,
            },
        };
        if let Some(npu) = &npu {
            let version = need.cell.runtime_version;
            npu.check_for_runner(&need.profile.npu, version, Some(&library.file.path))?;
        }
        let npu_files = npu.iter().flat_map(|npu| npu.files.clone());
        let libraries = library.libraries.into_iter().chain(npu_files);
        Ok(Self {
            info: EngineInfo {
                name: NAME.to_owned(),
                sha256: Some(program.sha256.clone()),
                runtime,
                runtime_version: library.version.unwrap_or_else(|| "unknown".to_owned()),
                runtime_sha256: Some(library.file.sha256.clone()),
                vendor_sdk: npu.as_ref().map(Npu::vendor_sdk),
                browser: None,
            },
            library_name: library.file.name.clone(),
            files: one_of_each_name(libraries.chain([library.file, program])),
            npu,
        })
    }
}

impl Engine for Builtin {
    fn info(&self) -> &EngineInfo {
        &self.info
    }

    fn files(&self) -> &[HostFile] {
        &self.files
    }

    fn capabilities(&self) -> Capabilities {
        let is_onnx = self.info.runtime == Runtime::Onnxruntime;
        Capabilities {
            outputs: true,
            inputs: true,
            profile: !is_onnx,
            sustained: true,
            caches: !is_onnx,
            placement_launch: is_onnx,
            ..Capabilities::default()
        }
    }

    fn invocation(&self, request: &LaunchRequest) -> Result<Invocation> {
        let folder = request.engine_dir;
        let library = format!("{folder}/{}", self.library_name);
        let mut job = job(request, self.info.runtime, library);
        if job.backend == Backend::Npu {
            job.npu_options = self.npu.as_ref().and_then(|npu| npu.options.clone());
        }
        let job_file = format!("{}/job.json", request.scratch);
        Ok(Invocation {
            program: format!("{folder}/{PROGRAM}"),
            args: vec![START_WORD.to_owned(), job_file.clone()],
            env: (self.npu.iter().flat_map(|npu| npu.environment(folder))).collect(),
            writes: vec![(job_file, serde_json::to_vec(&job)?)],
            result: Some(job.report),
            keeps_stdout_apart: false,
        })
    }

    fn read(&self, capture: &Capture) -> Result<Reading> {
        read(capture, self.info.runtime)
    }
}

fn family_of(runtime: Runtime) -> RuntimeFamily {
    match runtime.native() {
        Runtime::Onnxruntime => RuntimeFamily::OnnxRuntime,
        _ => RuntimeFamily::Litert,
    }
}

pub fn pinned_library(need: &Need, version: &str) -> Result<Binary> {
    let platform = need.device.platform.to_string();
    let what = format!("runtime {version} for {platform}");
    let progress = &mut |received, expected| (need.progress)(&what, received, expected);
    let build = library::fetch(version, &platform, need.cancel, progress)?;
    Ok(Binary {
        file: HostFile::of(&build.path())?,
        libraries: Vec::new(),
        version: Some(build.version.clone()),
    })
}

pub fn report_path(request: &LaunchRequest) -> String {
    format!("{}/report.json", request.scratch)
}

/// The browser engine's page takes the same job, and gives the same report.
pub fn job(request: &LaunchRequest, runtime: Runtime, library: String) -> Job {
    let conditions = request.conditions;
    let is_npu = conditions.accelerator == Accelerator::Npu;
    Job {
        family: family_of(runtime),
        library,
        model: request.model.to_owned(),
        report: report_path(request),
        backend: match conditions.accelerator {
            Accelerator::Cpu => Backend::Cpu,
            Accelerator::Gpu => Backend::Gpu,
            _ => Backend::Npu,
        },
        threads: conditions.threads,
        fp32: conditions.precision.map(|asked| asked == Precision::Fp32),
        cache_dir: request.cache_dir.map(String::from),
        npu_library_dir: is_npu.then(|| request.engine_dir.to_owned()),
        npu_options: None,
        npu_provider: None,
        effort: request.effort,
        task: request.task.clone(),
    }
}

pub fn read(capture: &Capture, runtime: Runtime) -> Result<Reading> {
    let report = capture.result.map(std::fs::read).transpose()?;
    let log = std::fs::read(capture.log)?;
    let mut reading = parse::builtin::read(&log, report.as_deref(), capture.exit)
        .map_err(|error| Fault::Unusable(error.to_string()))?;
    reading.facts.runtime = Some(runtime.native());
    if reading.facts.npu.on_cpu_device.is_some() {
        // The audit drops the figures. These times would pass for the NPU's too.
        reading.report.init_ms = None;
        reading.report.rates.clear();
        reading.report.kernels.clear();
    }
    Ok(reading)
}
