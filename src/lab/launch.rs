//! One launch of a runner: stage its files, start it, bring back what it left, and judge that.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::held_device::HeldDevice;
use super::{Event, cooling, scrub};
use crate::audit;
use crate::audit::parity::Outputs;
use crate::device::{Finished, Launch};
use crate::engine::{Capture, Engine, Invocation, Request};
use crate::parse::{self, Reading};
use crate::plan::{Cell, HostFile};
use crate::record::{Audit, Conditions, Sample};
use crate::runner::wire::Effort;

const TRACE_EVERY: Duration = Duration::from_secs(2);

/// What to launch.
pub struct LaunchSpec<'a> {
    pub cell: &'a Cell,
    pub engine: &'a dyn Engine,
    /// Said to the user.
    pub step: &'a str,
    pub conditions: &'a Conditions,
    /// The cell's model, or a piece of it.
    pub model: &'a HostFile,
    pub effort: Effort,
    pub cache: Cache<'a>,
    /// Wait for a cool device, and read its sensors.
    pub is_timed: bool,
    /// Bring back a graph's outputs, or a language model's replies.
    pub wants_output: bool,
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
    pub outputs: Option<Outputs>,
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
        let model = &cell.subject.file;
        Self {
            cell,
            engine,
            step,
            conditions,
            model,
            effort: Effort::Once,
            cache: Cache::Off,
            is_timed: false,
            wants_output: true,
        }
    }

    pub fn run(&self, held: &HeldDevice) -> Result<LaunchResult> {
        held.retry_on_disconnect(|| self.attempt(held))
    }

    fn attempt(&self, held: &HeldDevice) -> Result<LaunchResult> {
        let (device, subject) = (&held.device, &self.cell.subject);
        // Staged for every launch: what is there already costs little, and damage is noticed.
        let staging = &mut |event| held.emit(Event::Staging(event));
        let data = || [self.model].into_iter().chain(subject.inputs.values());
        let mut groups = vec![self.engine.files()];
        groups.extend(data().map(std::slice::from_ref));
        let folders = device.stage(&groups, staging)?;
        let engine_dir = &folders[0];
        let staged: Vec<_> = (folders[1..].iter().zip(data()))
            .map(|(folder, file)| format!("{folder}/{}", file.name))
            .collect();
        let help = self
            .engine
            .help(engine_dir)
            .map(|command| held.help(&command))
            .transpose()?;
        let scratch = device.scratch("launch")?;
        let cache_dir = match self.cache {
            Cache::Off => None,
            Cache::Empty(name) => Some(device.scratch(name)?),
            Cache::Filled(path) => Some(path.to_owned()),
        };
        let prompts = audit::generation::prompts(&subject.entry.prompts).into_iter();
        let request = Request {
            conditions: self.conditions,
            help: help.as_deref().unwrap_or_default(),
            effort: self.effort,
            model: &staged[0],
            engine_dir,
            scratch: &scratch,
            cache_dir: cache_dir.as_deref(),
            inputs: subject
                .inputs
                .keys()
                .cloned()
                .zip(staged[1..].iter().cloned())
                .collect(),
            outputs: self.wants_output.then(|| format!("{scratch}/outputs.bin")),
            prompts: prompts
                .filter(|_| self.wants_output)
                .map(|prompt| prompt.text)
                .collect(),
        };
        let invocation = self.engine.invocation(&request)?;
        for (path, contents) in &invocation.writes {
            device.write(path, contents)?;
        }

        let mut sample = Sample::default();
        if self.is_timed {
            let (health, unfit) = held.cool()?;
            (sample.health_before, sample.throttled) = (Some(health), unfit);
        }
        held.emit(Event::Launching {
            cell: self.cell,
            step: self.step,
        });
        let launch = self.launch(held, &invocation, &scratch);
        let mut finished = held.launch(&launch)?;
        sample.exit = Some(finished.exit);
        sample.trace = std::mem::take(&mut finished.trace);
        if self.is_timed {
            let after = held.health_after_launch()?;
            let mut readings = sample
                .trace
                .iter()
                .map(|point| &point.health)
                .chain(Some(&after));
            let throttled = readings.find_map(|health| cooling::throttling(health, held.profile));
            (sample.throttled, sample.health_after) = (sample.throttled.or(throttled), Some(after));
        }

        let (reading, files) = self.collect(held, &request, &invocation, &launch, &finished)?;
        // A piece of the model has other nodes than the graph that we hold.
        let graph = Some(&subject.model).filter(|_| self.model.sha256 == subject.file.sha256);
        let audit = audit::judge(&reading.facts, self.conditions, graph);
        sample.figures = audit::figures(&reading.facts, self.conditions, &audit);
        sample.settled = reading.report.settled;
        let outputs = match request
            .outputs
            .as_ref()
            .filter(|_| !reading.report.outputs.is_empty())
        {
            Some(remote) => fetch_outputs(held, remote, &reading)?,
            None => None,
        };
        Ok(LaunchResult {
            reading,
            audit,
            sample,
            outputs,
            cache_dir,
            files,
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

    fn collect(
        &self,
        held: &HeldDevice,
        request: &Request,
        invocation: &Invocation,
        launch: &Launch,
        finished: &Finished,
    ) -> Result<(Reading, Vec<(String, PathBuf)>)> {
        let mut files = vec![("log".to_owned(), launch.log.clone())];
        if invocation.keeps_stdout_apart {
            files.push(("stdout".to_owned(), launch.stdout.clone()));
        }
        let logcat = held.new_file("logcat");
        if !finished.logcat.is_empty() {
            std::fs::write(&logcat, &finished.logcat)?;
            files.push(("logcat".to_owned(), logcat.clone()));
        }
        let folder_of = |path: &'_ str| path.rsplit_once('/').map_or(0, |(folder, _)| folder.len());
        let folders = [
            (&request.model[..folder_of(request.model)], "<models>"),
            (&request.scratch[..folder_of(request.scratch)], "<work>"),
            (request.engine_dir, "<engine>"),
        ];
        for (_, file) in &files {
            scrub::scrub(file, &folders, &held.device.identity().private_words)?;
        }

        let mut result = None;
        if let Some(remote) = &invocation.result {
            let extension = Path::new(remote)
                .extension()
                .unwrap_or_default()
                .to_string_lossy();
            let local = held.new_file(&extension);
            if held.device.fetch(remote, &local)? {
                files.push((extension.into_owned(), local.clone()));
                result = Some(local);
            }
        }
        let capture = Capture {
            log: &launch.log,
            stdout: &launch.stdout,
            result: result.as_deref(),
            exit: finished.exit,
        };
        let mut reading = self.engine.read(&capture)?;
        if let Some(pid) = finished.pid.filter(|_| !finished.logcat.is_empty()) {
            parse::read_logcat(&std::fs::read(logcat)?, pid, &mut reading.facts);
        }
        Ok((reading, files))
    }
}

fn fetch_outputs(held: &HeldDevice, remote: &str, reading: &Reading) -> Result<Option<Outputs>> {
    let local = held.new_file("bin");
    if !held.device.fetch(remote, &local)? {
        return Ok(None);
    }
    let bytes = std::fs::read(&local)?;
    std::fs::remove_file(local)?;
    Ok(Some(Outputs {
        tensors: reading.report.outputs.clone(),
        bytes,
    }))
}
