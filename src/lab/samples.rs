//! The samples of one cell, and the logs that are stored with them.

use std::path::PathBuf;

use super::launch::LaunchResult;
use crate::record::{Audit, Evidence, Metric, Sample};

#[derive(Default)]
pub struct Samples {
    /// In launch order, retaken ones included.
    pub all: Vec<Sample>,
    /// Files on this computer, each with its name in the measurement's folder.
    pub files: Vec<(String, PathBuf)>,
}

impl Samples {
    /// Adds a launch as a sample. Returns its audit, and the log lines behind its figures.
    pub fn add(&mut self, mut launch: LaunchResult, round: u32) -> (Audit, Vec<Evidence>) {
        let log = self.attach(&format!("launch-{}", self.all.len() + 1), &mut launch);
        let LaunchResult {
            reading,
            audit,
            mut sample,
            ..
        } = launch;
        let mut figure_lines = Vec::new();
        if audit.runs {
            let start_up = match round {
                0 => Metric::InitColdMs,
                _ => Metric::InitWarmMs,
            };
            (sample.figures).extend(reading.report.init_ms.map(|ms| (start_up, ms)));
            figure_lines = reading.facts.figure_lines;
            cite(&mut figure_lines, &log);
        }
        self.all.push(Sample {
            round,
            log: Some(log),
            ..sample
        });
        (audit, figure_lines)
    }

    /// Keeps a launch's files under the name `stem`. Returns the name of its log.
    pub fn attach(&mut self, stem: &str, launch: &mut LaunchResult) -> String {
        let named = |(extension, file)| (format!("{stem}.{extension}"), file);
        self.files.extend(launch.files.drain(..).map(named));
        let log = format!("{stem}.log");
        cite(&mut launch.audit.evidence, &log);
        log
    }
}

fn cite(lines: &mut [Evidence], log: &str) {
    for line in lines.iter_mut().filter(|line| line.line.is_some()) {
        line.log.get_or_insert_with(|| log.to_owned());
    }
}
