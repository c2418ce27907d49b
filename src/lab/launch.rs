//! One launch of a runner: stage its files, start it, bring back what it left, and judge that.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use tempfile::TempPath;

use super::capture;
use super::event::Event;
use super::held_device::{HeldDevice, SIGNAL_DELAY};
use super::watch::Watch;
use super::workspace::Workspace;
use crate::audit;
use crate::device::Launch;
use crate::engine::{Engine, Invocation, Request};
use crate::parse::Reading;
use crate::plan::{Cell, HostFile};
use crate::record::{Audit, Conditions, Exit, FailureClass, Sample};
use crate::runner::wire::{Effort, GraphTask, Input, LanguageTask, Seeding, Task};

const TRACE_EVERY: Duration = Duration::from_secs(2);

/// What to launch.
pub struct LaunchSpec<'a> {
    pub cell: &'a Cell,
    pub engine: &'a dyn Engine,
    /// The name of this step, for progress messages.
    pub step: &'a str,
    pub conditions: &'a Conditions,
    /// Bytes that go before the model's, and give it other outputs.
    pub model_prefix: Option<&'a HostFile>,
    /// Files of raw samples, by input name. Other inputs are seeded.
    pub inputs: &'a BTreeMap<String, HostFile>,
    pub seeding: Seeding,
    /// How many samples are run for their outputs.
    pub samples: u64,
    /// A text for a language model to score.
    pub text: Option<&'a HostFile>,
    pub effort: Effort,
    pub cache: Cache<'a>,
    /// Wait for a cool device, and read its sensors.
    pub is_timed: bool,
    /// Bring back a graph's outputs, or a language model's replies.
    pub wants_output: bool,
    pub logs_placement: bool,
}

