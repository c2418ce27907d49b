//! Our own runner, around a runtime's library.

use anyhow::Result;

use super::npu::Npu;
use super::onnxruntime::{self, Library};
use super::{Capabilities, Capture, Engine, Invocation, Need, Request};
use crate::model::Format;
use crate::parse::{self, Reading};
use crate::plan::HostFile;
use crate::record::{Accelerator, EngineInfo, Precision, Runtime};
use crate::runner::wire::{Backend, Family, Job, START_WORD};
use crate::runtime::{builds, digest, library};
use crate::transport::Fault;

pub const NAME: &str = "builtin";
const PROGRAM: &str = "bench-runner";

pub struct Builtin {
    info: EngineInfo,
    files: Vec<HostFile>,
    library_name: String,
    npu: Option<Npu>,
}

impl Builtin {
    pub fn prepare(need: &Need, npu: Option<Npu>) -> Result<Self> {
        let program = super::obtain_runner::runner(need)?;
        let runtime = match need.cell.subject.model.format() {
            Format::Litertlm => Runtime::LitertLm,
            Format::Onnx => Runtime::Onnxruntime,
            _ => Runtime::Litert,
        };
        let Library {
            file,
            beside,
            version,
        } = match runtime {
            Runtime::Onnxruntime => match onnxruntime::own_library(need)? {
                Some(own) => own,
                None => pinned_library(need, builds::versions_of(Family::OnnxRuntime)[0])?,
            },
            _ => pinned_library(need, need.cell.runtime_version)?,
        };
        let sha256 = digest::sha256_of(&program)?;
        let info = EngineInfo {
            name: NAME.to_owned(),
            sha256: Some(sha256.clone()),
            runtime,
            runtime_version: version,
            runtime_sha256: Some(file.sha256.clone()),
            vendor_sdk: npu.as_ref().map(Npu::vendor_sdk),
            browser: None,
        };
        let library_name = file.name.clone();
        let mut files = vec![
            HostFile {
                path: program,
                sha256,
                name: PROGRAM.to_owned(),
                executable: true,
            },
            file,
        ];
        files.extend(beside);
        files.extend(npu.iter().flat_map(|npu| npu.files.clone()));
        Ok(Self {
            npu,
            info,
            files,
            library_name,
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

    fn invocation(&self, request: &Request) -> Result<Invocation> {
        let (engine_dir, scratch) = (request.engine_dir, request.scratch);
        let job = job(
            request,
            self.info.runtime,
            format!("{engine_dir}/{}", self.library_name),
        );
        let job_file = format!("{scratch}/job.json");
        let mut invocation = Invocation {
            program: format!("{engine_dir}/{PROGRAM}"),
            args: vec![START_WORD.to_owned(), job_file.clone()],
            writes: vec![(job_file, serde_json::to_vec(&job)?)],
            result: Some(job.report),
            ..Invocation::default()
        };
        if let Some(npu) = &self.npu {
            npu.set_environment(&mut invocation, engine_dir);
        }
        Ok(invocation)
    }

    fn read(&self, capture: &Capture) -> Result<Reading> {
        read(capture, self.info.runtime)
    }
}

fn pinned_library(need: &Need, version: &str) -> Result<Library> {
    let platform = need.device.platform.to_string();
    let what = format!("runtime {version} for {platform}");
    let progress = &mut |received, expected| (need.progress)(&what, received, expected);
    let build = library::fetch(version, &platform, need.cancel, progress)?;
    Ok(Library {
        file: HostFile::of(&build.path())?,
        beside: Vec::new(),
        version: build.version.clone(),
    })
}

/// The browser engine's page takes the same job, and gives the same report.
pub fn job(request: &Request, runtime: Runtime, library: String) -> Job {
    let Request {
        conditions,
        engine_dir,
        scratch,
        ..
    } = request;
    Job {
        family: match runtime.native() {
            Runtime::Onnxruntime => Family::OnnxRuntime,
            _ => Family::Litert,
        },
        library,
        model: request.model.to_owned(),
        report: format!("{scratch}/report.json"),
        backend: match conditions.accelerator {
            Accelerator::Cpu => Backend::Cpu,
            Accelerator::Gpu => Backend::Gpu,
            _ => Backend::Npu,
        },
        threads: conditions.threads,
        fp32: conditions
            .precision
            .map(|precision| precision == Precision::Fp32),
        cache_dir: request.cache_dir.map(String::from),
        npu_library_dir: (conditions.accelerator == Accelerator::Npu)
            .then(|| engine_dir.to_string()),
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
    Ok(reading)
}
