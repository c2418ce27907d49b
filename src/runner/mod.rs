//! The program that runs on the device. All runtime FFI is here.
//!
//! It imports nothing else of ours, so `bench runtime build` can compile this folder alone.

mod graph;
mod inputs;
mod language;
mod library;
mod litert;
mod litert_lm;
mod process;
mod profiler;
mod timing;
#[doc(hidden)]
pub mod wire;

use std::error::Error;
use std::path::{Path, PathBuf};

use library::Library;
use wire::{Job, Report, Stage, Task};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Runs a job and ends the process, if it was started as a runner. Otherwise returns.
pub fn serve_if_asked() {
    let mut args = std::env::args_os().skip(1);
    if let (Some(word), Some(job)) = (args.next(), args.next())
        && word == wire::START_WORD
    {
        let outcome = serve(Path::new(&job));
        if let Err(error) = &outcome {
            eprintln!("bench-runner: {error}");
        }
        process::exit_at_once(i32::from(outcome.is_err()));
    }
}

fn serve(job: &Path) -> Outcome {
    let job: Job = serde_json::from_slice(&std::fs::read(job)?)
        .map_err(|error| format!("this runner and bench are of different versions: {error}"))?;
    let mut journal = Journal {
        path: job.report.clone().into(),
        report: Report::default(),
    };
    let outcome = Library::open(&job.library).and_then(|library| match &job.task {
        Task::Graph(task) => graph::run(&library, &job, task, &mut journal),
        Task::Language(task) => language::run(&library, &job, task, &mut journal),
    });
    match &outcome {
        Ok(()) => journal.report.stage = Stage::Done,
        Err(error) => journal.report.error = Some(error.to_string()),
    }
    journal.save()?;
    outcome
}

/// The report, saved at every stage so that a crash or a hang still says how far the job came.
struct Journal {
    path: PathBuf,
    report: Report,
}

impl Journal {
    fn enter(&mut self, stage: Stage) -> Outcome {
        self.report.stage = stage;
        self.save()
    }

    /// Ends the measured part of the job.
    fn conclude(&mut self) {
        if let Some(peak) = process::peak_memory_mb() {
            self.report.note("peak_mem_mb", peak);
        }
        let init = self.report.init_ms.as_ref().map(|ms| ("init_ms", ms));
        let figures = self
            .report
            .figures
            .iter()
            .map(|(name, value)| (name.as_str(), value));
        let words: Vec<_> = figures
            .chain(init)
            .map(|(name, value)| format!("{name}={}", *value as f32))
            .collect();
        eprintln!("\n{} {}", wire::FIGURES_BEGIN, words.join(" "));
    }

    fn save(&self) -> Outcome {
        let partial = self.path.with_extension("partial");
        std::fs::write(&partial, serde_json::to_vec_pretty(&self.report)?)?;
        Ok(std::fs::rename(partial, &self.path)?)
    }
}
