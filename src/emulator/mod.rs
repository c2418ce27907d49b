//! The child process that runs a `.tflite` model on Qualcomm's emulator of an NPU.
//!
//! No x86-64 build of LiteRT's dispatch library is published. So the compiled model runs in LiteRT's
//! interpreter, where each `DISPATCH_OP` is a custom op of ours. That op hands its partition to ONNX
//! Runtime's QNN provider, which is Qualcomm's documented way to the emulator.

mod dispatch_op;
mod partition;
mod pieces;
mod session;
mod setup;
mod wrapper;

use std::path::Path;

use crate::runner::journal::Journal;
use crate::runner::wire::{Effort, Job, Stage, Task};
use crate::runner::{self, Result, graph, nodes};
use pieces::EmulatorOpener;
use session::Emulator;
pub use setup::Setup;

/// The first argument that makes `bench` the emulator. The job's file and a [`Setup`]'s follow.
pub const START_WORD: &str = "__emulator";

/// Runs a job and ends the process, if it was started as the emulator. Otherwise returns.
pub fn serve_if_asked() {
    let args = Vec::from_iter(std::env::args_os().skip(1));
    if let [word, job, setup] = args.as_slice()
        && word == START_WORD
    {
        let work = |job: &Job, journal: &mut Journal| run(job, Path::new(setup), journal);
        runner::serve_and_exit(Path::new(job), &work);
    }
}

fn run(job: &Job, setup: &Path, journal: &mut Journal) -> Result {
    let setup = serde_json::from_slice(&std::fs::read(setup)?)?;
    let emulator = Emulator::start(setup, job)?;
    let Task::Graph(task) = &job.task else {
        return Err("the emulator does not run language model bundles".into());
    };
    if let Some(node_task) = &task.nodes {
        let opener = EmulatorOpener::new(&emulator, job)?;
        return nodes::check(&opener, &job.model, task, node_task, journal);
    }
    journal.enter(Stage::Compile)?;
    let compiled = emulator.compile(Path::new(&job.model))?;
    journal.enter(Stage::Invoke)?;
    let session = emulator.open(compiled, task)?;
    graph::run_samples(&session, task, &mut journal.report)?;
    graph::measure(&session, Effort::Once, journal)
}
