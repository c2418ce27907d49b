//! Qualcomm's emulator of an NPU, on this computer. It gives placement and outputs, and no figure.

use anyhow::{Context, Result, ensure};

use super::builtin::{self, pinned_library};
use super::interface::{Capabilities, Capture, Engine, Invocation, LaunchRequest, Need};
use super::npu::check_precompiled;
use crate::compile::{ACCEPT_VARIABLE, Compiler, LITERT, QUALCOMM};
use crate::emulator::{self, Setup};
use crate::files::HostFile;
use crate::model::Format;
use crate::parse::Reading;
use crate::plan::chips::Soc;
use crate::plan::profile::Profile;
use crate::plan::{Cell, NpuChoice};
use crate::record::{Accelerator, EngineInfo, Runtime};
use crate::runner::wire::{Backend, Effort, Provider, RuntimeFamily, START_WORD};
use crate::runtime::builds;

pub const NAME: &str = "emulator";

pub struct Emulator {
    info: EngineInfo,
    /// `bench` itself.
    program: String,
    /// The library of the model's own runtime.
    library: String,
    setup: Setup,
    /// They are used where they lie, and are listed so that a change to one is noticed.
    files: Vec<HostFile>,
}

/// Refuses a cell that the emulator cannot run.
pub fn check(cell: &Cell, profile: &Profile) -> Result<()> {
    let artifact = &cell.subject.info.artifact;
    ensure!(
        cell.engine.as_deref().is_none_or(|name| name == NAME),
        "--emulate has an engine of its own, so leave --engine out"
    );
    ensure!(
        cell.conditions.accelerator != Accelerator::Gpu,
        "--emulate emulates an NPU and no GPU, so leave --accelerator out"
    );
    ensure!(
        !cell.subject.is_language_model(),
        "{artifact} is a language model's bundle, and the emulator runs only .tflite and .onnx models: LiteRT-LM reaches an NPU through a dispatch library that Qualcomm has for phones only"
    );
    check_precompiled(&cell.subject, emulated(profile)?.soc.name)
}

fn emulated(profile: &Profile) -> Result<NpuChoice> {
    let soc = profile.npu.soc.as_deref().and_then(Soc::named);
    Ok(NpuChoice {
        soc: soc.context("the emulator's profile names no chip")?,
        source: profile.npu.clone(),
    })
}

impl Emulator {
    pub fn prepare(need: &Need) -> Result<Self> {
        // The command line asks before anything is measured.
        ensure!(
            !QUALCOMM.awaits_consent(),
            "Qualcomm's licence has not been accepted; set {ACCEPT_VARIABLE}=1"
        );
        for package in [&LITERT, &QUALCOMM] {
            let what = package.label();
            let progress = &mut |received, expected| (need.progress)(&what, received, expected);
            package.fetch(need.cancel, progress)?;
        }
        let choice = emulated(need.profile)?;
        let compiler = Compiler::of(&choice)?;
        let onnx_version = builds::versions_of(RuntimeFamily::OnnxRuntime)[0];
        let onnx_runtime = pinned_library(need, onnx_version)?;
        let onnx_path = onnx_runtime.file.path.display().to_string();
        let (runtime, library) = match need.cell.subject.model.format() {
            Format::Onnx => (Runtime::Onnxruntime, onnx_runtime),
            _ => (
                Runtime::Litert,
                pinned_library(need, need.cell.runtime_version)?,
            ),
        };
        let program = HostFile::of(&std::env::current_exe()?)?;
        let backend = HostFile::of(&QUALCOMM.contents().join("libQnnHtp.so"))?;
        Ok(Self {
            info: EngineInfo {
                sha256: Some(program.sha256.clone()),
                runtime_sha256: Some(library.file.sha256.clone()),
                vendor_sdk: Some(compiler.sdk.clone()),
                ..EngineInfo::named(NAME, runtime, &library.version.unwrap_or_default())
            },
            program: program.path.display().to_string(),
            library: library.file.path.display().to_string(),
            setup: Setup {
                compiler,
                onnx_runtime: onnx_path,
                provider: provider(choice.soc, &backend),
            },
            files: vec![library.file, backend],
        })
    }
}

fn provider(soc: Soc, backend: &HostFile) -> Provider {
    let library = QUALCOMM.contents().join("libonnxruntime_providers_qnn.so");
    let number = soc.emulator_number().unwrap_or_default();
    Provider {
        name: "QNNExecutionProvider".to_owned(),
        library: library.display().to_string(),
        options: vec![
            ("backend_path".into(), backend.path.display().to_string()),
            ("soc_model".into(), number.to_string()),
        ],
    }
}

impl Engine for Emulator {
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
            is_untimed: true,
            ..Capabilities::default()
        }
    }

    fn invocation(&self, request: &LaunchRequest) -> Result<Invocation> {
        let mut job = builtin::job(request, self.info.runtime, self.library.clone());
        job.effort = Effort::Once;
        job.npu_library_dir = None;
        let job_file = format!("{}/job.json", request.scratch);
        let mut args = vec![START_WORD.to_owned(), job_file.clone()];
        let mut writes = Vec::new();
        match (job.backend, job.family) {
            (Backend::Npu, RuntimeFamily::OnnxRuntime) => {
                job.npu_provider = Some(self.setup.provider.clone());
            }
            (Backend::Npu, RuntimeFamily::Litert) => {
                let setup_file = format!("{}/emulator.json", request.scratch);
                args = vec![
                    emulator::START_WORD.to_owned(),
                    job_file.clone(),
                    setup_file.clone(),
                ];
                writes.push((setup_file, serde_json::to_vec(&self.setup)?));
            }
            // The reference on the CPU is the runner's usual work.
            _ => {}
        }
        writes.push((job_file, serde_json::to_vec(&job)?));
        Ok(Invocation {
            program: self.program.clone(),
            args,
            writes,
            result: Some(job.report),
            ..Invocation::default()
        })
    }

    fn read(&self, capture: &Capture) -> Result<Reading> {
        let mut reading = builtin::read(capture, self.info.runtime)?;
        reading.facts.figures.clear();
        reading.facts.figure_lines.clear();
        reading.report.figures.clear();
        reading.report.init_ms = None;
        Ok(reading)
    }
}
