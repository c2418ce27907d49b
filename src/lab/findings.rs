//! What a cell's launches have shown so far, and the logs that are stored with it.

use std::path::PathBuf;

use super::launch::LaunchResult;
use crate::parse::Reading;
use crate::record::display::counted;
use crate::record::{
    Accelerator, Audit, CacheState, Conditions, Evidence, GpuAdapter, GpuApi, Metric, Sample,
    Sustained,
};
use crate::runner::wire::Stage;

/// The measurement keeps every sample; its evidence quotes only this many.
const MAX_QUOTED_SAMPLES: u32 = 12;

pub struct CellFindings {
    /// The conditions that the first launch really had.
    pub conditions: Conditions,
    pub audit: Audit,
    /// In launch order, retaken ones included.
    pub samples: Vec<Sample>,
    pub sustained: Option<Sustained>,
    /// Files on this computer, each with its name in the measurement's folder.
    pub files: Vec<(String, PathBuf)>,
}

impl CellFindings {
    pub fn new(conditions: Conditions) -> Self {
        Self {
            conditions,
            audit: Audit::default(),
            samples: Vec::new(),
            sustained: None,
            files: Vec::new(),
        }
    }

    /// The first launch gives the verdict. `discarded` are the throttled launches before it.
    pub fn add_first(&mut self, mut launch: LaunchResult, discarded: Vec<LaunchResult>) {
        self.observe(&launch.reading, &mut launch.audit);
        self.add_discarded(discarded, 0);
        let dropped_try = launch.dropped_try.take();
        self.audit = self.add(launch, 0).0;
        self.note_dropped_try(dropped_try);
    }

    pub fn add_timed(&mut self, launch: LaunchResult, discarded: Vec<LaunchResult>, round: u32) {
        self.add_discarded(discarded, round);
        self.note_dropped_try(launch.dropped_try.clone());
        let (audit, figure_lines) = self.add(launch, round);
        if !audit.runs {
            self.fail_late(audit);
        } else if (audit.delegated_ops, audit.full_delegation)
            != (self.audit.delegated_ops, self.audit.full_delegation)
            && audit.delegated_ops.is_some()
        {
            self.warn(format!("the placement in sample {round} differs from that of the first launch, which is the one shown"));
        }
        if round <= MAX_QUOTED_SAMPLES {
            self.audit.evidence.extend(figure_lines);
        }
    }

    fn note_dropped_try(&mut self, error: Option<String>) {
        if let Some(error) = error {
            self.warn(format!(
                "a launch was dropped and repeated, because WebGPU skipped work in it: {error}"
            ));
        }
    }

    /// Notes what the launch really had, which may differ from what it was asked for.
    fn observe(&mut self, reading: &Reading, audit: &mut Audit) {
        let report = &reading.report;
        if report.stage >= Stage::Check {
            self.conditions.affinity.clone_from(&report.affinity);
        }
        (self.conditions.npu_power_mode).clone_from(&report.npu_power_mode);
        if report.used_interpreter || reading.facts.stated.cache == Some(CacheState::Disabled) {
            self.conditions.cache = Some(CacheState::Disabled);
        }
        if self.conditions.accelerator == Accelerator::Gpu {
            self.conditions.gpu_api = reading.facts.gpu_api;
        }
        // The runner asks OpenCL for its device, whichever interface the runtime then uses.
        if self.conditions.gpu_api == Some(GpuApi::OpenCl)
            && let Some(gpu) = &report.gpu
        {
            audit.gpu_adapter = Some(GpuAdapter {
                name: gpu.name.clone(),
                software: gpu.software,
                driver: Some(gpu.driver.clone()),
            });
        }
    }

    fn add_discarded(&mut self, launches: Vec<LaunchResult>, round: u32) {
        for mut launch in launches {
            launch.sample.discarded = true;
            self.add(launch, round);
        }
    }

    /// Adds a launch as a sample. Returns its audit, and the log lines behind its figures.
    fn add(&mut self, mut launch: LaunchResult, round: u32) -> (Audit, Vec<Evidence>) {
        let log = self.attach(&format!("launch-{}", self.samples.len() + 1), &mut launch);
        let reading = launch.reading;
        let audit = launch.audit;
        let mut sample = launch.sample;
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
        self.samples.push(Sample {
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

    /// A model that fails one launch in six has failed. What the earlier launches found out about
    /// its output still holds.
    pub fn fail_late(&mut self, failed: Audit) {
        let earlier = std::mem::replace(&mut self.audit, failed);
        let audit = &mut self.audit;
        audit.parity = earlier.parity;
        audit.quality = earlier.quality;
        audit.generation = earlier.generation;
        audit.profile = earlier.profile;
        audit.sections = earlier.sections;
        audit.stated_check = earlier.stated_check;
        audit.output_check_reason = earlier.output_check_reason;
        audit.gpu_adapter = earlier.gpu_adapter;
        let own_caveats = std::mem::replace(&mut audit.caveats, earlier.caveats);
        own_caveats.into_iter().for_each(|caveat| self.warn(caveat));
        if earlier.failure_class.is_some()
            && let Some(error) = earlier.error
        {
            self.warn(format!("before it failed, its output was wrong: {error}"));
        }
        let samples = self.samples.iter();
        let good = samples.filter(|sample| !sample.figures.is_empty()).count();
        let good = counted(good, "sample");
        self.warn(format!("the failure came after {good} that ran"));
    }

    pub fn warn(&mut self, caveat: impl Into<String>) {
        let caveat = caveat.into();
        if !self.audit.caveats.contains(&caveat) {
            self.audit.caveats.push(caveat);
        }
    }
}

fn cite(lines: &mut [Evidence], log: &str) {
    for line in lines.iter_mut().filter(|line| line.line.is_some()) {
        line.log.get_or_insert_with(|| log.to_owned());
    }
}
