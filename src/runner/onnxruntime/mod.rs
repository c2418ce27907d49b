//! ONNX Runtime, for `.onnx` models.

pub(crate) mod api;
pub(crate) mod environment;
pub(crate) mod session;

use super::journal::Journal;
use super::wire::{Backend, Effort, Job, Stage, Task};
use super::{Result, graph};
use environment::{Environment, SessionSettings};
use session::OnnxSession;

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
    let settings = SessionSettings {
        backend: job.backend,
        threads: job.threads,
        // Only a verbose session logs where its nodes went, and that logging would slow a timed one.
        is_verbose: job.effort == Effort::Once,
    };
    let handle = journal.start_up(stage, || {
        Environment::new(job.npu_provider.as_ref())?.load_file(&job.model, settings)
    })?;
    journal.enter(Stage::Invoke)?;
    let session = OnnxSession::open(handle, task)?;
    graph::run_samples(&session, task, &mut journal.report)?;
    graph::measure(&session, job.effort, journal)
}
