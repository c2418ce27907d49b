//! Runs a `.litertlm` bundle: the timed turns, and then the checks.

mod checks;
mod decoder;
mod logits;
mod turns;

use super::lm_engine::{Engine, Mode};
use crate::runner::journal::Journal;
use crate::runner::wire::{Backend, CHECK_BEGINS, Job, LanguageTask, Stage};
use crate::runner::{Result, webgpu_race};

pub fn run(job: &Job, task: &LanguageTask, journal: &mut Journal) -> Result {
    if let Some(task) = &task.logits {
        return logits::run(job, task, journal);
    }
    // Timed by our clock, since the runtime's own figure adds up phases that overlap.
    let engine = journal.start_up(Stage::CreateEngine, || {
        Engine::create(job, task, Mode::Benchmark)
    })?;
    super::note_gpu(job, journal);

    journal.enter(Stage::Invoke)?;
    turns::measure(&engine, task, job.effort, &mut journal.report)?;
    journal.end_measurement();
    let Some(check) = &task.check else {
        return Ok(());
    };

    journal.enter(Stage::Check)?;
    eprintln!("\n{CHECK_BEGINS}");
    engine.close()?;
    if job.backend == Backend::Gpu {
        webgpu_race::prevent_from_now_on();
    }
    checks::run(job, task, check, journal)
}
