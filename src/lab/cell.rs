//! A cell while it is measured: its launches so far, and the measurement that they make.

use anyhow::Result;

use super::checks::Checker;
use super::event::Event;
use super::findings::Findings;
use super::held_device::HeldDevice;
use super::launch::{Cache, LaunchResult, LaunchSpec};
use super::watch::Watch;
use super::{caveats, command};
use crate::audit;
use crate::engine::Engine;
use crate::plan::{Cell, DevicePlan};
use crate::record::{
    Audit, CacheState, Conditions, FORMAT_VERSION, Measurement, Origin, Provenance, TracePoint,
};
use crate::runner::wire::{Effort, Seeding};

/// Without this limit, a device that throttles during every launch would never finish.
const MAX_RETAKES: usize = 2;

pub struct CellRun<'a> {
    pub cell: &'a Cell,
    held: &'a HeldDevice<'a>,
    engine: Box<dyn Engine>,
    id: String,
    /// The conditions that each launch is asked for.
    conditions: Conditions,
    seeding: Seeding,
    found: Findings,
    cache_dir: Option<String>,
}

impl<'a> CellRun<'a> {
    pub fn new(held: &'a HeldDevice, cell: &'a Cell, engine: Box<dyn Engine>) -> Self {
        let cache = match engine.capabilities().caches && held.lab.method.repeats > 1 {
            true => CacheState::Warm,
            false => CacheState::Disabled,
        };
        let conditions = Conditions {
            cache: Some(cache),
            ..engine.conditions().unwrap_or(&cell.conditions).clone()
        };
        Self {
            id: held.lab.run.measurement_id(&held.profile.name, cell),
            found: Findings::new(conditions.clone()),
            conditions,
            cell,
            held,
            engine,
            seeding: cell.subject.case(&cell.conditions).seeding,
            cache_dir: None,
        }
    }

    pub fn has_failed(&self) -> bool {
        !self.found.samples.is_empty() && !self.found.audit.runs
    }

    /// The first launch finds the verdict, checks the output, times a cold start and fills the
    /// caches. When only one sample is wanted, it is that sample too.
    /// Returns the reason if the device turns out to lack the accelerator.
    pub fn first_launch(&mut self) -> Result<Option<String>> {
        let (held, cell, can) = (self.held, self.cell, self.engine.capabilities());
        let is_only = held.lab.method.repeats == 1;
        let is_checked = cell.subject.is_checked() && can.outputs;
        let mut spec = LaunchSpec {
            is_timed: true,
            wants_output: is_checked,
            seeding: self.seeding,
            ..LaunchSpec::check(cell, &*self.engine, "first launch", &self.conditions)
        };
        if !is_checked {
            (spec.samples, spec.text) = (1, None);
        }
        if is_only {
            spec.effort = self.timed_effort();
        } else if can.caches {
            spec.cache = Cache::Empty(&self.id);
        }
        let (mut first, discarded) = self.take(&spec, is_only)?;
        let unavailable = &first.reading.facts.unavailable;
        if let Some(line) = unavailable.get(&cell.conditions.accelerator)
            && !cell.is_insisted
            && !first.audit.runs
        {
            return Ok(Some(line.text.clone()));
        }
        if can.placement_launch && first.audit.runs {
            first.audit = self.placement_launch()?;
        }
        // The search for a wrong node reads the model between its launches.
        let watch = Watch::begin([&cell.subject.file])?;
        let other_seeding =
            Checker::new(held, cell, &*self.engine, self.seeding).check(&mut first)?;
        watch.check()?;
        if let Some(seeding) = other_seeding {
            self.seeding = seeding;
            return self.first_launch();
        }
        if !is_only {
            // It did not warm up, and building the caches took memory.
            first.sample.figures.clear();
        }
        self.cache_dir = first.cache_dir.take();
        self.found.add_first(first, discarded);
        Ok(None)
    }

    fn placement_launch(&mut self) -> Result<Audit> {
        let spec = LaunchSpec {
            effort: Effort::Once,
            is_timed: false,
            logs_placement: true,
            ..self.timed_spec("placement")
        };
        let mut launch = spec.run(self.held)?;
        self.found.attach("placement", &mut launch);
        Ok(launch.audit)
    }

    pub fn sample(&mut self, round: u32) -> Result<()> {
        let step = format!("sample {round} of {}", self.held.lab.method.repeats);
        let (launch, discarded) = self.take(&self.timed_spec(&step), true)?;
        self.found.add_timed(launch, discarded, round);
        Ok(())
    }

    /// The profiler slows a run and can break it, so this launch affects no figure or verdict.
    pub fn profile(&mut self) -> Result<()> {
        let (subject, conditions) = (&self.cell.subject, &self.cell.conditions);
        let signature = subject.model.signature(conditions.signature.as_deref());
        let is_offered = self.engine.capabilities().profile && !subject.is_language_model();
        let Some(signature) = signature.filter(|_| is_offered) else {
            self.found
                .warn("only a .tflite model on the built-in runner can be profiled".to_owned());
            return Ok(());
        };
        let spec = LaunchSpec {
            effort: Effort::Profiled,
            is_timed: false,
            ..self.timed_spec("profile")
        };
        let mut launch = spec.run(self.held)?;
        self.found.attach("profile", &mut launch);
        let kernels = &launch.reading.report.kernels;
        if kernels.is_empty() {
            let why = launch.audit.error.as_deref().unwrap_or("it listed no ops");
            self.found
                .warn(format!("the runtime gave no profile here: {why}"));
        } else {
            let (model, on) = (&subject.model, conditions.accelerator);
            let graph = model.graph_of(signature);
            self.found.audit.profile = Some(audit::profile::summarise(model, graph, on, kernels));
        }
        Ok(())
    }

