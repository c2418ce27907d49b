//! A cell while it is measured: its launches so far, and the measurement that they make.

use std::path::PathBuf;

use anyhow::Result;

use super::checks::Checker;
use super::held_device::HeldDevice;
use super::launch::{Cache, LaunchResult, LaunchSpec};
use super::{Event, Method, caveats, cooling};
use crate::audit;
use crate::engine::Engine;
use crate::plan::Cell;
use crate::record::display::counted;
use crate::record::{
    Audit, CacheState, Conditions, Evidence, FORMAT_VERSION, Measurement, Metric, Origin,
    Provenance, Sample, Sustained,
};
use crate::runner::wire::Effort;

/// A device that throttles within every launch would otherwise never be done.
const MOST_RETAKES: u32 = 2;
/// The measurement keeps every sample; its evidence quotes only this many.
const MOST_QUOTED_SAMPLES: usize = 12;

pub struct CellRun<'a> {
    pub cell: &'a Cell,
    held: &'a HeldDevice<'a>,
    engine: Box<dyn Engine>,
    id: String,
    conditions: Conditions,
    audit: Audit,
    samples: Vec<Sample>,
    sustained: Option<Sustained>,
    cache_dir: Option<String>,
    files: Vec<(String, PathBuf)>,
}

impl<'a> CellRun<'a> {
    pub fn new(held: &'a HeldDevice, cell: &'a Cell, engine: Box<dyn Engine>) -> Self {
        let cache = if held.lab.method.repeats == 1 {
            CacheState::Disabled
        } else {
            CacheState::Warm
        };
        Self {
            id: held.lab.sitting.measurement_id(&held.profile.name, cell),
            conditions: Conditions {
                cache: Some(cache),
                ..engine.conditions().unwrap_or(&cell.conditions).clone()
            },
            cell,
            held,
            engine,
            audit: Audit::default(),
            samples: Vec::new(),
            sustained: None,
            cache_dir: None,
            files: Vec::new(),
        }
    }

    pub fn has_failed(&self) -> bool {
        !self.samples.is_empty() && !self.audit.runs
    }

    /// The first launch finds the verdict, checks the output, times a cold start and fills the caches.
    /// When only one sample is wanted it is that sample too, without caches.
    /// Gives the reason if the device turns out to lack the accelerator.
    pub fn first_launch(&mut self) -> Result<Option<String>> {
        let (held, cell) = (self.held, self.cell);
        let is_only = held.lab.method.repeats == 1;
        let is_checked = cell.subject.is_checked() && self.engine.is_builtin();
        let spec = LaunchSpec {
            wants_output: is_checked,
            ..self.spec("first launch")
        };
        let spec = if is_only {
            spec
        } else {
            LaunchSpec {
                effort: Effort::Once,
                cache: Cache::Empty(&self.id),
                ..spec
            }
        };
        let (mut trial, discarded) = self.take(&spec, is_only)?;
        if !cell.is_insisted
            && !trial.audit.runs
            && let Some(line) = trial
                .reading
                .facts
                .unavailable
                .get(&cell.conditions.accelerator)
        {
            return Ok(Some(line.text.clone()));
        }
        if is_checked && trial.audit.runs {
            Checker {
                held,
                cell,
                engine: &*self.engine,
            }
            .check(&mut trial)?;
        }
        if !is_only {
            // It did not warm up, and building the caches took memory.
            trial.sample.figures.clear();
        }
        self.cache_dir = trial.cache_dir.take();
        self.keep_discarded(discarded, 0);
        self.audit = self.keep(trial, 0, Metric::InitColdMs).0;
        Ok(None)
    }

