//! The program that runs on the device. All calls into a runtime are here.
//!
//! It imports nothing else of ours, so `bench runtime build` can compile this folder alone.
//! A runtime family is one folder, which implements [`graph::Session`].

pub(crate) mod ffi;
pub(crate) mod graph;
pub(crate) mod journal;
pub(crate) mod litert;
pub(crate) mod nodes;
pub(crate) mod onnxruntime;
mod opencl;
mod process;
pub mod seeded;
mod timing;
pub(crate) mod values;
#[doc(hidden)]
pub mod webgpu_race;
#[doc(hidden)]
pub mod wire;

use std::error::Error;
use std::path::Path;

use journal::Journal;
use wire::{Job, RuntimeFamily, Stage};

pub(crate) type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Runs a job and ends the process, if it was started as a runner. Otherwise returns.
pub fn serve_if_asked() {
    let mut args = std::env::args_os().skip(1);
    if let (Some(word), Some(job)) = (args.next(), args.next())
        && word == wire::START_WORD
    {
        serve_and_exit(Path::new(&job), &|job, journal| match job.family {
            RuntimeFamily::Litert => litert::run(job, journal),
            RuntimeFamily::OnnxRuntime => onnxruntime::run(job, journal),
        });
    }
}

/// Does a job's work, once its runtime is loaded.
type Work<'a> = &'a dyn Fn(&Job, &mut Journal) -> Result;

pub(crate) fn serve_and_exit(job: &Path, work: Work) -> ! {
    let result = serve(job, work);
    if let Err(error) = &result {
        eprintln!("bench-runner: {error}");
    }
    process::exit_at_once(i32::from(result.is_err()))
}

fn serve(job: &Path, work: Work) -> Result {
    let job: Job = serde_json::from_slice(&std::fs::read(job)?)
        .map_err(|error| format!("this runner and bench are of different versions: {error}"))?;
    let mut journal = Journal::new(&job.report);
    let result = ffi::load_runtime(&job.library).and_then(|()| work(&job, &mut journal));
    match &result {
        Ok(()) => journal.report.stage = Stage::Done,
        Err(error) => journal.report.error = Some(error.to_string()),
    }
    journal.save()?;
    result
}
