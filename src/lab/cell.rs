//! A cell while it is measured: its launches so far, and the measurement that they make.

use anyhow::{Result, bail};

use super::event::Event;
use super::findings::CellFindings;
use super::held_device::HeldDevice;
use super::launch::LaunchResult;
use super::launch_spec::{Cache, LaunchSpec, Launcher, Wanted};
use super::{caveats, checks, command, language};
use crate::audit;
use crate::engine::Engine;
use crate::plan::language::{Work, probes_of};
use crate::plan::{Cell, DevicePlan};
use crate::record::{
    CacheState, Conditions, FORMAT_VERSION, Measurement, Origin, Provenance, TracePoint,
};
use crate::runner::wire::{Effort, Seeding};
use crate::target::Target;

/// Without this limit, a device that throttles during every launch would never finish.
const MAX_RETAKES: usize = 2;

/// The runtime's line that shows that the device lacks the cell's accelerator.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoAccelerator(String);

pub struct CellRun<'a> {
    cell: &'a Cell,
    held: &'a HeldDevice<'a>,
    engine: Box<dyn Engine>,
    id: String,
    /// The conditions that each launch is asked for.
    conditions: Conditions,
    seeding: Seeding,
    found: CellFindings,
    cache_dir: Option<String>,
}

impl<'a> CellRun<'a> {
    pub fn new(held: &'a HeldDevice, cell: &'a Cell) -> Result<Self> {
        let engine = held.engine(cell)?;
        // A note and not a caveat, so that the names of classes stay out of the records.
        if let Some(text) = &cell.case().samples.class_mapping() {
            held.emit(Event::Note { cell, text });
        }
        let cache = if engine.capabilities().caches && held.lab.method.repeats > 1 {
            CacheState::Warm
        } else {
            CacheState::Disabled
        };
        let conditions = Conditions {
            cache: Some(cache),
            ..engine.conditions().unwrap_or(&cell.conditions).clone()
        };
        Ok(Self {
            id: held.lab.run.measurement_id(&held.profile.name, cell),
            found: CellFindings::new(conditions.clone()),
            conditions,
            cell,
            held,
            engine,
            seeding: Seeding::default(),
            cache_dir: None,
        })
    }

    pub fn has_failed(&self) -> bool {
        !self.found.samples.is_empty() && !self.found.audit.runs
    }

    /// The first launch finds the verdict, checks the output, times a cold start and fills the
    /// caches. When only one sample is wanted, it is that sample too.
    pub fn first_launch(&mut self) -> Result<()> {
        let cell = self.cell;
        let can = self.engine.capabilities();
        let repeats = self.held.lab.method.repeats;
        let is_only = repeats <= 1 || can.is_untimed;
        let mut spec = self.timed_spec("first launch");
        let is_bundle = cell.subject.is_language_model();
        let work = Work::Check(probes_of(cell));
        if cell.subject.is_checked() && can.outputs {
            spec.wanted = if is_bundle {
                Wanted::Language(&work)
            } else {
                Wanted::Outputs
            };
        }
        let is_sample = is_only && repeats > 0;
        if !is_sample {
            spec.effort = Effort::Once;
        }
        if repeats == 0 {
            spec.is_timed = false;
        }
        if !is_only && can.caches {
            spec.cache = Cache::Empty(&self.id);
        }
        let (mut first, discarded) = self.take(&spec, is_sample)?;
        let unavailable = &first.reading.facts.unavailable;
        if let Some(line) = unavailable.get(&cell.conditions.accelerator)
            && !cell.is_insisted
            && !first.audit.runs
        {
            bail!(NoAccelerator(line.text.clone()));
        }
        if can.placement_launch && first.audit.runs {
            let mut spec = self.untimed_spec("placement", Effort::Once);
            spec.logs_placement = true;
            let mut launch = spec.run()?;
            self.found.attach("placement", &mut launch);
            first.audit = launch.audit;
        }
        if is_bundle {
            language::check(self.launcher(), &mut first)?;
        } else if let Some(seeding) = checks::check(self.launcher(), &mut first)? {
            self.seeding = seeding;
            return self.first_launch();
        }
        if !is_sample {
            // It did not warm up, and building the caches took memory.
            first.sample.figures.clear();
        }
        self.cache_dir = first.cache_dir.take();
        self.found.add_first(first, discarded);
        Ok(())
    }

    pub fn sample(&mut self, round: u32) -> Result<()> {
        if self.engine.capabilities().is_untimed {
            return Ok(());
        }
        let step = format!("sample {round} of {}", self.held.lab.method.repeats);
        let (launch, discarded) = self.take(&self.timed_spec(&step), true)?;
        self.found.add_timed(launch, discarded, round);
        Ok(())
    }

    /// The profiler slows a run and can break it, so this launch affects no figure or verdict.
    pub fn profile(&mut self) -> Result<()> {
        let subject = &self.cell.subject;
        if !self.engine.capabilities().profile || subject.is_language_model() {
            let caveat = "only a .tflite model on the built-in runner can be profiled";
            self.found.warn(caveat);
            return Ok(());
        }
        let mut launch = self.untimed_spec("profile", Effort::Profiled).run()?;
        self.found.attach("profile", &mut launch);
        let kernels = &launch.reading.report.kernels;
        if kernels.is_empty() {
            let why = launch.audit.error.as_deref().unwrap_or("it listed no ops");
            let caveat = format!("the runtime gave no profile here: {why}");
            self.found.warn(caveat);
        } else {
            let model = &subject.model;
            let on = self.conditions.accelerator;
            let graph = model.graph_of(subject.signature_of(self.cell.case()));
            self.found.audit.profile = Some(audit::profile::summarise(model, graph, on, kernels));
        }
        Ok(())
    }