/// The runtime's caches, by the name of their folder.
#[derive(Clone, Copy)]
pub enum Cache<'a> {
    Off,
    Empty(&'a str),
    /// The path that an earlier launch filled.
    Filled(&'a str),
}

/// What a launch gave.
pub struct LaunchResult {
    pub reading: Reading,
    pub audit: Audit,
    pub sample: Sample,
    /// The outputs of every sample, on this computer. The runner's report describes the tensors.
    pub outputs_file: Option<TempPath>,
    pub cache_dir: Option<String>,
    /// Files to keep, each with the ending of its name.
    pub files: Vec<(String, PathBuf)>,
}

impl<'a> LaunchSpec<'a> {
    /// One untimed pass that brings its output back.
    pub fn check(
        cell: &'a Cell,
        engine: &'a dyn Engine,
        step: &'a str,
        conditions: &'a Conditions,
    ) -> Self {
        let case = cell.subject.case(&cell.conditions);
        Self {
            cell,
            engine,
            step,
            conditions,
            model_prefix: None,
            inputs: &case.inputs,
            seeding: case.seeding,
            samples: case.samples.count,
            text: case.text.as_ref(),
            effort: Effort::Once,
            cache: Cache::Off,
            is_timed: false,
            wants_output: true,
            logs_placement: false,
        }
    }

    pub fn run(&self, held: &HeldDevice) -> Result<LaunchResult> {
        let mut is_repeat = false;
        let mut attempt = || {
            held.retry_on_disconnect(|| {
                if std::mem::replace(&mut is_repeat, true) {
                    self.refill_caches(held)?;
                }
                self.attempt(held)
            })
        };
        let result = attempt()?;
        // SIGKILL comes from a person, or from a system that is out of memory. Without a log line
        // that says which, the model is blamed only if it is killed again.
        let is_explained = result.audit.failure() == Some(FailureClass::OutOfMemory);
        if result.sample.exit != Some(Exit::Signal(libc::SIGKILL)) || is_explained {
            return Ok(result);
        }
        held.lab.cancel.sleep(SIGNAL_DELAY)?;
        held.emit(Event::Note {
            cell: self.cell,
            text: "the runner was killed, so the launch is repeated",
        });
        attempt()
    }

    /// A disturbed launch may have left caches that are half written, or made from another file.
    fn refill_caches(&self, held: &HeldDevice) -> Result<()> {
        if let Cache::Filled(path) = self.cache {
            let refill = LaunchSpec {
                step: "filling the caches again",
                effort: Effort::Once,
                cache: Cache::Empty(path.rsplit('/').next().unwrap_or(path)),
                is_timed: false,
                ..*self
            };
            refill.attempt(held)?;
        }
        Ok(())
    }

    fn attempt(&self, held: &HeldDevice) -> Result<LaunchResult> {
        let (subject, can) = (&self.cell.subject, self.engine.capabilities());
        ensure!(
            can.inputs
                || (subject.case(&self.cell.conditions).digest.is_none()
                    && self.conditions.shapes.is_empty()),
            "{} makes up its own inputs, and takes no input files, shapes or text",
            self.engine.info().name
        );
        let workspace = Workspace {
            held,
            is_on_host: can.files_on_host,
        };
        // Staged for every launch: what is there already costs little, and damage is noticed.
        let model = [std::slice::from_ref(&subject.file), &subject.weights].concat();
        let others = self.inputs.values().chain(self.text.or(self.model_prefix));
        let mut data = vec![model.as_slice()];
        data.extend(others.map(std::slice::from_ref));
        let served = data.iter().copied().flatten().chain(self.engine.files());
        let watch = Watch::begin(served.filter(|_| can.files_on_host))?;
        let (engine_dir, staged) = workspace.stage(self.engine.files(), &data)?;
        let help = self.engine.help(&engine_dir);
        let help = help.map(|command| held.help(&command)).transpose()?;
        let scratch = workspace.empty_folder("launch")?;
        let cache_dir = match self.cache {
            Cache::Off => None,
            Cache::Empty(name) => Some(workspace.empty_folder(name)?),
            Cache::Filled(path) => Some(path.to_owned()),
        };
        let outputs_path = format!("{scratch}/outputs.bin");
        let request = Request {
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
        let invocation = self.engine.invocation(&request)?;
        for (path, contents) in &invocation.writes {
            workspace.write(path, contents)?;
        }

        let mut sample = Sample::default();
        if self.is_timed {
            let (health, unfit) = held.cool(self.conditions.accelerator)?;
            (sample.health_before, sample.throttled) = (Some(health), unfit);
        }
        held.emit(Event::Launching {
            cell: self.cell,
            step: self.step,
        });
        let launch = self.launch(held, &invocation, &scratch);
        let mut finished = held.launch(self.engine, &launch, &request)?;
        watch.check()?;
        sample.exit = Some(finished.exit);
        sample.trace = std::mem::take(&mut finished.trace);
        if self.is_timed {
            let after = held.health_after_launch()?;
            let mut readings = sample
                .trace
                .iter()
                .map(|point| &point.health)
                .chain(Some(&after));
            let throttled = readings
                .find_map(|health| held.heat.throttling(health, self.conditions.accelerator));
            (sample.throttled, sample.health_after) = (sample.throttled.or(throttled), Some(after));
        }

        let (reading, files) = capture::collect(
            self.engine,
            &workspace,
            &request,
            &invocation,
            &launch,
            &finished,
        )?;
        // A prefix gives the model other nodes than the graph that we hold.
        let graph = Some(&subject.model).filter(|_| self.model_prefix.is_none());
        let audit = audit::judge(&reading.facts, self.conditions, graph);
        sample.figures = audit::figures(&reading.facts, self.conditions, &audit);
        sample.settled = reading.report.settled;
        let local = held.new_file("bin");
        let has_outputs = self.wants_output && !reading.report.outputs.is_empty();
        let outputs_file = (has_outputs && workspace.fetch(&outputs_path, &local)?)
            .then(|| TempPath::try_from_path(local))
            .transpose()?;
        Ok(LaunchResult {
            reading,
            audit,
            sample,
            outputs_file,
            cache_dir,
            files,
        })
    }

    /// `staged` holds the paths of the input files, and then that of the text or the prefix.
    fn task(&self, staged: &[String], outputs_path: &str) -> Task {
        let conditions = self.conditions;
        if let Some((prefill_tokens, decode_tokens)) =
            conditions.prefill_tokens.zip(conditions.decode_tokens)
        {
            let prompts = audit::generation::prompts(&self.cell.subject.entry.prompts);
            let asked = prompts.into_iter().filter(|_| self.wants_output);
            return Task::Language(LanguageTask {
                prefill_tokens,
                decode_tokens,
                context_length: conditions.context_length,
                prompts: asked.map(|prompt| prompt.text).collect(),
                text: staged.get(self.inputs.len()).cloned(),
            });
        }
        let mut inputs = BTreeMap::<String, Input>::new();
        for (name, path) in self.inputs.keys().zip(staged) {
            inputs.entry(name.clone()).or_default().file = Some(path.clone());
        }
        for (name, shape) in &conditions.shapes {
            inputs.entry(name.clone()).or_default().shape = Some(shape.clone());
        }
        Task::Graph(GraphTask {
            model_prefix: staged.get(self.inputs.len()).cloned(),
            signature: conditions.signature.clone(),
            inputs,
            seeding: self.seeding,
            samples: self.samples,
            outputs: self.wants_output.then(|| outputs_path.to_owned()),
        })
    }

    fn launch(&self, held: &HeldDevice, invocation: &Invocation, scratch: &str) -> Launch {
        let log = held.new_file("log");
        let working = match self.effort {
            Effort::Once | Effort::Profiled => 0.0,
            Effort::Timed { seconds } | Effort::Sustained { seconds } => seconds,
        };
        Launch {
            program: invocation.program.clone(),
            args: invocation.args.clone(),
            env: invocation.env.clone(),
            cwd: scratch.to_owned(),
            affinity: self.conditions.affinity.clone(),
            timeout: held.lab.method.timeout + Duration::from_secs_f64(working),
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
