//! The report, saved at every stage so that a crash or a hang still shows how far the job came.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::wire::{FIGURES_BEGIN, Report, Stage};
use super::{Result, process};

pub struct Journal {
    path: PathBuf,
    pub report: Report,
}

impl Journal {
    pub fn new(path: &str) -> Self {
        Self {
            path: path.into(),
            report: Report::default(),
        }
    }

    /// A path for a file that is needed only during this launch.
    pub fn path_beside(&self, name: &str) -> String {
        self.path.with_file_name(name).display().to_string()
    }

    pub fn enter(&mut self, stage: Stage) -> Result {
        self.report.stage = stage;
        self.save()
    }

    /// Enters `stage`, does `work`, and adds its time to the start-up time.
    pub fn start_up<T>(&mut self, stage: Stage, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.enter(stage)?;
        let started = Instant::now();
        let done = work()?;
        *self.report.init_ms.get_or_insert(0.0) += started.elapsed().as_secs_f64() * 1e3;
        Ok(done)
    }

    /// Ends the measured part of the job, and repeats its figures in the log.
    pub fn end_measurement(&mut self) {
        let report = &mut self.report;
        report.affinity = process::affinity();
        if let Some(peak) = process::peak_memory_mb() {
            report.note("peak_mem_mb", peak);
        }
        let init = report.init_ms.as_ref().map(|ms| ("init_ms", ms));
        let figures = (report.figures.iter()).map(|(name, value)| (name.as_str(), value));
        let words: Vec<_> = figures
            .chain(init)
            .map(|(name, value)| format!("{name}={}", *value as f32))
            .collect();
        eprintln!("\n{FIGURES_BEGIN} {}", words.join(" "));
    }

    pub fn save(&self) -> Result {
        replace_file(&self.path, &serde_json::to_vec_pretty(&self.report)?)
    }
}

/// Replaces a file, so that a crash never leaves half of it.
pub fn replace_file(path: &Path, contents: &[u8]) -> Result {
    let partial = path.with_extension("partial");
    std::fs::write(&partial, contents)?;
    // ext4 writes a file to the disk at once if it takes the place of another.
    let _ = std::fs::remove_file(path);
    Ok(std::fs::rename(partial, path)?)
}
