//! One launch of a runner: stage its files, start it, bring back what it left, and judge that.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use tempfile::TempPath;

use super::capture;
use super::event::Event;
use super::held_device::SIGNAL_DELAY;
use super::launch_spec::{Cache, LaunchSpec, Wanted};
use super::workspace::Workspace;
use crate::audit;
use crate::device::{Finished, Launch};
use crate::engine::{Invocation, LaunchRequest};
use crate::files::FileWatch;
use crate::parse::Reading;
use crate::record::{Audit, Exit, FailureClass, Sample};
use crate::runner::wire::Effort;

const TRACE_EVERY: Duration = Duration::from_secs(2);
const QUESTIONS_IN_TIME_LIMIT: u32 = 10;
const MAX_TRIES_IF_WORK_IS_SKIPPED: u32 = 4;

/// What a launch gave.
pub struct LaunchResult {
    pub reading: Reading,
    pub audit: Audit,
    pub sample: Sample,
    /// The outputs of every sample, on this computer. The runner's report describes the tensors.
    /// For a bundle, it holds what the untimed work found.
    pub outputs_file: Option<TempPath>,
    pub cache_dir: Option<String>,
    /// WebGPU's error in an earlier try of this launch, which was dropped.
    pub dropped_try: Option<String>,
    /// Files to keep, each with the ending of its name.
    pub files: Vec<(String, PathBuf)>,
}

