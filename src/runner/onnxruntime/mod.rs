//! ONNX Runtime, for `.onnx` models.
#![allow(unsafe_code)]

mod api;
mod session;

use std::ffi::c_int;
use std::ptr::null;

use super::ffi::{Handle, leaked, written};
use super::journal::Journal;
use super::wire::{Backend, Effort, Job, Stage, Task};
use super::{Result, graph};
use api::*;
use session::OnnxSession;

const VERBOSE: c_int = 0;
const WARNING: c_int = 2;

pub fn run(job: &Job, journal: &mut Journal) -> Result {
    let Task::Graph(task) = &job.task else {
        return Err("ONNX Runtime does not run language model bundles".into());
    };
    // One call both reads the model and gives its nodes to the providers.
    let stage = if job.backend == Backend::Cpu {
        Stage::Load
    } else {
        Stage::Compile
    };
    let handle = journal.start_up(stage, || create_session(job))?;
    journal.enter(Stage::Invoke)?;
    let session = OnnxSession::open(handle, task)?;
    graph::run_samples(&session, task, &mut journal.report)?;
    graph::measure(&session, job.effort, journal)
}

fn create_session(job: &Job) -> Result<Handle> {
    // Only a verbose session logs where its nodes went, and that logging would slow a timed one.
    let level = if job.effort == Effort::Once {
        VERBOSE
    } else {
        WARNING
    };
    let provider = match job.backend {
        Backend::Cpu => None,
        Backend::Gpu => Some(c"WebGPU"),
        Backend::Npu => Some(c"QNN"),
    };
    let path = leaked(&job.model)?;
    // SAFETY: no object is ever released, and the strings are never freed.
    unsafe {
        let environment = written(|out| CreateEnv(WARNING, c"bench".as_ptr(), out))?;
        DisableTelemetryEvents(environment)?;
        let options = written(|out| CreateSessionOptions(out))?;
        SetSessionLogSeverityLevel(options, level)?;
        if let Some(threads) = job.threads {
            SetIntraOpNumThreads(options, threads.try_into()?)?;
        }
        if let Some(provider) = provider {
            SessionOptionsAppendExecutionProvider(options, provider.as_ptr(), null(), null(), 0)?;
        }
        written(|out| CreateSession(environment, path, options, out))
    }
}