    pub fn sample(&mut self, round: u32) -> Result<()> {
        let step = format!("sample {round} of {}", self.held.lab.method.repeats);
        let (trial, discarded) = self.take(&self.spec(&step), true)?;
        self.keep_discarded(discarded, round);
        let (audit, figure_lines) = self.keep(trial, round, Metric::InitWarmMs);
        if !audit.runs {
            self.fail_late(audit);
        } else if (audit.delegated_ops, audit.full_delegation)
            != (self.audit.delegated_ops, self.audit.full_delegation)
            && audit.delegated_ops.is_some()
        {
            self.warn(format!("the placement in sample {round} differs from that of the first launch, which is the one shown"));
        }
        if round as usize <= MOST_QUOTED_SAMPLES {
            self.audit.evidence.extend(figure_lines);
        }
        Ok(())
    }

    /// The profiler slows a run and can break it, so this launch bears on no figure or verdict.
    pub fn profile(&mut self) -> Result<()> {
        let (subject, conditions) = (&self.cell.subject, &self.cell.conditions);
        let signature = subject.model.signature(conditions.signature.as_deref());
        let is_offered = self.engine.is_builtin() && !subject.is_language_model();
        let Some(signature) = signature.filter(|_| is_offered) else {
            self.warn("only a .tflite model on the built-in runner can be profiled".to_owned());
            return Ok(());
        };
        let spec = LaunchSpec {
            effort: Effort::Profiled,
            is_timed: false,
            ..self.spec("profile")
        };
        let mut trial = spec.run(self.held)?;
        self.attach("profile", &mut trial);
        let kernels = &trial.reading.report.kernels;
        if kernels.is_empty() {
            let why = trial.audit.error.as_deref().unwrap_or("it listed no ops");
            self.warn(format!("the runtime gave no profile here: {why}"));
        } else {
            let (model, on) = (&subject.model, conditions.accelerator);
            let graph = model.graph_of(signature);
            self.audit.profile = Some(audit::profile::summarise(model, graph, on, kernels));
        }
        Ok(())
    }

    pub fn sustain(&mut self, seconds: f64) -> Result<()> {
        if !self.engine.is_builtin() {
            self.warn("only the built-in runner can do a sustained run".to_owned());
            return Ok(());
        }
        let spec = LaunchSpec {
            effort: Effort::Sustained { seconds },
            ..self.spec("sustained run")
        };
        let mut trial = spec.run(self.held)?;
        let log = self.attach("sustained", &mut trial);
        if trial.audit.runs {
            let is_throttled = |point: &crate::record::TracePoint| {
                cooling::throttling(&point.health, self.held.profile).is_some()
            };
            self.sustained = Some(audit::sustained::summarise(
                &trial.reading.report,
                trial.sample.trace,
                is_throttled,
            ));
        } else {
            cite(&mut trial.audit.evidence, &log);
            self.fail_late(trial.audit);
        }
        Ok(())
    }

    /// Stores the measurement, and frees the cell's caches on the device.
    pub fn finish(mut self) -> Result<Measurement> {
        let held = self.held;
        if self.audit.runs {
            let model = &self.cell.subject.model;
            (self.audit.caveats).extend(caveats::of(&self.samples, &self.conditions, model));
        }
        let rounds = self.samples.last().map(|sample| sample.round);
        let method = Method {
            // A comparison may have stopped early, by the clock.
            repeats: (rounds.filter(|&rounds| rounds > 1 && self.audit.runs))
                .unwrap_or(held.lab.method.repeats),
            ..held.lab.method.clone()
        };
        self.audit.advice = audit::advice(&self.audit, &self.conditions);
        let (info, now) = (&held.device.identity().info, jiff::Timestamp::now());
        let mut measurement = Measurement {
            format_version: FORMAT_VERSION,
            id: self.id,
            sitting: Some(held.lab.sitting.id.clone()),
            date: now.strftime("%F").to_string(),
            finished_at: Some(format!("{now:.6}")),
            imported_at: None,
            origin: Origin::Live,
            provenance: Provenance::Measured,
            model: self.cell.subject.info.clone(),
            device: info.clone(),
            engine: self.engine.info().clone(),
            conditions: self.conditions,
            samples: self.samples,
            sustained: self.sustained,
            audit: self.audit,
            expected_failure: None,
            pairing: None,
            broken_budgets: Vec::new(),
            command: Some(super::command::repeating(
                self.cell,
                &info.slug,
                &*self.engine,
                &method,
            )),
        };
        audit::budget::hold_to(
            &self.cell.subject.entry,
            &held.profile.name,
            &mut measurement,
        );
        held.lab.store.add(&measurement, &self.files)?;
        for (_, file) in self.files {
            std::fs::remove_file(file)?;
        }
        // The cell is safe; what stays on a lost device goes at the next connection.
        let _ = self.cache_dir.map(|folder| held.device.remove(&folder));
        held.emit(Event::Measured {
            cell: self.cell,
            measurement: &measurement,
        });
        Ok(measurement)
    }