impl LaunchSpec<'_> {
    pub fn run(&self) -> Result<LaunchResult> {
        let held = self.launcher.held;
        let mut is_repeat = false;
        let mut attempt = || {
            held.retry_on_disconnect(|| {
                if std::mem::replace(&mut is_repeat, true) {
                    self.refill_caches()?;
                }
                self.attempt()
            })
        };
        let mut result = attempt()?;
        // Now and then WebGPU rejects a command buffer of a healthy model. A shader fails every time.
        for _ in 1..MAX_TRIES_IF_WORK_IS_SKIPPED {
            let was_skipped = result.audit.failure() == Some(FailureClass::SkippedGpuWork);
            if !was_skipped || result.reading.facts.errors.shader_failed {
                break;
            }
            self.launcher
                .note("WebGPU skipped work, so the launch is repeated");
            let error = result.audit.error;
            result = attempt()?;
            result.dropped_try = error;
        }
        // SIGKILL comes from a person, or from a system that is out of memory. Without a log line
        // that says which, the model is blamed only if it is killed again.
        let is_explained = result.audit.failure() == Some(FailureClass::OutOfMemory);
        if result.sample.exit != Some(Exit::Signal(libc::SIGKILL)) || is_explained {
            return Ok(result);
        }
        held.lab.cancel.sleep(SIGNAL_DELAY)?;
        let note = "the runner was killed, so the launch is repeated";
        self.launcher.note(note);
        attempt()
    }

    /// A disturbed launch may have left caches that are half written, or made from another file.
    fn refill_caches(&self) -> Result<()> {
        if let Cache::Filled(path) = self.cache {
            let refill = LaunchSpec {
                step: "filling the caches again",
                effort: Effort::Once,
                cache: Cache::Empty(path.rsplit('/').next().unwrap_or(path)),
                is_timed: false,
                ..*self
            };
            refill.attempt()?;
        }
        Ok(())
    }

    fn attempt(&self) -> Result<LaunchResult> {
        let held = self.launcher.held;
        let cell = self.launcher.cell;
        let engine = self.launcher.engine;
        let subject = &cell.subject;
        let can = engine.capabilities();
        ensure!(
            can.inputs || (cell.case().digest.is_none() && self.conditions.shapes.is_empty()),
            "{} makes up its own inputs, and takes no input files, shapes or text",
            engine.info().name
        );
        let workspace = Workspace {
            held,
            is_on_host: can.files_on_host,
        };
        // Staged for every launch: what is there already costs little, and damage is noticed.
        let model = [std::slice::from_ref(&subject.file), &subject.weights].concat();
        let (inputs, extra) = self.data_files();
        let mut data = vec![model.as_slice()];
        data.extend(inputs.values().chain(extra).map(std::slice::from_ref));
        let mut served = Vec::new();
        if can.files_on_host {
            served.extend(data.iter().copied().flatten().chain(engine.files()));
        }
        let watch = FileWatch::begin(served)?;
        let (engine_dir, staged) = workspace.stage(engine.files(), &data)?;
        let help = engine.help(&engine_dir);
        let help = help.map(|command| held.help(&command)).transpose()?;
        let scratch = workspace.empty_folder("launch")?;
        let cache_dir = match self.cache {
            Cache::Off => None,
            Cache::Empty(name) => Some(workspace.empty_folder(name)?),
            Cache::Filled(path) => Some(path.to_owned()),
        };
        let outputs_path = format!("{scratch}/outputs.bin");
        let request = LaunchRequest {
            conditions: self.conditions,
            help: help.as_deref().unwrap_or_default(),
            effort: self.effort,
            model: &staged[0],
            engine_dir: &engine_dir,
            scratch: &scratch,
            cache_dir: cache_dir.as_deref(),
            task: self.task(&staged[1..], &outputs_path),
            logs_placement: self.logs_placement,
        };
        let invocation = engine.invocation(&request)?;
        for (path, contents) in &invocation.writes {
            workspace.write(path, contents)?;
        }
        let launch = self.launch(&invocation, &scratch);
        let (finished, mut sample) = self.execute(&launch, &request, &watch)?;

        let (reading, files) = capture::collect(
            engine,
            &workspace,
            &request,
            &invocation,
            &launch,
            &finished,
        )?;
        // A prefix gives the model other nodes than the graph that we hold.
        let graph = (!matches!(self.wanted, Wanted::Nodes { .. })).then_some(&*subject.model);
        let audit = audit::judge(&reading.facts, self.conditions, graph);
        sample.figures = audit::figures(&reading.facts, self.conditions, &audit);
        sample.settled = reading.report.settled;
        let local = held.new_file("bin");
        let has_outputs = self.wants_outputs()
            && (subject.is_language_model() || !reading.report.outputs.is_empty());
        let outputs_file = (has_outputs && workspace.fetch(&outputs_path, &local)?)
            .then(|| TempPath::try_from_path(local))
            .transpose()?;
        Ok(LaunchResult {
            reading,
            audit,
            sample,
            outputs_file,
            cache_dir,
            dropped_try: None,
            files,
        })
    }

    /// Runs the program, between two readings of the sensors if the launch is timed.
    fn execute(
        &self,
        launch: &Launch,
        request: &LaunchRequest,
        watch: &FileWatch,
    ) -> Result<(Finished, Sample)> {
        let held = self.launcher.held;
        let cell = self.launcher.cell;
        let step = self.step;
        let accelerator = self.conditions.accelerator;
        let mut sample = Sample::default();
        if self.is_timed {
            let (health, unfit) = held.cool(accelerator)?;
            sample.health_before = Some(health);
            sample.throttled = unfit;
        }
        held.emit(Event::Launching { cell, step });
        let mut finished = held.launch(self.launcher.engine, launch, request)?;
        watch.check()?;
        sample.exit = Some(finished.exit);
        sample.trace = std::mem::take(&mut finished.trace);
        if self.is_timed {
            let after = held.health_after_launch()?;
            let throttling = |health| held.heat.throttling(health, accelerator);
            let midway = sample.trace.iter().find_map(|at| throttling(&at.health));
            sample.throttled = sample.throttled.or(midway).or_else(|| throttling(&after));
            sample.health_after = Some(after);
        }
        Ok((finished, sample))
    }

    fn launch(&self, invocation: &Invocation, scratch: &str) -> Launch {
        let held = self.launcher.held;
        let log = held.new_file("log");
        let working = match self.effort {
            Effort::Once | Effort::Profiled => 0.0,
            Effort::Timed { seconds } | Effort::Sustained { seconds } => seconds,
        };
        // The limit is for a usual launch, and a task's questions come on top of that.
        let questions = self.launcher.cell.case().bundle.questions.len() as u32;
        let limits = if self.wants_outputs() {
            1 + questions / QUESTIONS_IN_TIME_LIMIT
        } else {
            1
        };
        Launch {
            program: invocation.program.clone(),
            args: invocation.args.clone(),
            env: invocation.env.clone(),
            cwd: scratch.to_owned(),
            affinity: self.conditions.affinity.clone(),
            timeout: held.lab.method.timeout.saturating_mul(limits)
                + Duration::from_secs_f64(working),
            trace_every: self.is_timed.then_some(TRACE_EVERY),
            stdout: if invocation.keeps_stdout_apart {
                held.new_file("stdout")
            } else {
                log.clone()
            },
            log,
        }
    }
}
