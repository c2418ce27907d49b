//! A device while we hold it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::context::Lab;
use super::cooling::HeatMonitor;
use super::event::Event;
use crate::audit::quality::Produced;
use crate::device::{Device, Finished, Launch};
use crate::engine::{self, Engine, Invocation, LaunchRequest, Need};
use crate::fault::Fault;
use crate::plan::{self, profile::Profile};
use crate::record::{Accelerator, Health};

/// A step that loses the device this often is given up: the model may be what brings it down.
const MAX_TRIES: u32 = 4;
/// A signal that cancels a CI job may reach the runner this long before it reaches us.
pub const SIGNAL_DELAY: Duration = Duration::from_millis(200);
const HELP_LIMIT: Duration = Duration::from_secs(60);
/// The reading after one launch also serves before the next, if that follows within this time.
const MAX_READING_AGE: Duration = Duration::from_millis(500);

/// What a launch produced, or why it gave nothing.
pub type MaybeProduced = Rc<Result<Produced, String>>;

pub struct HeldDevice<'a> {
    pub lab: &'a Lab<'a>,
    pub profile: &'a Profile,
    pub device: Device,
    pub heat: HeatMonitor<'a>,
    /// What earlier launches produced, so that a reference runs once for all its cells.
    pub outputs: RefCell<HashMap<String, MaybeProduced>>,
    /// A folder on this computer for logs and outputs, until they are stored.
    captures: tempfile::TempDir,
    files_named: Cell<u32>,
    /// Each program's help text.
    helps: RefCell<HashMap<String, String>>,
    last_reading: Cell<Option<(Instant, Health)>>,
}

/// The device did not come back, so none of its cells can go on.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Gone(Fault);

impl<'a> HeldDevice<'a> {
    pub fn open(lab: &'a Lab, profile: &'a Profile) -> Result<Self> {
        let queued = &mut || lab.listener.on_event(&profile.name, Event::Queued);
        let mut tries = 1..MAX_TRIES;
        let device = loop {
            match Device::open(profile, &lab.cancel, queued) {
                Err(Fault::Lost(_)) if tries.next().is_some() => {
                    lab.cancel.sleep(lab.method.return_limit / 40)?
                }
                opened => break opened?,
            }
        };
        let captures = tempfile::Builder::new().prefix("bench-").tempdir()?;
        Ok(Self {
            lab,
            profile,
            device,
            heat: HeatMonitor::new(profile),
            outputs: RefCell::default(),
            captures,
            files_named: Cell::new(0),
            helps: RefCell::default(),
            last_reading: Cell::default(),
        })
    }

    /// Removes the files that the cells so far needed, on the device and on this computer.
    pub fn release(&self) {
        self.device.release();
        self.outputs.take();
    }

    pub fn emit(&self, event: Event) {
        self.lab.listener.on_event(&self.profile.name, event);
    }

    /// The engine for a cell, with its files downloaded.
    pub fn engine(&self, cell: &plan::Cell) -> Result<Box<dyn Engine>> {
        let need = Need {
            name: cell.engine.as_deref(),
            cell,
            device: self.device.identity(),
            profile: self.profile,
            cancel: &self.lab.cancel,
            progress: &|what, received, expected| {
                self.emit(Event::Downloading {
                    what,
                    received,
                    expected,
                })
            },
            build_progress: &|step| self.emit(Event::BuildingRunner { step }),
            note: &|text| self.emit(Event::Note { cell, text }),
        };
        self.retry_on_disconnect(|| engine::choose(&need, &self.device))
    }

    /// A path on this computer that nothing uses yet.
    pub fn new_file(&self, extension: &str) -> PathBuf {
        let number = self.files_named.replace(self.files_named.get() + 1);
        self.captures.path().join(format!("{number}.{extension}"))
    }

    /// What a program prints when asked for its flags. Each is asked once.
    pub fn help(&self, command: &Invocation) -> Result<String> {
        if let Some(help) = self.helps.borrow().get(&command.program) {
            return Ok(help.clone());
        }
        let log = self.new_file("help");
        self.device.launch(&Launch {
            program: command.program.clone(),
            args: command.args.clone(),
            env: command.env.clone(),
            cwd: self.device.scratch("help")?,
            affinity: None,
            timeout: HELP_LIMIT,
            trace_every: None,
            stdout: log.clone(),
            log: log.clone(),
        })?;
        let help = String::from_utf8_lossy(&std::fs::read(log)?).into_owned();
        let program = command.program.clone();
        self.helps.borrow_mut().insert(program, help.clone());
        Ok(help)
    }

    /// Does `step` again from its start whenever the device is lost and comes back, or
    /// something outside disturbs it.
    pub fn retry_on_disconnect<T>(&self, mut step: impl FnMut() -> Result<T>) -> Result<T> {
        let limit = self.lab.method.return_limit;
        let mut tries = 1;
        loop {
            self.lab.cancel.check()?;
            let error = match step() {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            let what = match error.downcast_ref() {
                Some(Fault::Lost(reason)) => {
                    self.emit(Event::Lost { reason, limit });
                    self.device.wait_until_back(limit).map_err(Gone)?;
                    "the device was lost"
                }
                Some(Fault::Disturbed(reason)) => {
                    self.lab.cancel.sleep(SIGNAL_DELAY)?;
                    self.emit(Event::Disturbed { reason });
                    "the launch was disturbed"
                }
                _ => return Err(error),
            };
            if tries == MAX_TRIES {
                return Err(error.context(format!("{what} in each of {MAX_TRIES} tries")));
            }
            tries += 1;
        }
    }

    pub fn launch(
        &self,
        engine: &dyn Engine,
        launch: &Launch,
        request: &LaunchRequest,
    ) -> Result<Finished, Fault> {
        self.last_reading.set(None);
        engine.launch(&self.device, launch, request)
    }

    pub fn health_after_launch(&self) -> Result<Health, Fault> {
        let health = self.device.health()?;
        let reading = (Instant::now(), health.clone());
        self.last_reading.set(Some(reading));
        Ok(health)
    }

    /// Waits until a timed launch may begin. Gives the last reading, and what is wrong with it.
    pub fn cool(&self, accelerator: Accelerator) -> Result<(Health, Option<String>)> {
        let pause = |reason: &str, left, nap| {
            self.emit(Event::Cooling { reason, left });
            self.lab.cancel.sleep(nap)
        };
        let read = || match self.last_reading.take() {
            Some((time, health)) if time.elapsed() < MAX_READING_AGE => Ok(health),
            _ => self.device.health(),
        };
        let limit = self.lab.method.cool_limit;
        self.heat.wait(accelerator, limit, read, pause)
    }
}