    fn spec<'b>(&'b self, step: &'b str) -> LaunchSpec<'b> {
        LaunchSpec {
            effort: Effort::Timed {
                seconds: self.held.lab.method.sample_time.as_secs_f64(),
            },
            cache: self.cache_dir.as_deref().map_or(Cache::Off, Cache::Filled),
            is_timed: true,
            wants_output: false,
            ..LaunchSpec::check(self.cell, &*self.engine, step, &self.conditions)
        }
    }

    /// The launch that counts, and the throttled ones before it.
    fn take(
        &self,
        spec: &LaunchSpec,
        may_retake: bool,
    ) -> Result<(LaunchResult, Vec<LaunchResult>)> {
        let may_retake = may_retake && !self.held.lab.method.cool_limit.is_zero();
        let mut discarded = Vec::new();
        loop {
            let trial = spec.run(self.held)?;
            match &trial.sample.throttled {
                Some(reason)
                    if may_retake
                        && trial.audit.runs
                        && discarded.len() < MOST_RETAKES as usize =>
                {
                    self.held.emit(Event::Retaking {
                        cell: self.cell,
                        reason,
                    });
                    discarded.push(trial);
                }
                _ => return Ok((trial, discarded)),
            }
        }
    }

    fn keep_discarded(&mut self, trials: Vec<LaunchResult>, round: u32) {
        for mut trial in trials {
            trial.sample.discarded = true;
            self.keep(
                trial,
                round,
                if round == 0 {
                    Metric::InitColdMs
                } else {
                    Metric::InitWarmMs
                },
            );
        }
    }

    /// Adds the launch as a sample. Gives its audit, and the lines behind its figures.
    fn keep(
        &mut self,
        mut trial: LaunchResult,
        round: u32,
        start_up: Metric,
    ) -> (Audit, Vec<Evidence>) {
        let log = self.attach(&format!("launch-{}", self.samples.len() + 1), &mut trial);
        let LaunchResult {
            reading,
            mut audit,
            mut sample,
            ..
        } = trial;
        sample.figures.extend(
            reading
                .report
                .init_ms
                .filter(|_| audit.runs)
                .map(|ms| (start_up, ms)),
        );
        let mut figure_lines = reading.facts.figure_lines;
        cite(&mut audit.evidence, &log);
        cite(&mut figure_lines, &log);
        figure_lines.retain(|_| audit.runs);
        self.samples.push(Sample {
            round,
            log: Some(log),
            ..sample
        });
        (audit, figure_lines)
    }

    /// Names the launch's files, and gives the name of its log.
    fn attach(&mut self, stem: &str, trial: &mut LaunchResult) -> String {
        self.files.extend(
            trial
                .files
                .drain(..)
                .map(|(ending, file)| (format!("{stem}.{ending}"), file)),
        );
        format!("{stem}.log")
    }

    /// A model that fails one launch in six has failed.
    fn fail_late(&mut self, audit: Audit) {
        let good = self
            .samples
            .iter()
            .filter(|sample| !sample.figures.is_empty())
            .count();
        self.audit = audit;
        self.warn(format!(
            "the failure came after {} that ran",
            counted(good, "sample")
        ));
    }

    fn warn(&mut self, caveat: String) {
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
