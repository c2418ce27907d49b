//! Our own runner, around Google's library.

use anyhow::Result;

use super::npu::Npu;
use super::{Capabilities, Capture, Engine, Invocation, Need, Request};
use crate::parse::{self, Reading};
use crate::plan::HostFile;
use crate::record::{Accelerator, EngineInfo, Precision, Runtime};
use crate::runner::wire::{Backend, Family, Job, START_WORD};
use crate::runtime::{digest, library};
use crate::transport::Fault;

pub const NAME: &str = "builtin";
const PROGRAM: &str = "bench-runner";

pub struct Builtin {
    info: EngineInfo,
    files: Vec<HostFile>,
    library_name: &'static str,
    npu: Option<Npu>,
}

impl Builtin {
    pub fn prepare(need: &Need, npu: Option<Npu>) -> Result<Self> {
        let (platform, version) = (need.device.platform.to_string(), need.cell.runtime_version);
        let program = super::obtain_runner::runner(need)?;
        let what = format!("runtime {version} for {platform}");
        let build = library::fetch(
            version,
            &platform,
            need.cancel,
            &mut |received, expected| (need.progress)(&what, received, expected),
        )?;
        let sha256 = digest::sha256_of(&program)?;
        let info = EngineInfo {
            name: NAME.to_owned(),
            sha256: Some(sha256.clone()),
            runtime: if need.cell.subject.is_language_model() {
                Runtime::LitertLm
            } else {
                Runtime::Litert
            },
            runtime_version: build.version.clone(),
            runtime_sha256: Some(build.library_sha256.clone()),
            vendor_sdk: npu.as_ref().map(|npu| npu.vendor_sdk.clone()),
            browser: None,
        };
        let library_name = build.library_name();
        let mut files = vec![
            HostFile {
                path: program,
                sha256,
                name: PROGRAM.to_owned(),
                executable: true,
            },
            HostFile {
                path: build.path(),
                sha256: build.library_sha256.clone(),
                name: library_name.to_owned(),
                executable: false,
            },
        ];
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
        Capabilities {
            outputs: true,
            inputs: true,
            profile: true,
            sustained: true,
            caches: true,
            ..Capabilities::default()
        }
    }

    fn invocation(&self, request: &Request) -> Result<Invocation> {
        let Request {
            conditions,
            engine_dir,
            scratch,
            ..
        } = request;
        let job = Job {
            family: Family::Litert,
            library: format!("{engine_dir}/{}", self.library_name),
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
        };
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
        let report = capture.result.map(std::fs::read).transpose()?;
        let log = std::fs::read(capture.log)?;
        let mut reading = parse::builtin::read(&log, report.as_deref(), capture.exit)
            .map_err(|error| Fault::Unusable(error.to_string()))?;
        reading.facts.runtime = Some(self.info.runtime);
        Ok(reading)
    }
}
