//! LiteRT for `.tflite` models, and LiteRT-LM for `.litertlm` bundles.
#![allow(unsafe_code)]

pub(crate) mod api;
mod compiled;
pub(crate) mod interpreter;
mod language;
mod lm_engine;
mod model;
mod options;
pub(crate) mod pieces;
mod profiler;
mod scoring;

use super::graph::Session;
use super::journal::Journal;
use super::wire::{Backend, GraphTask, INTERPRETER_BEGINS, Job, Report, Stage, Task};
use super::{Result, graph, nodes, opencl};
use compiled::CompiledSession;
use interpreter::Interpreter;
use model::{Model, Signature};

pub fn run(job: &Job, journal: &mut Journal) -> Result {
    // Only the most verbose level prints the lines that say where each node went.
    // SAFETY: the function takes any level.
    unsafe { api::litert_lm_set_min_log_level(0)? };
    match &job.task {
        Task::Graph(task) => run_graph(job, task, journal),
        Task::Language(task) => language::run(job, task, journal),
    }
}

fn run_graph(job: &Job, task: &GraphTask, journal: &mut Journal) -> Result {
    if let Some(node_task) = &task.nodes {
        let opener = journal.start_up(Stage::Load, || pieces::PieceOpener::new(job))?;
        return nodes::check(&opener, &job.model, task, node_task, journal);
    }
    let model = journal.start_up(Stage::Load, || Model::load(job))?;
    let compiled = journal.start_up(Stage::Compile, || model.compile(job))?;
    journal.report.npu_power_mode = options::npu_power_mode(job).map(|mode| mode.name.to_owned());
    note_gpu(job, journal);

    journal.enter(Stage::Invoke)?;
    let signature = model.signature(task.signature.as_deref())?;
    let session = journal.start_up(Stage::Invoke, || {
        CompiledSession::open(&compiled, &signature, task)
    });
    // Asked only now, because a new input shape makes the delegate choose its nodes again.
    journal.report.all_off_cpu = compiled.all_off_cpu().ok();
    let session = session.and_then(|session| {
        graph::run_samples(&session, task, &mut journal.report)?;
        // An output that is sized as the model runs leaves our buffer unwritten, and only the next
        // inference says so. The GPU's delegate refuses such a model outright.
        if job.backend != Backend::Gpu {
            session.infer()?;
        }
        Ok(session)
    });
    let error = match session {
        Ok(session) => return graph::measure(&session, job.effort, journal),
        Err(error) if job.backend != Backend::Cpu => return Err(error),
        Err(error) => error,
    };
    compiled.close()?;
    // A model that fails in both is reported by its failure as a compiled model.
    let (interpreter, report) = start_interpreter(job, task, &signature).map_err(|_| error)?;
    journal.report = report;
    graph::measure(&interpreter, job.effort, journal)
}

/// A compiled model needs the size of every buffer before it runs. The classic interpreter also
/// runs models with strings, or with outputs whose shapes are computed.
fn start_interpreter(
    job: &Job,
    task: &GraphTask,
    signature: &Signature,
) -> Result<(Interpreter, Report)> {
    eprintln!("\n{INTERPRETER_BEGINS}");
    let mut journal = Journal::new(&job.report);
    let interpreter =
        journal.start_up(Stage::Invoke, || Interpreter::open(job, task, signature))?;
    graph::run_samples(&interpreter, task, &mut journal.report)?;
    journal.report.used_interpreter = true;
    Ok((interpreter, journal.report))
}

fn note_gpu(job: &Job, journal: &mut Journal) {
    if job.backend == Backend::Gpu {
        journal.report.gpu = opencl::gpu().ok();
    }
}