    pub fn sustain(&mut self, seconds: f64) -> Result<()> {
        if !self.engine.capabilities().sustained {
            let engine = &self.engine.info().name;
            self.found
                .warn(format!("the engine {engine} cannot do a sustained run"));
            return Ok(());
        }
        let spec = LaunchSpec {
            effort: Effort::Sustained { seconds },
            ..self.timed_spec("sustained run")
        };
        let mut launch = spec.run(self.held)?;
        self.found.attach("sustained", &mut launch);
        if launch.audit.runs {
            let is_throttled = |point: &TracePoint| {
                let on = self.conditions.accelerator;
                self.held.heat.throttling(&point.health, on).is_some()
            };
            self.found.sustained = Some(audit::sustained::summarise(
                &launch.reading.report,
                launch.sample.trace,
                is_throttled,
            ));
        } else {
            self.found.fail_late(launch.audit);
        }
        Ok(())
    }

    /// Keeps the samples of a cell whose sustained run could not begin.
    pub fn skip_sustained(&mut self) {
        self.found.warn(
            "there is no sustained run, because the device did not cool or charge in time"
                .to_owned(),
        );
        // `--resume` does not find this id, so it measures the cell again.
        self.id += &format!("-{:04x}", fastrand::u16(..));
    }

    /// Stores the measurement, and frees the cell's caches on the device.
    pub fn finish(mut self, plan: &DevicePlan) -> Result<Measurement> {
        let (held, lab, cell) = (self.held, self.held.lab, self.cell);
        let (samples, files) = (self.found.samples, self.found.files);
        if self.found.audit.runs {
            let caveats = caveats::of(&samples, &self.conditions, &cell.subject.model);
            self.found.audit.caveats.extend(caveats);
        }
        // A comparison may have stopped early, by the clock.
        let repeats = (samples.last().map(|sample| sample.round))
            .filter(|&rounds| rounds > 1 && self.found.audit.runs)
            .unwrap_or(lab.method.repeats);
        let engine = self.engine.info();
        audit::advise(
            &mut self.found.audit,
            &self.found.conditions,
            Some(&cell.subject.model),
        );
        let now = jiff::Timestamp::now();
        let mut measurement = Measurement {
            format_version: FORMAT_VERSION,
            id: self.id,
            sitting: Some(lab.run.id.clone()),
            date: now.strftime("%F").to_string(),
            finished_at: Some(format!("{now:.6}")),
            imported_at: None,
            ordered_at: None,
            origin: Origin::Live,
            provenance: Provenance::Measured,
            model: cell.subject.info.clone(),
            device: held.device.identity().info.clone(),
            engine: engine.clone(),
            conditions: self.found.conditions,
            samples,
            sustained: self.found.sustained,
            audit: self.found.audit,
            expected_failure: None,
            pairing: lab.run.pairing(&held.profile.name, cell),
            broken_budgets: Vec::new(),
            command: Some(command::repeating(&lab.flags, plan, cell, engine, repeats)),
        };
        let (entry, profile) = (&cell.subject.entry, &held.profile.name);
        audit::budget::apply(
            &entry.budgets,
            &entry.expected_failures,
            profile,
            &mut measurement,
        );
        lab.store.add(&measurement, &files)?;
        for (_, file) in files {
            std::fs::remove_file(file)?;
        }
        // The cell is stored. What stays on a lost device is removed at the next connection.
        let _ = self.cache_dir.map(|folder| held.device.remove(&folder));
        held.emit(Event::Measured {
            cell,
            measurement: &measurement,
        });
        Ok(measurement)
    }

    fn timed_effort(&self) -> Effort {
        Effort::Timed {
            seconds: self.held.lab.method.sample_time.as_secs_f64(),
        }
    }

    fn timed_spec<'b>(&'b self, step: &'b str) -> LaunchSpec<'b> {
        LaunchSpec {
            effort: self.timed_effort(),
            cache: self.cache_dir.as_deref().map_or(Cache::Off, Cache::Filled),
            is_timed: true,
            wants_output: false,
            seeding: self.seeding,
            samples: 1,
            text: None,
            ..LaunchSpec::check(self.cell, &*self.engine, step, &self.conditions)
        }
    }

    /// Returns the launch that counts, and the throttled ones before it.
    fn take(
        &self,
        spec: &LaunchSpec,
        may_retake: bool,
    ) -> Result<(LaunchResult, Vec<LaunchResult>)> {
        let may_retake = may_retake && !self.held.lab.method.cool_limit.is_zero();
        let mut discarded = Vec::new();
        loop {
            let launch = spec.run(self.held)?;
            match &launch.sample.throttled {
                Some(reason)
                    if may_retake && launch.audit.runs && discarded.len() < MAX_RETAKES =>
                {
                    self.held.emit(Event::Note {
                        cell: self.cell,
                        text: &format!("throttled ({reason}), so the sample is retaken"),
                    });
                    discarded.push(launch);
                }
                _ => return Ok((launch, discarded)),
            }
        }
    }
}
