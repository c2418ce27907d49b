//! A session's device while it measures one plan: the steps that every launch shares.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::context::Lab;
use super::cooling::HeatMonitor;
use super::event::Event;
pub use super::session::MaybeProduced;
use super::session::{MAX_TRIES, Session};
use crate::device::{Device, Finished, Launch};
use crate::engine::{self, Engine, Invocation, LaunchRequest, Need};
use crate::fault::Fault;
use crate::plan::{self, profile::Profile};
use crate::record::{Accelerator, Health};

/// A signal that cancels a CI job may reach the runner this long before it reaches us.
pub const SIGNAL_DELAY: Duration = Duration::from_millis(200);
const HELP_LIMIT: Duration = Duration::from_secs(60);
/// The reading after one launch also serves before the next, if that follows within this time.
const MAX_READING_AGE: Duration = Duration::from_millis(500);

pub struct HeldDevice<'a> {
    pub lab: &'a Lab<'a>,
    pub profile: &'a Profile,
    pub device: &'a Device,
    pub heat: &'a HeatMonitor<'a>,
    /// What earlier launches produced, so that a reference runs once for all its cells.
    pub outputs: &'a RefCell<HashMap<String, MaybeProduced>>,
    pub session: &'a Session<'a>,
    last_reading: Cell<Option<(Instant, Health)>>,
}

/// The device did not come back, so none of its cells can go on.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Gone(Fault);

impl<'a> HeldDevice<'a> {
    pub fn new(lab: &'a Lab, session: &'a Session) -> Self {
        Self {
            lab,
            profile: session.profile,
            device: &session.device,
            heat: &session.heat,
            outputs: &session.outputs,
            session,
            last_reading: Cell::default(),
        }
    }

    /// Removes the files that the cells so far needed, on the device and on this computer.
    pub fn release(&self) {
        self.device.release();
        if !self.session.keeps_results {
            self.session.outputs.take();
            self.session.findings.take();
        }
    }

    /// The result of `launch`, which runs only if the session has none under this key. The key must
    /// hold everything that decides the result.
    pub fn remembered<T: 'static>(
        &self,
        key: String,
        launch: impl FnOnce() -> Result<T>,
    ) -> Result<Rc<T>> {
        let findings = &self.session.findings;
        let known = findings.borrow().get(&key).cloned();
        if let Some(known) = known.and_then(|known| known.downcast().ok()) {
            return Ok(known);
        }
        let found = Rc::new(launch()?);
        findings.borrow_mut().insert(key, found.clone());
        Ok(found)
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
        self.retry_on_disconnect(|| engine::choose(&need, self.device))
    }

    /// A path on this computer that nothing uses yet.
    pub fn new_file(&self, extension: &str) -> PathBuf {
        self.session.new_file(extension)
    }

    /// What a program prints when asked for its flags. Each is asked once.
    pub fn help(&self, command: &Invocation) -> Result<String> {
        if let Some(help) = self.session.helps.borrow().get(&command.program) {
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
        let mut helps = self.session.helps.borrow_mut();
        helps.insert(program, help.clone());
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
        engine.launch(self.device, launch, request)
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