    pub fn sustain(&mut self, seconds: f64) -> Result<()> {
        if !self.engine.capabilities().sustained {
            let engine = &self.engine.info().name;
            let caveat = format!("the engine {engine} cannot do a sustained run");
            self.found.warn(caveat);
            return Ok(());
        }
        let mut spec = self.timed_spec("sustained run");
        spec.effort = Effort::Sustained { seconds };
        let mut launch = spec.run()?;
        self.found.attach("sustained", &mut launch);
        if launch.audit.runs {
            let heat = &self.held.heat;
            let on = self.conditions.accelerator;
            let is_throttled = |point: &TracePoint| heat.throttling(&point.health, on).is_some();
            let report = &launch.reading.report;
            let trace = launch.sample.trace;
            self.found.sustained = Some(audit::sustained::summarise(report, trace, is_throttled));
        } else {
            self.found.fail_late(launch.audit);
        }
        Ok(())
    }

    /// Keeps the samples of a cell whose sustained run could not begin.
    pub fn skip_sustained(&mut self) {
        let caveat = "there is no sustained run, because the device did not cool or charge in time";
        self.found.warn(caveat);
        // `--resume` does not find this id, so it measures the cell again.
        self.id += &format!("-{:04x}", fastrand::u16(..));
    }

    /// Stores the measurement, and frees the cell's caches on the device.
    pub fn finish(self, plan: &DevicePlan) -> Result<Measurement> {
        let held = self.held;
        let lab = self.held.lab;
        let cell = self.cell;
        let mut found = self.found;
        let model = &*cell.subject.model;
        let engine = self.engine.info();
        if found.audit.runs {
            let caveats = caveats::of(&found.samples, &self.conditions, model);
            found.audit.caveats.extend(caveats);
        }
        audit::advise(&mut found.audit, &found.conditions, Some(model));
        audit::suggest_fix(
            &mut found.audit,
            &found.conditions,
            model,
            Target::possible_changes,
        );
        audit::generation::advise(&mut found.audit);
        let case = cell.case();
        let seeded = (case.input_ports.iter()).filter(|port| !case.inputs.contains_key(&port.name));
        audit::suggest_shapes(&mut found.audit, seeded);
        let repeats = match found.samples.last().map(|sample| sample.round) {
            // A comparison may have stopped early, by the clock.
            Some(rounds @ 2..) if found.audit.runs => rounds,
            _ => lab.method.repeats,
        };
        let is_untimed = self.engine.capabilities().is_untimed;
        let repeats = if is_untimed { 1 } else { repeats };
        let now = jiff::Timestamp::now();
        let mut measurement = Measurement {
            format_version: FORMAT_VERSION,
            id: self.id,
            run_id: Some(lab.run.id.clone()),
            date: now.strftime("%F").to_string(),
            finished_at: Some(format!("{now:.6}")),
            imported_at: None,
            ordered_at: None,
            origin: Origin::Live,
            provenance: Provenance::Measured,
            model: cell.subject.info.clone(),
            device: held.device.identity().info.clone(),
            engine: engine.clone(),
            conditions: found.conditions,
            samples: found.samples,
            sustained: found.sustained,
            audit: found.audit,
            expected_failure: None,
            pairing: lab.run.pairing(&held.profile.name, cell),
            interface: Some(cell.interface()),
            broken_budgets: Vec::new(),
            command: Some(command::repeating(&lab.flags, plan, cell, engine, repeats)),
        };
        let entry = &cell.subject.entry;
        let device = &held.profile.name;
        let budgets = &entry.budgets;
        let expected = &entry.expected_failures;
        audit::budget::apply(budgets, expected, device, &mut measurement);
        let base = measurement
            .audit
            .quality
            .as_ref()
            .and_then(|quality| quality.base.as_ref());
        measurement
            .broken_budgets
            .extend(base.and_then(|base| base.breach.clone()));
        lab.store.add(&measurement, &found.files)?;
        for (_, file) in found.files {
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

    pub fn launcher(&self) -> Launcher<'_> {
        Launcher {
            held: self.held,
            cell: self.cell,
            engine: &*self.engine,
            seeding: self.seeding,
        }
    }

    fn untimed_spec<'b>(&'b self, step: &'b str, effort: Effort) -> LaunchSpec<'b> {
        let cache = self.cache_dir.as_deref().map_or(Cache::Off, Cache::Filled);
        let mut spec = self
            .launcher()
            .spec(step, &self.conditions, Wanted::Nothing);
        spec.effort = effort;
        spec.cache = cache;
        spec
    }

    fn timed_spec<'b>(&'b self, step: &'b str) -> LaunchSpec<'b> {
        let seconds = self.held.lab.method.sample_time.as_secs_f64();
        LaunchSpec {
            is_timed: !self.engine.capabilities().is_untimed,
            ..self.untimed_spec(step, Effort::Timed { seconds })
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
            let launch = spec.run()?;
            let can_retake = may_retake && launch.audit.runs && discarded.len() < MAX_RETAKES;
            let (true, Some(reason)) = (can_retake, &launch.sample.throttled) else {
                return Ok((launch, discarded));
            };
            let note = format!("throttled ({reason}), so the sample is retaken");
            self.launcher().note(&note);
            discarded.push(launch);
        }
    }
}
